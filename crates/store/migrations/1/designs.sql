CREATE TABLE templates (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    account BIGINT NOT NULL,
    name TEXT,
    -- For searching. SQLite's own lower() knows only ASCII.
    lowercase_name TEXT NOT NULL,
    -- Each tag between two line feeds.
    tags TEXT NOT NULL,
    archived_at BIGINT,
    latest_version BIGINT NOT NULL
);
CREATE INDEX templates_by_account ON templates (account, seq);

CREATE TABLE template_versions (
    seq INTEGER PRIMARY KEY,
    account BIGINT NOT NULL,
    template BIGINT NOT NULL,
    version BIGINT NOT NULL,
    -- Bytes, because PostgreSQL's text can't hold U+0000.
    source BLOB NOT NULL,
    data_schema TEXT,
    UNIQUE (template, version)
);
CREATE INDEX template_versions_by_account ON template_versions (account);

-- What the editor last showed a template with. Unlike a version, it changes.
CREATE TABLE template_settings (
    template INTEGER PRIMARY KEY,
    account BIGINT NOT NULL,
    settings TEXT NOT NULL
);
CREATE INDEX template_settings_by_account ON template_settings (account);

CREATE TABLE brand_kits (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    account BIGINT NOT NULL,
    name TEXT NOT NULL,
    -- Separated by spaces.
    colours TEXT NOT NULL,
    tone_guidance TEXT,
    archived_at BIGINT
);
CREATE INDEX brand_kits_by_account ON brand_kits (account, seq);

CREATE TABLE brand_assets (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    account BIGINT NOT NULL,
    -- Null once it is taken out of its kit. It is kept for the jobs that already use it.
    kit BIGINT,
    media_type TEXT NOT NULL,
    byte_size BIGINT NOT NULL,
    content BLOB NOT NULL
);
CREATE INDEX brand_assets_by_account ON brand_assets (account, kit);
