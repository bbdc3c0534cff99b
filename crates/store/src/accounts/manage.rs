//! Creates, finds and changes accounts.

use renderhook_model::{
    Account, AccountId, AccountSeq, AccountStatus, AuditAction, SYSTEM_ACCOUNT, TextSearch,
    WebhookSeq,
};

use super::{keys::NewKey, row::SELECT_ACCOUNT};
use crate::{
    cluster::notifications::LaneSignal,
    db::{containing, params},
    error::{Error, Result},
    idempotency::{EarlierRequest, IdempotentRequest},
    store::Store,
    tx::Tx,
};

const ACCOUNTS_PER_SCAN: i64 = 2000;

#[derive(Default)]
pub struct AccountFields<'a> {
    pub name: &'a str,
    pub external_id: Option<&'a str>,
    pub monthly_credits: Option<i64>,
    pub first_key: Option<NewKey<'a>>,
}

pub enum AccountCreation {
    Created(Account),
    /// The idempotency key has been used.
    Repeat(EarlierRequest),
    /// The account that has this external id.
    Exists(Account),
}

/// `None` leaves a field as it is.
pub struct AccountChanges {
    pub name: Option<String>,
    pub external_id: Option<Option<String>>,
    pub status: Option<AccountStatus>,
    pub monthly_credits: Option<Option<i64>>,
}

pub enum AccountUpdate {
    Updated(Account),
    /// Another account has that external id, and nothing was changed.
    ExternalIdInUse,
}

impl Store {
    pub async fn create_account(
        &self,
        fields: AccountFields<'_>,
        request: Option<&IdempotentRequest>,
    ) -> Result<AccountCreation> {
        let mut tx = self.begin_global().await?;
        if let Some(earlier) = tx.earlier_request(request, "accounts").await? {
            return Ok(AccountCreation::Repeat(earlier));
        }
        if let Some(account) = tx.holder_of(fields.external_id).await? {
            return Ok(AccountCreation::Exists(account));
        }
        let account = tx.insert_account(fields).await?;
        tx.remember_request(request, account.seq, account.seq.0, None)?;
        tx.commit().await?;
        Ok(AccountCreation::Created(account))
    }

    /// Creates an account if the store has never had one. `before_commit` saves its key, or fails and nothing is created.
    pub async fn create_first_account(
        &self,
        name: &str,
        key: NewKey<'_>,
        before_commit: impl FnOnce() -> std::io::Result<()>,
    ) -> Result<Option<Account>> {
        let mut tx = self.begin_global().await?;
        let sql = "INSERT INTO settings (name, value) VALUES ('first_account_made', $1) ON CONFLICT (name) DO NOTHING";
        if tx.execute(sql, &params![&[1_u8][..]]).await? == 0 {
            return Ok(None);
        }
        let fields = AccountFields {
            name,
            first_key: Some(key),
            ..AccountFields::default()
        };
        let account = tx.insert_account(fields).await?;
        before_commit()?;
        tx.commit().await?;
        Ok(Some(account))
    }

    pub async fn account(&self, id: AccountId) -> Result<Option<Account>> {
        let sql = format!("{SELECT_ACCOUNT} WHERE a.id = $1");
        self.read().await?.find(&sql, &params![id]).await
    }

    pub async fn account_by_external_id(&self, external_id: &str) -> Result<Option<Account>> {
        let sql = format!("{SELECT_ACCOUNT} WHERE a.external_id = $1");
        self.read().await?.find(&sql, &params![external_id]).await
    }

    pub async fn account_by_seq(&self, account: AccountSeq) -> Result<Option<Account>> {
        let sql = format!("{SELECT_ACCOUNT} WHERE a.seq = $1");
        self.read().await?.find(&sql, &params![account]).await
    }

    /// Newest first, without the system account.
    pub async fn accounts(&self, before: AccountSeq, limit: i64) -> Result<Vec<Account>> {
        let sql = format!(
            "{SELECT_ACCOUNT} WHERE a.seq < $1 AND a.seq > $3 ORDER BY a.seq DESC LIMIT $2"
        );
        self.read()
            .await?
            .query(&sql, &params![before, limit, SYSTEM_ACCOUNT])
            .await
    }

