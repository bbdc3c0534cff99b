//! Keeps a full disk from becoming a dead end. Deleting rows takes space too, in the write-ahead log.
//!
//! A file beside the database reserves some space, and is removed when the disk is nearly full, whoever has filled it.
//! From then on new events and jobs fit only in the pages that expiry has freed, and the rest is left for upkeep.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use rusqlite::Connection;
use rustix::fs::{FallocateFlags, fallocate, statvfs};

use crate::error::Result;

/// More than the log holds between checkpoints. A small disk gives an eighth of its size.
const MAX_RESERVE_BYTES: u64 = 32 << 20;
/// With this much free, the disk is looked at only now and then.
const PLENTY_BYTES: u64 = 1 << 30;
const CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// With fewer pages than this to write in, the store counts as full.
const MIN_FREE_PAGES: u64 = 64;

pub(super) struct Space {
    database: PathBuf,
    reserve_bytes: u64,
    has_reserve: bool,
    free_bytes: u64,
    checked_at: Instant,
    is_limited: bool,
}

impl Space {
    /// Before the database is opened, which takes space too.
    pub(super) fn new(database: &Path) -> Result<Self> {
        let mut space = Self {
            database: database.into(),
            reserve_bytes: 0,
            has_reserve: database.with_extension("reserve").exists(),
            free_bytes: 0,
            checked_at: Instant::now(),
            is_limited: false,
        };
        space.check_disk()?;
        Ok(space)
    }

    /// Limits how far the next transaction can make the file grow. Upkeep may use half of the released reserve.
    pub(super) fn limit_growth(&mut self, connection: &Connection, is_upkeep: bool) -> Result<()> {
        if self.free_bytes < PLENTY_BYTES || self.checked_at.elapsed() > CHECK_INTERVAL {
            self.check_disk()?;
        }
        if self.free_bytes >= PLENTY_BYTES {
            if std::mem::take(&mut self.is_limited) {
                connection.pragma_update(None, "max_page_count", u32::MAX - 1)?;
            }
            return Ok(());
        }
        let log = fs::metadata(self.log());
        if self.free_bytes < 8 * self.reserve_bytes
            && log.is_ok_and(|log| log.len() > self.reserve_bytes / 2)
        {
            // If this fails, so may the transaction, which reports it.
            connection
                .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
                .ok();
            self.check_disk()?;
        }
        let pages = (fs::metadata(&self.database)?.len() + self.allowed_growth(is_upkeep))
            / pragma(connection, "page_size")?;
        self.is_limited = true;
        Ok(connection.pragma_update(
            None,
            "max_page_count",
            pages.clamp(1, u64::from(u32::MAX - 1)) as i64,
        )?)
    }

    /// Fills the log up to the size that it will reach anyway. A commit that makes a file grow syncs the file system's
    /// journal too, which takes several times as long. SQLite ignores what follows the log's last valid frame.
    pub(super) fn extend_log(&self, bytes: u64) -> std::io::Result<()> {
        if self.free_bytes >= PLENTY_BYTES
            && let Ok(mut log) = File::options().append(true).open(self.log())
        {
            let missing = bytes.saturating_sub(log.metadata()?.len());
            log.write_all(&vec![0; missing as usize])?;
            log.sync_all()?;
        }
        Ok(())
    }

    fn log(&self) -> PathBuf {
        self.database.with_extension("db-wal")
    }

    /// Whether an ordinary event would be refused.
    pub(super) fn is_full(&self, connection: &Connection) -> Result<bool> {
        let new_pages = self.allowed_growth(false) / pragma(connection, "page_size")?;
        Ok(self.is_limited && new_pages + pragma(connection, "freelist_count")? < MIN_FREE_PAGES)
    }

    /// In bytes. Halved, since a page is written to the log first and to the file later.
    fn allowed_growth(&self, is_upkeep: bool) -> u64 {
        let kept_free = match (self.has_reserve, is_upkeep) {
            (_, true) => self.reserve_bytes / 2,
            (true, false) => self.reserve_bytes,
            (false, false) => 3 * self.reserve_bytes,
        };
        self.free_bytes.saturating_sub(kept_free) / 2
    }

    fn check_disk(&mut self) -> std::io::Result<()> {
        let disk = statvfs(self.database.with_extension("lock"))?;
        self.checked_at = Instant::now();
        self.free_bytes = disk.f_bavail * disk.f_frsize;
        self.reserve_bytes = MAX_RESERVE_BYTES.min(disk.f_blocks * disk.f_frsize / 8);
        let reserve = self.database.with_extension("reserve");
        if self.has_reserve && self.free_bytes < self.reserve_bytes {
            tracing::warn!(
                "the disk is nearly full; new events and jobs fit only in the space that expiry frees"
            );
            self.has_reserve = false;
            fs::remove_file(reserve).ok();
            return self.check_disk();
        }
        if !self.has_reserve && self.free_bytes > 3 * self.reserve_bytes {
            // Some file systems cannot reserve space. The limit on growth works there all the same.
            fallocate(
                File::create(reserve)?,
                FallocateFlags::empty(),
                0,
                self.reserve_bytes,
            )
            .ok();
            self.has_reserve = true;
            self.free_bytes -= self.reserve_bytes;
        }
        Ok(())
    }
}

fn pragma(connection: &Connection, name: &str) -> Result<u64> {
    Ok(connection.pragma_query_value(None, name, |row| row.get::<_, i64>(0))? as u64)
}
