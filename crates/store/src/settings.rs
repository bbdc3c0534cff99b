//! Named values that belong to the whole store.

use std::collections::HashMap;

use serde::Deserialize;
use serde_bytes::ByteBuf;

use crate::{db::params, error::Result, store::Store, tx::Tx};

#[derive(Deserialize)]
struct Setting {
    name: String,
    value: ByteBuf,
}

impl Store {
    pub async fn settings(&self) -> Result<HashMap<String, Vec<u8>>> {
        let rows: Vec<Setting> = self
            .read()
            .await?
            .query("SELECT name, value FROM settings", &[])
            .await?;
        Ok(rows
            .into_iter()
            .map(|row| (row.name, row.value.into_vec()))
            .collect())
    }

    pub async fn setting(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT value FROM settings WHERE name = $1";
        let value = self.read().await?.find(sql, &params![name]).await?;
        Ok(value.map(ByteBuf::into_vec))
    }

    /// Stores `value` under `name` unless something is there, and returns what is there now.
    pub async fn setting_or_insert(&self, name: &str, value: &[u8]) -> Result<Vec<u8>> {
        let mut tx = self.begin_global().await?;
        let sql = "INSERT INTO settings (name, value) VALUES ($1, $2)
                   ON CONFLICT (name) DO UPDATE SET value = settings.value RETURNING value";
        let stored: ByteBuf = tx.one(sql, &params![name, value]).await?;
        tx.commit().await?;
        Ok(stored.into_vec())
    }

    /// Replaces a setting that the running nodes follow.
    pub async fn change_setting(&self, name: &str, value: &[u8]) -> Result<()> {
        let mut tx = self.begin_global().await?;
        tx.set_setting(name, value)?;
        tx.cluster_changed()?;
        tx.commit().await
    }
}

impl Tx<'_> {
    pub(crate) fn set_setting(&mut self, name: &str, value: &[u8]) -> Result<()> {
        let sql = "INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2";
        self.defer(sql, &params![name, value])
    }
}
