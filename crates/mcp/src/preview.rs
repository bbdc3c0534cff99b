//! Adds a picture of a job's file to a tool's result, so that the assistant can see its work.

use std::io;

use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::TryStreamExt;
use renderhook_service::Service;
use rmcp::model::ContentBlock;
use serde_json::Value;

/// `None` unless `job` has a file.
pub(crate) async fn of(service: &Service, job: &Value) -> Option<ContentBlock> {
    let token = job["download"]["url"].as_str()?.rsplit('/').next()?;
    let read_file = async {
        let file = service
            .download(token, None)
            .await
            .map_err(io::Error::other)?;
        file.content.map_ok(Vec::from).try_concat().await
    };
    Some(
        match renderhook_preview::make(&service.config.program, read_file).await {
            Ok(picture) => ContentBlock::image(
                BASE64_STANDARD.encode(picture),
                renderhook_preview::MEDIA_TYPE,
            ),
            // The job has succeeded all the same.
            Err(_) => ContentBlock::text(
                "There is no preview. A PDF needs pdftoppm (poppler-utils) on the server, and no password.",
            ),
        },
    )
}
