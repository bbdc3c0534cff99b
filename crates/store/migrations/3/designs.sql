ALTER TABLE templates RENAME TO old_templates;
CREATE TABLE templates (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    account BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    name TEXT,
    -- For searching. SQLite's own lower() knows only ASCII.
    lowercase_name TEXT NOT NULL,
    -- Each tag between two line feeds.
    tags TEXT NOT NULL,
    archived_at BIGINT,
    latest_version BIGINT NOT NULL CHECK (latest_version >= 1),
    created_at BIGINT NOT NULL,
    -- JSON: the periods for which it was archived and that have ended.
    past_archives TEXT,
    slug TEXT
);
INSERT INTO templates SELECT *, seq, NULL, NULL FROM old_templates WHERE account IN (SELECT seq FROM accounts);
DROP TABLE old_templates;
CREATE INDEX templates_by_account ON templates (account, seq);
CREATE UNIQUE INDEX templates_by_slug ON templates (account, slug) WHERE slug IS NOT NULL;

ALTER TABLE template_versions RENAME TO old_template_versions;
CREATE TABLE template_versions (
    seq INTEGER PRIMARY KEY,
    account BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    template BIGINT NOT NULL REFERENCES templates ON DELETE CASCADE,
    version BIGINT NOT NULL CHECK (version >= 1),
    created_at BIGINT NOT NULL,
    -- Bytes, because PostgreSQL's text can't hold U+0000.
    source BLOB NOT NULL,
    data_schema TEXT,
    -- JSON: defaults for its renders.
    options TEXT,
    UNIQUE (template, version)
);
INSERT INTO template_versions SELECT seq, account, template, version, seq, source, data_schema, NULL
    FROM old_template_versions WHERE template IN (SELECT seq FROM templates);
DROP TABLE old_template_versions;
CREATE INDEX template_versions_by_account ON template_versions (account);

-- What the editor last showed a template with. Unlike a version, it changes.
ALTER TABLE template_settings RENAME TO old_template_settings;
CREATE TABLE template_settings (
    template INTEGER PRIMARY KEY REFERENCES templates ON DELETE CASCADE,
    account BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    settings TEXT NOT NULL
);
INSERT INTO template_settings SELECT * FROM old_template_settings WHERE template IN (SELECT seq FROM templates);
DROP TABLE old_template_settings;
CREATE INDEX template_settings_by_account ON template_settings (account);

ALTER TABLE brand_kits RENAME TO old_brand_kits;
CREATE TABLE brand_kits (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    account BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    name TEXT NOT NULL,
    -- Separated by spaces.
    colours TEXT NOT NULL,
    tone_guidance TEXT,
    archived_at BIGINT,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    -- As for templates.
    past_archives TEXT
);
INSERT INTO brand_kits SELECT seq, id, account, name, lower(colours), tone_guidance, archived_at, seq, seq, NULL
    FROM old_brand_kits WHERE account IN (SELECT seq FROM accounts);
DROP TABLE old_brand_kits;
CREATE INDEX brand_kits_by_account ON brand_kits (account, seq);

ALTER TABLE brand_assets RENAME TO old_brand_assets;
CREATE TABLE brand_assets (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    account BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    -- Null once it is taken out of its kit. It is retained for the jobs that already use it.
    kit BIGINT REFERENCES brand_kits ON DELETE CASCADE,
    media_type TEXT NOT NULL,
    byte_size BIGINT NOT NULL CHECK (byte_size >= 0),
    created_at BIGINT NOT NULL,
    -- Orders a kit's files. A replacement inherits it, and the file that it replaced has null.
    place BIGINT,
    content BLOB NOT NULL
);
INSERT INTO brand_assets SELECT seq, id, account, kit, media_type, byte_size, seq, seq, content FROM old_brand_assets
    WHERE account IN (SELECT seq FROM accounts) AND (kit IS NULL OR kit IN (SELECT seq FROM brand_kits));
DROP TABLE old_brand_assets;
CREATE INDEX brand_assets_by_account ON brand_assets (account, kit);
CREATE INDEX brand_assets_by_kit ON brand_assets (kit);

CREATE TABLE image_assets (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    account BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    media_type TEXT NOT NULL,
    byte_size BIGINT NOT NULL CHECK (byte_size >= 0),
    width BIGINT,
    height BIGINT,
    created_at BIGINT NOT NULL,
    -- A deleted file is retained for a while, for the jobs that already use it.
    deleted_at BIGINT,
    content BLOB NOT NULL
);
CREATE INDEX image_assets_by_account ON image_assets (account, seq);
CREATE INDEX image_assets_deleted ON image_assets (deleted_at) WHERE deleted_at IS NOT NULL;
