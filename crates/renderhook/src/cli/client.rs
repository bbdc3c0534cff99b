//! How the client commands find the server, and print its responses.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use indicatif::{ProgressBar, ProgressStyle};
use renderhook::server::DataFolder;
use renderhook_model::json::parse_for_display;
use renderhook_receiver::{Api, ApiError, backoff};
use reqwest::RequestBuilder;
use secrecy::SecretString;
use serde_json::{Value, json};
use url::Url;

use super::{output, variables};

pub const SERVER_FOLDER: &str = "./renderhook-data";
/// About eight seconds of tries.
const RETRIES: u32 = 5;

/// Which key a request needs.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Account,
    Operator,
    Publisher,
    /// For an account that `--account` names.
    Acting,
}

impl Role {
    /// The key's variables, of which the first that is set wins, and its file in a server's data folder.
    fn sources(self) -> (&'static [&'static str], &'static str) {
        const API: &str = "RENDERHOOK_API_KEY";
        const OPERATOR: &str = "RENDERHOOK_OPERATOR_KEY";
        const SERVICE: &str = "RENDERHOOK_SERVICE_KEY";
        match self {
            Role::Account => (&[API], "api-key"),
            Role::Operator => (&[OPERATOR, SERVICE], "operator-key"),
            Role::Publisher => (
                &["RENDERHOOK_PUBLISH_KEY", OPERATOR, SERVICE],
                "publish-key",
            ),
            Role::Acting => (&[SERVICE, OPERATOR], "operator-key"),
        }
    }
}

#[derive(clap::Args)]
pub struct ClientCommand<Action: clap::Subcommand> {
    #[command(subcommand)]
    pub action: Action,
    #[command(flatten)]
    pub client: ClientArgs,
}

#[derive(clap::Args)]
pub struct ClientArgs {
    /// The server's address [default: that of the server in the data folder]
    #[arg(long, global = true, value_name = "URL", value_parser = parse_http_url, help_heading = "Client")]
    api: Option<Url>,
    /// A local server's data folder, which holds its address and keys
    #[arg(long = "data", alias = "data-dir", env = "RENDERHOOK_DATA", default_value = SERVER_FOLDER)]
    #[arg(global = true, value_name = "DIR", help_heading = "Client")]
    pub folder: PathBuf,
    /// Act for the account with this id or external id, with a service key or the operator key
    #[arg(long, global = true, value_name = "ID", help_heading = "Client")]
    pub account: Option<String>,
    /// Print JSON, for programs
    #[arg(long, global = true, help_heading = "Client")]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct IdempotencyArgs {
    /// With the same key, running the command again does nothing new, and shows the same result
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
}

impl ClientArgs {
    pub fn api(&self, role: Role) -> Result<(Api, SecretString)> {
        open_api(
            self.api.as_ref(),
            &self.folder,
            role,
            self.account.as_deref(),
        )
    }

    pub fn connect(&self, role: Role) -> Result<Client> {
        Ok(Client {
            api: self.api(role)?.0,
            json: self.json,
        })
    }
}

/// A client and its key. `account` applies to [`Role::Account`] alone.
pub fn open_api(
    api: Option<&Url>,
    folder: &Path,
    role: Role,
    account: Option<&str>,
) -> Result<(Api, SecretString)> {
    let account = account.filter(|_| role == Role::Account);
    let (url, key) = locate(api, folder, account.map_or(role, |_| Role::Acting))?;
    let api = Api::new(url, &key)?;
    Ok((account.map_or(api.clone(), |id| api.acting_for(id)), key))
}

/// The address and the key. What is given wins over what the folder holds.
fn locate(api: Option<&Url>, folder: &Path, role: Role) -> Result<(Url, SecretString)> {
    let folder = DataFolder(folder.into());
    let (url, is_local) = match (api, folder.running_at()) {
        (Some(api), local) => (
            api.clone(),
            local
                .ok()
                .flatten()
                .is_some_and(|local| local.origin() == api.origin()),
        ),
        (None, local) => {
            let advice = "Start `renderhook serve`, name its folder, or pass --api URL";
            (
                local?.with_context(|| {
                    format!("no server is running in {}. {advice}", folder.0.display())
                })?,
                true,
            )
        }
    };
    let (names, file) = role.sources();
    let variable = names[0];
    let given = names
        .iter()
        .find_map(|name| variables::secret(name).transpose())
        .transpose()?;
    let key = match given {
        Some(key) => key,
        // The folder's keys go to the folder's server alone.
        None if is_local => folder
            .read_secret(file)?
            .with_context(|| format!("set {variable}"))?,
        None => bail!(
            "set {variable} to the key for {}",
            url.origin().ascii_serialization()
        ),
    };
    Ok((url, key))
}

pub struct Client {
    pub api: Api,
    pub json: bool,
}

impl Client {
    /// Prints the response as it came under `--json`, and otherwise as `for_people` likes.
    pub async fn print(
        &self,
        request: RequestBuilder,
        for_people: impl FnOnce(&Value) -> Result<()>,
    ) -> Result<Value> {
        let body = self.api.bytes(request).await?;
        self.print_body(&body, for_people)
    }

