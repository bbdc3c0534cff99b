//! The ceiling: a sender that takes Renderhook's requests, signs and forwards each event, and stores nothing.
//! It checks no key and has no retry schedule.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use parking_lot::{Mutex, RwLock};
use renderhook_signature::Key;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use url::Url;

use crate::wire::{self, Message, Wire};
use crate::{signatures, tls};

/// Renderhook's own cap.
const IN_FLIGHT: usize = 32;

type Connection = Box<Wire<TlsStream<TcpStream>>>;

struct Relay {
    connector: TlsConnector,
    /// An account's id and key are both its position here.
    accounts: RwLock<Vec<Vec<Arc<Destination>>>>,
}

struct Destination {
    connector: TlsConnector,
    address: SocketAddr,
    path: String,
    key: Key,
    in_flight: Semaphore,
    idle: Mutex<Vec<Connection>>,
}

#[derive(Deserialize)]
struct NewEvent<'a> {
    account_id: &'a str,
    r#type: &'a str,
    data: &'a RawValue,
}

#[derive(Deserialize)]
struct NewWebhook {
    url: String,
}

pub async fn serve(address: SocketAddr, tls_folder: &Path) -> Result<()> {
    let relay = Arc::new(Relay {
        connector: tls::connector(tls_folder)?,
        accounts: RwLock::default(),
    });
    let listener = TcpListener::bind(address).await?;
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        let relay = relay.clone();
        let mut wire = Wire::new(stream);
        tokio::spawn(async move {
            while let Some(response) = wire.receive(|request| relay.handle(request)).await? {
                wire.respond("200 OK", response.as_bytes()).await?;
            }
            anyhow::Ok(())
        });
    }
}

impl Relay {
    fn handle(&self, request: &Message) -> Result<String> {
        match request.subject {
            "/v1/events" => self.publish(&serde_json::from_slice(request.body)?),
            "/v1/webhooks" => self.register(request),
            "/v1/accounts" => {
                let mut accounts = self.accounts.write();
                let id = accounts.len().to_string();
                accounts.push(Vec::new());
                Ok(json!({"id": id, "api_key": id}).to_string())
            }
            "/readyz" => Ok(String::new()),
            _ => bail!("no such route"),
        }
    }

    fn register(&self, request: &Message) -> Result<String> {
        let account = request
            .header("authorization")
            .and_then(|value| value.strip_prefix("Bearer "));
        let url = Url::parse(&serde_json::from_slice::<NewWebhook>(request.body)?.url)?;
        let secret = signatures::random_secret();
        let destination = Destination {
            connector: self.connector.clone(),
            address: url.authority().parse()?,
            path: url.path().to_owned(),
            key: Key::new(&secret),
            in_flight: Semaphore::new(IN_FLIGHT),
            idle: Mutex::default(),
        };
        self.accounts.write()[account.context("no key")?.parse::<usize>()?]
            .push(Arc::new(destination));
        Ok(json!({"secret": secret}).to_string())
    }

    fn publish(&self, event: &NewEvent) -> Result<String> {
        let id = format!("evt_{:032x}", rand::random::<u128>());
        let body = format!(
            r#"{{"id":"{id}","type":"{}","data":{}}}"#,
            event.r#type,
            event.data.get()
        );
        let response = format!(r#"{{"id":"{id}"}}"#);
        let shared = Arc::new((id, body));
        for destination in &self.accounts.read()[event.account_id.parse::<usize>()?] {
            let destination = destination.clone();
            let shared = shared.clone();
            tokio::spawn(async move { destination.deliver(&shared.0, shared.1.as_bytes()).await });
        }
        Ok(response)
    }
}

impl Destination {
    async fn deliver(&self, event_id: &str, body: &[u8]) -> Result<()> {
        let _place = self.in_flight.acquire().await?;
        let headers = signatures::sign(&self.key, event_id, body);
        // The receiver closes idle connections between trials.
        while let Some(connection) = self.take_idle() {
            if self.exchange(connection, &headers, body).await.is_ok() {
                return Ok(());
            }
        }
        // Boxed, or the handshake's state would make every delivery's task several kilobytes.
        self.exchange(Box::pin(self.dial()).await?, &headers, body)
            .await
    }

    fn take_idle(&self) -> Option<Connection> {
        self.idle.lock().pop()
    }

    async fn dial(&self) -> Result<Connection> {
        let stream = wire::connect(self.address).await?;
        Ok(Box::new(Wire::new(
            self.connector
                .connect(self.address.ip().into(), stream)
                .await?,
        )))
    }

    async fn exchange(&self, mut connection: Connection, headers: &str, body: &[u8]) -> Result<()> {
        connection.post(&self.path, &[headers], &[body]).await?;
        connection.accepted().await?;
        self.idle.lock().push(connection);
        Ok(())
    }
}
