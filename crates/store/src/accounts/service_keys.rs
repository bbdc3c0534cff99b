//! Service keys, of which only a hash is stored.

use renderhook_model::{
    AuditAction, KeyStatus, Scope, ServiceKey, ServiceKeyId, ServiceKeySeq, Time,
};
use serde::Deserialize;

use super::keys::NewKey;
use crate::{
    db::{params, space_separated},
    error::Result,
    store::Store,
};

#[derive(Deserialize)]
struct ServiceKeyRow {
    seq: ServiceKeySeq,
    id: ServiceKeyId,
    name: String,
    #[serde(deserialize_with = "space_separated")]
    scopes: Vec<String>,
    display_prefix: String,
    status: KeyStatus,
    created_at: Time,
}

impl From<ServiceKeyRow> for ServiceKey {
    fn from(row: ServiceKeyRow) -> Self {
        Self {
            seq: row.seq,
            id: row.id,
            name: row.name,
            scopes: row.scopes.iter().flat_map(|name| name.parse()).collect(),
            display_prefix: row.display_prefix,
            status: row.status,
            created_at: row.created_at,
        }
    }
}

impl Store {
    pub async fn create_service_key(
        &self,
        key: NewKey<'_>,
        scopes: &[Scope],
    ) -> Result<ServiceKey> {
        let mut tx = self.begin_global().await?;
        let seq: ServiceKeySeq = tx.new_seq().await?;
        let scopes = Vec::from_iter(scopes.iter().map(|scope| scope.as_str())).join(" ");
        let sql = "INSERT INTO service_keys (seq, id, name, scopes, hash, display_prefix, status, created_at)
                   VALUES ($1, $2, $3, $4, $5, $6, 'active', $7) RETURNING *";
        let id = ServiceKeyId::random();
        let values = params![
            seq,
            id,
            key.name,
            scopes,
            &key.hash[..],
            key.display_prefix,
            tx.now
        ];
        let row: ServiceKeyRow = tx.one(sql, &values).await?;
        tx.audit(AuditAction::ServiceKeyCreated, None, id).await?;
        tx.commit().await?;
        Ok(row.into())
    }

    /// Newest first.
    pub async fn service_keys(&self, before: ServiceKeySeq, limit: i64) -> Result<Vec<ServiceKey>> {
        let sql = "SELECT * FROM service_keys WHERE seq < $1 ORDER BY seq DESC LIMIT $2";
        let rows: Vec<ServiceKeyRow> = self
            .read()
            .await?
            .query(sql, &params![before, limit])
            .await?;
        Ok(rows.into_iter().map(Into::into).collect())
    }

    pub async fn active_service_key(&self, hash: &[u8]) -> Result<Option<ServiceKey>> {
        let sql = "SELECT * FROM service_keys WHERE hash = $1 AND status = 'active'";
        let row: Option<ServiceKeyRow> = self.read().await?.find(sql, &params![hash]).await?;
        Ok(row.map(Into::into))
    }

    pub async fn revoke_service_key(&self, id: ServiceKeyId) -> Result<Option<ServiceKey>> {
        let mut tx = self.begin_global().await?;
        let sql = "UPDATE service_keys SET status = 'revoked' WHERE id = $1 AND status = 'active'";
        if tx.execute(sql, &params![id]).await? == 1 {
            tx.audit(AuditAction::ServiceKeyRevoked, None, id).await?;
        }
        let sql = "SELECT * FROM service_keys WHERE id = $1";
        let row: Option<ServiceKeyRow> = tx.find(sql, &params![id]).await?;
        tx.directory_changed()?;
        tx.commit().await?;
        Ok(row.map(Into::into))
    }
}
