//! Counts each account's templates and assets against its limit.

use renderhook_model::AccountSeq;
use serde::Deserialize;

use crate::{
    db::params,
    error::{Error, Result},
    tx::Tx,
};

/// What a brand kit or a template's version counts beside its content, so that empty ones are limited too.
pub(super) const ROW_BYTES: usize = 1024;

#[derive(Deserialize)]
struct StorageUse {
    bytes: i64,
    deleted_bytes: i64,
}

impl Tx<'_> {
    /// Fails if the account would pass its limit. Deleting a file makes room at once, but since the file stays for a
    /// while, all of them together may come to twice the limit and no more.
    pub(super) async fn use_storage(&mut self, account: AccountSeq, added: i64) -> Result<()> {
        let sql = "INSERT INTO storage_use (account, bytes, deleted_bytes) VALUES ($1, $2, 0)
                   ON CONFLICT (account) DO UPDATE SET bytes = storage_use.bytes + $2 RETURNING bytes, deleted_bytes";
        let used: StorageUse = self.one(sql, &params![account, added]).await?;
        let Some(limit) = self.options().account_storage.filter(|_| added > 0) else {
            return Ok(());
        };
        let fits = used.bytes <= limit as i64;
        match fits && used.bytes + used.deleted_bytes <= 2 * limit as i64 {
            true => Ok(()),
            false => Err(Error::StorageLimit { is_temporary: fits }),
        }
    }

    /// The same for a new row with these texts in it.
    pub(super) async fn use_storage_for_row(
        &mut self,
        account: AccountSeq,
        texts: &[Option<&str>],
    ) -> Result<()> {
        let bytes: usize = texts.iter().flatten().map(|text| text.len()).sum();
        self.use_storage(account, (ROW_BYTES + bytes) as i64).await
    }
}
