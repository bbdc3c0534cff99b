use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use crate::cli::{
    client::{Client, ClientCommand, Role},
    input, output,
    templates::{self, resolve},
};

const COLUMNS: &[&str] = &["id", "slug", "name", "latest_version", "tags", "created_at"];

pub type Args = ClientCommand<Action>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the account's templates
    List {
        /// List the archived ones instead
        #[arg(long)]
        archived: bool,
    },
    /// Save a file as a new template
    Create {
        /// The HTML with its Jinja tags; - is standard input
        file: PathBuf,
        /// What to call it [default: the file's name]
        #[arg(long)]
        name: Option<String>,
        /// What requests and other templates can call it, such as invoice
        #[arg(long)]
        slug: Option<String>,
        /// A JSON file with defaults for its renders, such as {"pdf": {"format": "A5"}}
        #[arg(long, value_name = "FILE")]
        options: Option<PathBuf>,
        /// A JSON Schema that its data must satisfy. It also gives a CSV's values their types
        #[arg(long, value_name = "FILE")]
        schema: Option<PathBuf>,
        /// Labels to find it by
        #[arg(long, value_name = "TAG,…", value_delimiter = ',')]
        tags: Vec<String>,
    },
    /// Give a template a new version, unless the latest is the same
    Update {
        /// Its name, slug or id
        template: String,
        /// The HTML with its Jinja tags; - is standard input
        file: PathBuf,
        /// A new JSON Schema [default: that of the latest version]
        #[arg(long, value_name = "FILE")]
        schema: Option<PathBuf>,
        /// New defaults for its renders [default: those of the latest version]
        #[arg(long, value_name = "FILE")]
        options: Option<PathBuf>,
    },
    /// Show a template; --json adds its source, schema and options
    #[command(alias = "get")]
    Show { template: String },
    /// Print a template's source
    Source {
        template: String,
        /// The version [default: the latest]
        #[arg(long, value_name = "N")]
        template_version: Option<u32>,
    },
    /// List a template's versions
    Versions { template: String },
    /// Refuse renders of a template until it is restored
    #[command(alias = "delete")]
    Archive { template: String },
    /// Bring an archived template back
    Restore { template: String },
    /// Delete an earlier version for good, to free its storage
    DeleteVersion { template: String, number: u32 },
    /// Delete an archived template and all of its versions for good
    Erase { template: String },
    /// List the ready-made designs
    Gallery,
    /// Save a ready-made design as a template
    Copy {
        /// The design's slug, such as client-invoice
        design: String,
        /// What to call it [default: the design's name]
        #[arg(long)]
        name: Option<String>,
        /// What requests and other templates can call it, such as invoice
        #[arg(long)]
        slug: Option<String>,
    },
}

/// The schema is passed on as it was written, since the order of its fields is that of the editor's form.
#[derive(Default, Serialize, Deserialize)]
struct Content {
    source: String,
    schema: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    options: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    slug: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
}

impl Content {
    fn read(source: &Path, schema: Option<PathBuf>, options: Option<PathBuf>) -> Result<Self> {
        let json = |file: Option<PathBuf>| file.as_deref().map(input::json_object).transpose();
        Ok(Self {
            source: input::text(source)?,
            schema: json(schema)?,
            options: json(options)?,
            ..Self::default()
        })
    }
}

pub async fn run(args: Args) -> Result<()> {
    let client = &args.client.connect(Role::Account)?;
    let api = &client.api;
    let show = async |request| client.print(request, summarise).await.map(drop);
    match args.action {
        Action::List { archived } => {
            let status = if archived { "archived" } else { "active" };
            let request = api.get(&["templates"]).query(&[("status", status)]);
            client.list_from(request, COLUMNS, "No templates.").await
        }
        Action::Create {
            file,
            name,
            slug,
            options,
            schema,
            tags,
        } => {
            let content = Content {
                name: name.or_else(|| name_of(&file)),
                slug,
                tags,
                ..Content::read(&file, schema, options)?
            };
            show(api.post(&["templates"]).json(&content)).await
        }
        Action::Update {
            template,
            file,
            schema,
            options,
        } => {
            let id = resolve(client, &template).await?;
            add_version(client, &id, Content::read(&file, schema, options)?).await?;
            show(api.get(&["templates", &id])).await
        }
        Action::Show { template } => {
            show(api.get(&["templates", &resolve(client, &template).await?])).await
        }
        Action::Source {
            template,
            template_version,
        } => {
            let id = resolve(client, &template).await?;
            let version = templates::version(client, &id, template_version).await?;
            output::print(version.source)
        }
        Action::Versions { template } => {
            let route = ["templates", &resolve(client, &template).await?, "versions"];
            client
                .list(&route, &["version", "created_at"], "No versions.")
                .await
        }
        Action::Archive { template } => {
            show(api.delete(&["templates", &resolve(client, &template).await?])).await
        }
        Action::Restore { template } => {
            let request = api.patch(&["templates", &resolve(client, &template).await?]);
            show(request.json(&json!({"archived_at": null}))).await
        }
        Action::DeleteVersion { template, number } => {
            let id = resolve(client, &template).await?;
            let request = api.delete(&["templates", &id, "versions", &number.to_string()]);
            client.confirm(request, "The version is deleted.").await
        }
        Action::Erase { template } => {
            let request =
                api.delete(&["templates", &resolve(client, &template).await?, "versions"]);
            client.confirm(request, "The template is erased.").await
        }
        Action::Gallery => {
            client
                .list(&["gallery"], &["slug", "name", "output"], "No designs.")
                .await
        }
        Action::Copy { design, name, slug } => {
            let mut content: Content = api.json(api.get(&["gallery", &design])).await?;
            content.name = name.or(content.name);
            content.slug = slug;
            show(api.post(&["templates"]).json(&content)).await
        }
    }
}

async fn add_version(client: &Client, id: &str, given: Content) -> Result<()> {
    let latest = templates::version(client, id, None).await?;
    let content = Content {
        schema: given.schema.or(latest.schema.clone()),
        options: given.options.or(latest.options.clone()),
        ..given
    };
    let text = |json: &Option<Box<RawValue>>| json.as_ref().map(|json| json.get().to_owned());
    if content.source == latest.source
        && text(&content.schema) == text(&latest.schema)
        && text(&content.options) == text(&latest.options)
    {
        eprintln!("Nothing has changed, so no version was added.");
        return Ok(());
    }
    let request = client
        .api
        .post(&["templates", id, "versions"])
        .json(&content);
    client.api.bytes(request).await?;
    Ok(())
}

/// `invoice` for `invoice.html.jinja`.
fn name_of(file: &Path) -> Option<String> {
    let name = file.file_prefix().filter(|_| !input::is_stdin(file))?;
    Some(name.to_string_lossy().into())
}

fn summarise(template: &Value) -> Result<()> {
    let mut summary = template.clone();
    if let Some(fields) = summary.as_object_mut() {
        fields.retain(|name, _| {
            !["source", "schema", "options", "sizes", "archive_history"].contains(&name.as_str())
        });
    }
    output::record(&summary, COLUMNS)
}
