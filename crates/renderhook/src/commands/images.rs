use std::path::PathBuf;

use anyhow::Result;

use crate::cli::{
    client::{ClientCommand, Role},
    input,
};

const FIELDS: &[&str] = &["reference", "media_type", "width", "height", "byte_size"];

pub type Args = ClientCommand<Action>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the account's uploads
    List,
    /// Upload a PNG, JPEG, WebP, SVG or PDF, and show the reference that documents name it by
    Upload { file: PathBuf },
    /// Delete an upload
    Delete {
        /// Its id or its reference
        id: String,
    },
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.client.connect(Role::Account)?;
    let api = &client.api;
    match args.action {
        Action::List => client.list(&["image-assets"], FIELDS, "No uploads.").await,
        Action::Upload { file } => {
            let request = api.post(&["image-assets"]).body(input::bytes(&file)?);
            client.show(request, FIELDS).await
        }
        Action::Delete { id } => {
            let request = api.delete(&["image-assets", id.trim_start_matches("asset://")]);
            client.confirm(request, "The upload is deleted.").await
        }
    }
}
