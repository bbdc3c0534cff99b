//! Settings that the store remembers, so that a node started without their flags cannot act on a default.
//!
//! A value that is given is stored, and every node follows it. A default is never stored.

use std::{sync::Arc, time::Duration};

use renderhook_model::RetrySchedule;
use renderhook_store::{Error, Result, Store};
use tokio::sync::watch;

use crate::{GivenSettings, StartError};

// Each is stored as the text that its flag takes, under its flag's name.
const EVENT_RETENTION: &str = "event-retention";
const FILE_RETENTION: &str = "file-retention";
const PUBLIC_URL: &str = "public-url";
const RETRY_SCHEDULE: &str = "retry-schedule";

const DAY: u64 = 24 * 3600;
const DEFAULT_RETENTION: Duration = Duration::from_secs(30 * DAY);

#[derive(Clone)]
pub(crate) struct Settings {
    /// How long events and attempts are retained.
    pub(crate) event_retention: Duration,
    pub(crate) file_retention: Duration,
    /// Scheme and host, with no slash at the end.
    pub(crate) public_url: String,
    /// Lanes keep the one that the node started with.
    pub(crate) retry_schedule: RetrySchedule,
}

/// Clones share everything.
#[derive(Clone)]
pub(crate) struct SharedSettings {
    store: Store,
    current: watch::Sender<Arc<Settings>>,
}

impl SharedSettings {
    /// Stores what is given, and reads the rest. `default_url` is `None` if the node's address says nothing.
    pub(crate) async fn open(
        store: &Store,
        given: &GivenSettings,
        default_url: Option<&str>,
    ) -> std::result::Result<Self, StartError> {
        store_changes(store, given).await?;
        let public_url = given.public_url.as_deref().or(default_url);
        let fallback = Settings {
            event_retention: DEFAULT_RETENTION,
            file_retention: DEFAULT_RETENTION,
            public_url: public_url.unwrap_or_default().into(),
            retry_schedule: given.retry_schedule.unwrap_or_default(),
        };
        let settings = Self {
            store: store.clone(),
            current: watch::Sender::new(fallback.into()),
        };
        if settings.reload().await?.public_url.is_empty() {
            return Err(StartError::NoPublicUrl);
        }
        Ok(settings)
    }

    pub(crate) fn get(&self) -> Arc<Settings> {
        self.current.borrow().clone()
    }

    pub(crate) async fn reload(&self) -> Result<Arc<Settings>> {
        let mut settings = Settings::clone(&self.get());
        for (name, value) in self.store.settings().await? {
            let applied = settings.apply(&name, &String::from_utf8_lossy(&value));
            applied.ok_or_else(|| {
                Error::Fault(format!(
                    "the stored {name} is not valid; start a node with --{name}"
                ))
            })?;
        }
        let settings = Arc::new(settings);
        self.current.send_replace(settings.clone());
        Ok(settings)
    }
}

impl Settings {
    /// `None` if the text cannot be parsed.
    fn apply(&mut self, name: &str, text: &str) -> Option<()> {
        let duration = |text| humantime::parse_duration(text).ok();
        match name {
            EVENT_RETENTION => self.event_retention = duration(text)?,
            FILE_RETENTION => self.file_retention = duration(text)?,
            PUBLIC_URL => self.public_url = text.into(),
            RETRY_SCHEDULE => {
                let waits: Vec<_> = text.split(',').map(duration).collect::<Option<_>>()?;
                self.retry_schedule = RetrySchedule(waits.try_into().ok()?);
            }
            _ => {}
        }
        Some(())
    }
}

async fn store_changes(store: &Store, given: &GivenSettings) -> Result<()> {
    let mut values = vec![
        (EVENT_RETENTION, given.event_retention.map(duration_text)),
        (FILE_RETENTION, given.file_retention.map(duration_text)),
    ];
    // An embedded store has no other nodes to agree with, and a backup of it may be restored at another address.
    if store.is_shared() {
        let schedule = given
            .retry_schedule
            .map(|waits| waits.0.map(duration_text).join(","));
        values.extend([
            (PUBLIC_URL, given.public_url.clone()),
            (RETRY_SCHEDULE, schedule),
        ]);
    }
    let stored = store.settings().await?;
    for (setting, value) in values {
        let previous = stored
            .get(setting)
            .map(|text| String::from_utf8_lossy(text));
        if let Some(value) = value
            && previous.as_deref() != Some(&value)
        {
            store.change_setting(setting, value.as_bytes()).await?;
            tracing::info!(
                setting,
                from = previous.as_deref(),
                to = value,
                "stored a setting"
            );
        }
    }
    Ok(())
}

/// The library would write 365 days as months, days, hours and minutes.
fn duration_text(duration: Duration) -> String {
    let days = duration.as_secs() / DAY;
    if duration == Duration::from_secs(days * DAY) {
        return format!("{days}d");
    }
    humantime::format_duration(duration).to_string()
}
