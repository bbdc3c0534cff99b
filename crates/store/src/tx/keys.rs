//! The keys of new rows. All tables draw from one sequence, which never goes back and is never behind the clock.

use std::ops::Range;

use renderhook_model::{Clock, Time};
use serde::Deserialize;

use crate::{
    db::{Conn, Pending, params},
    error::{Error, Result},
};

pub(super) enum Keys {
    /// SQLite: the only transaction counts on from the `state` row.
    Counted { next: i64, is_used: bool },
    /// PostgreSQL: transactions reserve ranges.
    Reserved {
        available: Range<i64>,
        size: i64,
        /// A reservation that is on its way, and this node's time before it was sent.
        request: Option<(Pending<Reservation>, Time)>,
    },
}

#[derive(Deserialize)]
pub(super) struct Reservation {
    last_seq: i64,
    now: Time,
}

impl Keys {
    pub(super) async fn new(conn: &mut Conn, now: Time) -> Result<Self> {
        if conn.is_postgres() {
            return Ok(Self::Reserved {
                available: 0..0,
                size: 1,
                request: None,
            });
        }
        let last: i64 = conn.one("SELECT last_seq FROM state", &[]).await?;
        Ok(Self::Counted {
            next: now.0.max(last + 1),
            is_used: false,
        })
    }

    /// Discards the keys that are left, and asks for new ones with the next round trip.
    pub(super) fn request(&mut self, conn: &mut Conn, clock: &Clock, count: usize) -> Result<()> {
        if let Self::Reserved {
            available,
            size,
            request,
        } = self
        {
            *available = 0..0;
            *size = count.max(1) as i64;
            let sent_at = clock.now();
            let params = params![*size, clock.test_offset()];
            let pending = conn.defer_query("SELECT * FROM reserve_keys($1, $2)", &params)?;
            *request = Some((pending, sent_at));
        }
        Ok(())
    }

    /// Completes a request, if there is one, and returns the database's time.
    pub(super) async fn receive(&mut self, conn: &mut Conn, clock: &Clock) -> Result<Option<Time>> {
        let Self::Reserved {
            available,
            size,
            request,
        } = self
        else {
            return Ok(None);
        };
        let Some((pending, sent_at)) = request.take() else {
            return Ok(None);
        };
        let reservation = conn.receive(pending).await?.pop();
        let Reservation { last_seq, now } =
            reservation.ok_or_else(|| Error::fault("no keys were reserved"))?;
        *available = last_seq + 1 - *size..last_seq + 1;
        clock.follow(now, sent_at);
        Ok(Some(now))
    }

    pub(super) async fn next(&mut self, conn: &mut Conn, clock: &Clock) -> Result<i64> {
        loop {
            match self {
                Self::Counted { next, is_used } => {
                    *is_used = true;
                    *next += 1;
                    return Ok(*next - 1);
                }
                Self::Reserved {
                    request: Some(_), ..
                } => _ = self.receive(conn, clock).await?,
                Self::Reserved {
                    available, size, ..
                } => {
                    if let Some(key) = available.next() {
                        return Ok(key);
                    }
                    // Growing ranges keep the round trips few, however many rows there turn out to be.
                    let count = (*size as usize * 8).min(1 << 14);
                    self.request(conn, clock, count)?;
                }
            }
        }
    }

    pub(super) fn save(&self, conn: &mut Conn) -> Result<()> {
        match self {
            Self::Counted {
                next,
                is_used: true,
            } => conn.defer("UPDATE state SET last_seq = $1", &params![next - 1]),
            _ => Ok(()),
        }
    }
}
