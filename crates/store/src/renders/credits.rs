//! A job's credit belongs to the month in which the job was created, and changes in the job's own transactions.

use std::collections::HashMap;

use renderhook_model::{AccountSeq, Time, month_of};

use crate::{
    db::{Value, params},
    error::Result,
    tx::Tx,
};

/// Each takes one account and time of creation for each job.
impl Tx<'_> {
    pub(crate) fn reserve_credits(&mut self, jobs: &[(AccountSeq, Time)]) -> Result<()> {
        let sql = "INSERT INTO credit_use (account, month, used) {rows}
                   ON CONFLICT (account, month) DO UPDATE SET used = credit_use.used + excluded.used";
        self.defer_rows(sql, &count_by_month(jobs))
    }

    pub(crate) fn release_credits(&mut self, jobs: &[(AccountSeq, Time)]) -> Result<()> {
        let sql = "UPDATE credit_use SET used = used - r.column3 FROM ({rows}) AS r
                   WHERE account = r.column1 AND month = r.column2";
        self.defer_rows(sql, &count_by_month(jobs))
    }
}

fn count_by_month(jobs: &[(AccountSeq, Time)]) -> Vec<[Value<'static>; 3]> {
    let mut counts = HashMap::<_, i64>::new();
    for (account, created_at) in jobs {
        *counts
            .entry((*account, month_of(*created_at).start))
            .or_default() += 1;
    }
    let row = |((account, month), count): ((AccountSeq, Time), i64)| params![account, month, count];
    counts.into_iter().map(row).collect()
}