    pub fn print_body(
        &self,
        body: &[u8],
        for_people: impl FnOnce(&Value) -> Result<()>,
    ) -> Result<Value> {
        let body = if body.is_empty() { b"{}" } else { body };
        let response = parse_for_display(body).map_err(|_| ApiError::Unexpected)?;
        if self.json {
            output::line(String::from_utf8_lossy(body).trim_end())
        } else {
            for_people(&response)
        }?;
        Ok(response)
    }

    /// Prints one object, with the fields in `first` on top.
    pub async fn show(&self, request: RequestBuilder, first: &[&str]) -> Result<()> {
        self.show_body(&self.api.bytes(request).await?, first)
    }

    /// The same for a request that makes something. It is repeated if its response is lost, and makes only one.
    pub async fn show_created(
        &self,
        request: RequestBuilder,
        key: IdempotencyArgs,
        first: &[&str],
    ) -> Result<()> {
        let request = idempotent(request, key.idempotency_key);
        self.show_body(&self.send_with_retries(request).await?, first)
    }

    fn show_body(&self, body: &[u8], first: &[&str]) -> Result<()> {
        let response = self.print_body(body, |response| output::record(response, first))?;
        if !self.json && response.get("secret").or(response.get("api_key")).is_some() {
            eprintln!("\nSave the secret now. It is not shown again.");
        }
        Ok(())
    }

    pub async fn confirm(&self, request: RequestBuilder, done: &str) -> Result<()> {
        self.print(request, |_| output::line(done)).await.map(drop)
    }

    /// Prints every page of a list.
    pub async fn list(&self, route: &[&str], columns: &[&str], when_empty: &str) -> Result<()> {
        self.list_from(self.api.get(route), columns, when_empty)
            .await
    }

    /// The same for a request that has a query.
    pub async fn list_from(
        &self,
        first: RequestBuilder,
        columns: &[&str],
        when_empty: &str,
    ) -> Result<()> {
        self.list_up_to(usize::MAX, first, columns, when_empty)
            .await
    }

    /// The same, stopping after `limit` items.
    pub async fn list_up_to(
        &self,
        limit: usize,
        first: RequestBuilder,
        columns: &[&str],
        when_empty: &str,
    ) -> Result<()> {
        let copy = || {
            first
                .try_clone()
                .context("the request holds a value that cannot be sent")
        };
        let progress = spinner("Listing");
        let mut items = Vec::new();
        let mut request = copy()?;
        loop {
            let body = self.api.bytes(request).await?;
            let mut page = parse_for_display(&body).map_err(|_| ApiError::Unexpected)?;
            let name = if page["items"].is_array() {
                "items"
            } else {
                "data"
            };
            items.append(page[name].as_array_mut().ok_or(ApiError::Unexpected)?);
            let Some(cursor) = page["next_cursor"].as_str().filter(|_| items.len() < limit) else {
                break;
            };
            request = copy()?.query(&[("cursor", cursor), ("limit", "100")]);
        }
        items.truncate(limit);
        drop(progress);
        match items.is_empty() {
            _ if self.json => output::line(json!({"data": items})),
            true => output::line(when_empty),
            false => output::table(&items, columns),
        }
    }

    /// For a request that is safe to repeat: rides out a restart or a busy moment.
    pub async fn send_with_retries(&self, request: RequestBuilder) -> Result<bytes::Bytes> {
        let mut failures = 0;
        loop {
            let copy = request
                .try_clone()
                .ok_or_else(|| anyhow!("the request holds a value that cannot be sent"))?;
            failures += 1;
            match self.api.bytes(copy).await {
                Err(error)
                    if error.is_transient()
                        && failures <= RETRIES
                        && error.retry_after().as_secs() <= 5 =>
                {
                    tokio::time::sleep(backoff(failures, Duration::MAX).max(error.retry_after()))
                        .await;
                }
                result => return Ok(result?),
            }
        }
    }
}

/// Shows on a terminal only, and clears itself when dropped.
pub fn spinner(message: &'static str) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{spinner} {msg} {elapsed}").expect("the template is valid");
    let spinner = ProgressBar::new_spinner()
        .with_style(style)
        .with_message(message);
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(Duration::from_millis(100));
    }
    spinner
}

/// A request body without the fields that were not given, at any depth.
pub fn without_nulls(mut body: Value) -> Value {
    if let Value::Object(fields) = &mut body {
        fields
            .values_mut()
            .for_each(|value| *value = without_nulls(value.take()));
        fields.retain(|_, value| !value.is_null() && *value != json!({}));
    }
    body
}

pub fn parse_http_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("give a URL that starts with http:// or https://")
}

/// An RFC 3339 time, or how long ago, such as `2h`.
pub fn parse_since(text: &str) -> Result<jiff::Timestamp, &'static str> {
    let ago = || {
        jiff::Timestamp::now()
            .checked_sub(humantime::parse_duration(text).ok()?)
            .ok()
    };
    text.parse()
        .ok()
        .or_else(ago)
        .ok_or("give a time such as 2027-01-31T09:00:00Z, or how long ago, such as 2h or 3d")
}

/// Makes a request safe to repeat. A key that the user gives makes the whole command so.
pub fn idempotent(request: RequestBuilder, key: Option<String>) -> RequestBuilder {
    request.header(
        "idempotency-key",
        key.unwrap_or_else(random_idempotency_key),
    )
}

pub fn random_idempotency_key() -> String {
    format!("{:032x}", rand::random::<u128>())
}