    /// Those with this id, or with it as a part of their name or external id. Newest first.
    pub async fn search_accounts(
        &self,
        text: &str,
        mut before: AccountSeq,
        limit: i64,
    ) -> Result<Vec<Account>> {
        // The databases' lower() may know only ASCII, so any other letter is a wildcard there and is compared here.
        let wildcard = |c: char| if c.is_ascii() { c } else { '_' };
        let pattern: String = containing(text).chars().map(wildcard).collect();
        let sql = format!(
            "{SELECT_ACCOUNT} WHERE a.seq < $1 AND (a.id = $2 OR lower(a.name) LIKE lower($3) ESCAPE '!'
                 OR lower(a.external_id) LIKE lower($3) ESCAPE '!')
             ORDER BY a.seq DESC LIMIT $4"
        );
        let search = TextSearch::new(text);
        let step = if text.is_ascii() {
            limit
        } else {
            ACCOUNTS_PER_SCAN
        };
        let mut found = Vec::new();
        while found.len() < limit as usize {
            let values = params![before, text, &pattern, step];
            let candidates: Vec<Account> = self.read().await?.query(&sql, &values).await?;
            let next = candidates.get(step as usize - 1).map(|last| last.seq);
            let is_match = |account: &Account| text.is_ascii() || search.is_in(&account.name);
            found.extend(candidates.into_iter().filter(is_match));
            let Some(next) = next else { break };
            before = next;
        }
        found.truncate(limit as usize);
        Ok(found)
    }

    /// `check` sees the account before and after, and can refuse the change.
    pub async fn update_account<E: From<Error>>(
        &self,
        seq: AccountSeq,
        changes: AccountChanges,
        check: impl FnOnce(&Account, &Account) -> std::result::Result<(), E>,
    ) -> std::result::Result<AccountUpdate, E> {
        let mut tx = self.begin(seq).await?;
        let select = format!("{SELECT_ACCOUNT} WHERE a.seq = $1");
        let before = tx.one(&select, &params![seq]).await?;
        if let Some(external_id) = &changes.external_id {
            // External ids are unique over all accounts.
            tx.lock_global()?;
            let holder = tx.holder_of(external_id.as_deref()).await?;
            if holder.is_some_and(|holder| holder.seq != seq) {
                return Ok(AccountUpdate::ExternalIdInUse);
            }
            let sql = "UPDATE accounts SET external_id = $2 WHERE seq = $1";
            tx.defer(sql, &params![seq, external_id.as_deref()])?;
            tx.directory_changed()?;
        }
        if changes.status == Some(AccountStatus::Suspended) {
            tx.end_sessions(seq)?;
        }
        let sql = "UPDATE accounts SET name = coalesce($2, name), status = coalesce($3, status),
                   monthly_credits = CASE WHEN $4 = 1 THEN $5 ELSE monthly_credits END WHERE seq = $1";
        let status = changes.status.map(AccountStatus::as_str);
        let credits = changes.monthly_credits;
        tx.defer(
            sql,
            &params![
                seq,
                changes.name,
                status,
                credits.is_some(),
                credits.flatten()
            ],
        )?;
        if status.is_some() {
            let sql = "SELECT seq FROM webhooks WHERE account = $1";
            for webhook in tx.query::<WebhookSeq>(sql, &params![seq]).await? {
                tx.signal(webhook, LaneSignal::Changed);
                tx.signal(webhook, LaneSignal::Due);
            }
        }
        let account = tx.one(&select, &params![seq]).await?;
        check(&before, &account)?;
        tx.audit_account(&before, &account).await?;
        tx.commit().await?;
        Ok(AccountUpdate::Updated(account))
    }
}

impl Tx<'_> {
    async fn audit_account(&mut self, before: &Account, after: &Account) -> Result<()> {
        #[rustfmt::skip]
        let fields = [
            ("name", after.name != before.name),
            ("external_id", after.external_id != before.external_id),
            ("monthly_credits", after.monthly_credits != before.monthly_credits),
        ];
        self.audit_update(AuditAction::AccountUpdated, after.seq, after.id, &fields)
            .await?;
        let action = match after.status {
            status if status == before.status => return Ok(()),
            AccountStatus::Suspended => AuditAction::AccountSuspended,
            AccountStatus::Active => AuditAction::AccountReactivated,
        };
        self.audit(action, Some(after.seq), after.id).await
    }

    /// For a change to the account as a whole.
    pub(super) async fn audit_whole_account(
        &mut self,
        action: AuditAction,
        account: AccountSeq,
    ) -> Result<()> {
        let sql = "SELECT id FROM accounts WHERE seq = $1";
        let id: AccountId = self.one(sql, &params![account]).await?;
        self.audit(action, Some(account), id).await
    }

    async fn holder_of(&mut self, external_id: Option<&str>) -> Result<Option<Account>> {
        let Some(external_id) = external_id else {
            return Ok(None);
        };
        let sql = format!("{SELECT_ACCOUNT} WHERE a.external_id = $1");
        self.find(&sql, &params![external_id]).await
    }

    async fn insert_account(&mut self, fields: AccountFields<'_>) -> Result<Account> {
        let seq: AccountSeq = self.new_seq().await?;
        let sql =
            "INSERT INTO accounts (seq, id, external_id, name, status, monthly_credits, created_at)
                   VALUES ($1, $2, $3, $4, 'active', $5, $6) RETURNING *";
        let values = params![
            seq,
            AccountId::random(),
            fields.external_id,
            fields.name,
            fields.monthly_credits,
            self.now
        ];
        let account: Account = self.one(sql, &values).await?;
        self.audit(AuditAction::AccountCreated, Some(seq), account.id)
            .await?;
        if let Some(key) = fields.first_key {
            self.insert_key(seq, key).await?;
        }
        Ok(account)
    }
}
