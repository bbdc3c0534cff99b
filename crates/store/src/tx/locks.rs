//! PostgreSQL's locks. SQLite needs none, since it runs one transaction at a time.

use std::collections::HashSet;

use renderhook_model::{AccountId, AccountSeq};
use serde::Deserialize;

use crate::{
    db::{Conn, Value, params},
    error::Result,
};

/// Publishers name an account by its id. Everything else has its key.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum AccountRef {
    Id(AccountId),
    Seq(AccountSeq),
}

const SELECT_ACCOUNTS: &str = "SELECT seq, id FROM accounts a WHERE seq = ANY (ARRAY(
    SELECT coalesce(r.column2, (SELECT seq FROM accounts WHERE id = r.column1)) FROM ({rows}) AS r))";

#[derive(Deserialize)]
struct Locked {
    seq: AccountSeq,
    id: AccountId,
}

fn rows(accounts: &[AccountRef]) -> Vec<[Value<'static>; 2]> {
    let row = |account: &AccountRef| match *account {
        AccountRef::Id(id) => params![id, None::<AccountSeq>],
        AccountRef::Seq(seq) => params![None::<AccountId>, seq],
    };
    accounts.iter().map(row).collect()
}

/// Takes them in the order of their keys, so that two batches cannot deadlock.
/// This mode of lock lets foreign keys be checked meanwhile.
pub(super) fn lock_accounts(conn: &mut Conn, accounts: &[AccountRef]) -> Result<()> {
    if conn.is_postgres() {
        let sql = format!(
            "SELECT count(*) FROM ({SELECT_ACCOUNTS} ORDER BY seq FOR NO KEY UPDATE) AS locked"
        );
        conn.defer_rows(&sql, &rows(accounts))?;
    }
    Ok(())
}

/// Those of `accounts` that a transaction has locked, each by its id and by its key.
pub(crate) async fn locked_among(
    conn: &mut Conn,
    accounts: &[AccountRef],
) -> Result<HashSet<AccountRef>> {
    let sql = format!(
        "{SELECT_ACCOUNTS} AND status <> 'erased'
         AND NOT EXISTS (SELECT FROM accounts WHERE seq = a.seq FOR NO KEY UPDATE SKIP LOCKED)"
    );
    let locked: Vec<Locked> = conn.query_rows(&sql, &rows(accounts)).await?;
    let both = |row: Locked| [AccountRef::Id(row.id), AccountRef::Seq(row.seq)];
    Ok(locked.into_iter().flat_map(both).collect())
}
