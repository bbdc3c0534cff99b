//! The audit log. An entry commits with the change that it records.

use std::fmt::Display;

use renderhook_model::{
    AccountId, AccountSeq, ActorType, AuditAction, AuditActor, AuditEntry, AuditId, AuditSeq,
    RequestContext, SessionId, Time,
};
use serde::Deserialize;

use crate::{
    db::{Param, params, space_separated, steps::ROWS_PER_STEP},
    error::Result,
    store::Store,
    tx::Tx,
};

/// `None` matches everything.
#[derive(Clone, Copy)]
pub struct AuditFilter<'a> {
    pub account: Option<AccountId>,
    pub target_id: Option<&'a str>,
    pub action: Option<AuditAction>,
}

/// An entry to be written. Its actor is the current request's.
pub(crate) struct Change<'a> {
    pub(crate) action: AuditAction,
    pub(crate) account: Option<AccountSeq>,
    pub(crate) target_id: Option<String>,
    pub(crate) fields: &'a [&'a str],
}

#[derive(Deserialize)]
struct EntryRow {
    seq: AuditSeq,
    id: AuditId,
    created_at: Time,
    action: AuditAction,
    account_id: Option<AccountId>,
    target_id: Option<String>,
    #[serde(deserialize_with = "space_separated")]
    fields: Vec<String>,
    actor_type: ActorType,
    actor_id: Option<String>,
    session_id: Option<SessionId>,
    request_id: Option<String>,
}

impl From<EntryRow> for AuditEntry {
    fn from(row: EntryRow) -> Self {
        Self {
            seq: row.seq,
            id: row.id,
            created_at: row.created_at,
            action: row.action,
            account_id: row.account_id,
            target_id: row.target_id,
            fields: row.fields,
            actor: AuditActor {
                kind: row.actor_type,
                id: row.actor_id,
                session_id: row.session_id,
            },
            request_id: row.request_id,
        }
    }
}

impl Store {
    /// Newest first.
    pub async fn audit_entries(
        &self,
        filter: AuditFilter<'_>,
        before: AuditSeq,
        limit: i64,
    ) -> Result<Vec<AuditEntry>> {
        let account_id = filter.account.map(|id| id.to_string());
        // The narrowest comes first, and `|| ''` keeps the others from being looked up in their indexes.
        let wanted = [
            ("target_id", filter.target_id),
            ("account_id", account_id.as_deref()),
            ("action", filter.action.map(AuditAction::as_str)),
        ];
        let mut sql = "SELECT * FROM audit_log WHERE seq < $1".to_owned();
        let mut values = Vec::from(params![before, limit]);
        let mut unindexed = "";
        for (column, value) in wanted.into_iter().filter(|(_, value)| value.is_some()) {
            values.push(value.into_value());
            sql += &format!(" AND {column}{unindexed} = ${}", values.len());
            unindexed = " || ''";
        }
        sql += " ORDER BY seq DESC LIMIT $2";
        let rows: Vec<EntryRow> = self.read().await?.query(&sql, &values).await?;
        Ok(rows.into_iter().map(Into::into).collect())
    }

    /// Removes some entries from before `cutoff`. False when none are left.
    pub async fn expire_some_audit_entries(&self, cutoff: Time) -> Result<bool> {
        let values = params![self.key_before(cutoff).await?, ROWS_PER_STEP];
        let mut tx = self.begin_unlocked().await?;
        let removed = tx
            .delete_selected("audit_log", "seq", "WHERE seq < $1 LIMIT $2", &values)
            .await?;
        tx.commit().await?;
        Ok(removed > 0)
    }
}

impl Tx<'_> {
    pub(crate) async fn audit(
        &mut self,
        action: AuditAction,
        account: Option<AccountSeq>,
        target_id: impl Display,
    ) -> Result<()> {
        self.audit_change(Change {
            action,
            account,
            target_id: Some(target_id.to_string()),
            fields: &[],
        })
        .await
    }

    /// `fields` says of each whether it changed. An update that changed none is not recorded.
    pub(crate) async fn audit_update(
        &mut self,
        action: AuditAction,
        account: AccountSeq,
        target_id: impl Display,
        fields: &[(&str, bool)],
    ) -> Result<()> {
        let changed = fields.iter().filter(|(_, has_changed)| *has_changed);
        let fields: Vec<_> = changed.map(|(name, _)| *name).collect();
        if fields.is_empty() {
            return Ok(());
        }
        self.audit_change(Change {
            action,
            account: Some(account),
            target_id: Some(target_id.to_string()),
            fields: &fields,
        })
        .await
    }

    pub(crate) async fn audit_change(&mut self, change: Change<'_>) -> Result<()> {
        let seq: AuditSeq = self.new_seq().await?;
        let actor = RequestContext::actor();
        let request_id = RequestContext::request_id().map(|id| id.to_string());
        let sql = "INSERT INTO audit_log (seq, id, created_at, action, account_id, target_id, fields,
                       actor_type, actor_id, session_id, request_id)
                   VALUES ($1, $2, $3, $4, (SELECT id FROM accounts WHERE seq = $5), $6, $7, $8, $9, $10, $11)";
        #[rustfmt::skip]
        let values = params![
            seq, AuditId::random(), self.now, change.action.as_str(), change.account, change.target_id,
            change.fields.join(" "), actor.kind.as_str(), actor.id, actor.session_id, request_id,
        ];
        self.defer(sql, &values)
    }
}
