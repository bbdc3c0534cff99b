//! One batch's transaction. On PostgreSQL it takes two round trips: one locks and reads, the other writes and commits.

use std::collections::HashSet;

use super::queue::{Request, Work};
use crate::{
    db::Purpose,
    error::Result,
    renders::admission::Admission,
    tx::{Transactions, locks::AccountRef},
    webhooks::{append::Published, results::AttemptResult},
};

pub(super) struct Batch {
    pub(super) requests: Vec<Request>,
    pub(super) results: Vec<AttemptResult>,
}

/// In the order of the requests of each kind.
pub(super) struct Outcomes {
    events: Vec<Published>,
    jobs: Vec<Admission>,
}

impl Outcomes {
    pub(super) fn event_count(&self) -> usize {
        self.events.len()
    }
}

impl Batch {
    pub(super) fn len(&self) -> usize {
        self.requests.len() + self.results.len()
    }

    pub(super) fn accounts(&self) -> Vec<AccountRef> {
        let of_results = self
            .results
            .iter()
            .map(|result| AccountRef::Seq(result.account()));
        let accounts: HashSet<_> = self
            .requests
            .iter()
            .map(Request::account)
            .chain(of_results)
            .collect();
        accounts.into_iter().collect()
    }

    pub(super) async fn write(&self, transactions: &Transactions) -> Result<Outcomes> {
        let mut events = Vec::with_capacity(self.requests.len());
        let mut new_jobs = Vec::new();
        let mut finished_jobs = Vec::new();
        for request in &self.requests {
            match &request.work {
                Work::Event(event, _) => events.push(event),
                Work::NewJob(job, _) => new_jobs.push(&**job),
                Work::FinishedJob(job, _) => finished_jobs.push(&**job),
            }
        }

        let is_intake = !events.is_empty() || !new_jobs.is_empty();
        let purpose = if is_intake {
            Purpose::Intake
        } else {
            Purpose::Results
        };
        let mut tx = transactions.open(purpose).await?;
        if tx.is_postgres() {
            tx.lock_accounts(&self.accounts(), self.len())?;
        }
        let event_reads = tx.read_for_append(&events)?;
        let finish_reads = tx.read_for_finishing(&finished_jobs)?;
        let job_reads = tx.read_for_admission(&new_jobs)?;
        let result_reads = tx.read_for_results(&self.results)?;
        tx.wait_for_locks().await?;

        // Append events before results, so that lanes start sending as early as possible.
        let events = tx.append(&events, event_reads).await?;
        let jobs = tx.admit_jobs(&new_jobs, job_reads).await?;
        tx.finish_jobs(&finished_jobs, finish_reads).await?;
        tx.record_results(&self.results, result_reads).await?;
        tx.commit().await?;
        Ok(Outcomes { events, jobs })
    }

    pub(super) fn reply(self, outcomes: Outcomes) {
        let mut events = outcomes.events.into_iter();
        let mut jobs = outcomes.jobs.into_iter();
        let missing = "each request has an outcome";
        for request in self.requests {
            match request.work {
                Work::Event(_, reply) => drop(reply.send(Ok(events.next().expect(missing)))),
                Work::NewJob(_, reply) => drop(reply.send(Ok(jobs.next().expect(missing)))),
                Work::FinishedJob(_, reply) => drop(reply.send(Ok(()))),
            }
        }
    }
}
