//! The record, in the output folder, of which rows went into which batch, and of the files that were saved.

use std::{
    collections::{BTreeMap, HashMap},
    fs::{self, File, TryLockError},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use renderhook_model::json::fingerprint;
use renderhook_rows::Rows;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

const FILE_NAME: &str = ".renderhook-batch.json";
const KEY_BYTES: usize = 12;

/// Names each row by its data and by what it is rendered with, so that a row is recognised after others are added,
/// removed or moved.
pub struct RowKeys {
    in_order: Vec<String>,
    rows: HashMap<String, usize>,
}

impl RowKeys {
    pub fn new(settings: &Value, rows: &Rows) -> Self {
        let settings = Sha256::new_with_prefix(settings.to_string());
        let mut repeats = HashMap::<_, u32>::new();
        let keys = rows.rows.iter().map(|row| {
            let data = fingerprint(&row.data);
            let count = repeats.entry(data).or_default();
            *count += 1;
            let hash = settings
                .clone()
                .chain_update(data)
                .chain_update(count.to_be_bytes());
            hex::encode(&hash.finalize()[..KEY_BYTES])
        });
        let in_order: Vec<_> = keys.collect();
        Self {
            rows: in_order.iter().cloned().zip(0..).collect(),
            in_order,
        }
    }

    pub fn of(&self, row: usize) -> &str {
        &self.in_order[row]
    }

    /// `None` if the file no longer has that row.
    pub fn row(&self, key: &str) -> Option<usize> {
        self.rows.get(key).copied()
    }
}

#[derive(Serialize, Deserialize)]
pub struct Submitted {
    /// Stored before the request is sent, so that a run that was killed meanwhile starts no second batch.
    pub idempotency_key: String,
    /// `None` until the server has accepted it.
    pub id: Option<String>,
    pub filename: Option<String>,
    /// The key of the row at each position.
    pub rows: Vec<String>,
}

/// A file as a run left it.
#[derive(Serialize, Deserialize)]
pub struct Output {
    /// See `Work::origin`.
    pub origin: Option<String>,
    pub sha256: String,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored<Batches, Files> {
    batches: Batches,
    files: Files,
}

pub struct Ledger {
    pub batches: Vec<Submitted>,
    /// By name.
    pub files: BTreeMap<String, Output>,
    folder: PathBuf,
    /// The folder itself, locked against another run.
    handle: File,
}

impl Ledger {
    pub fn open(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder)?;
        let handle = File::open(folder)?;
        match handle.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another `renderhook batch` is writing to it"),
            locked => locked?,
        }
        let Stored { batches, files } = match fs::read(folder.join(FILE_NAME)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Stored::default(),
            json => serde_json::from_slice(&json?).with_context(|| {
                format!("{FILE_NAME} is damaged; delete it to render every row again")
            })?,
        };
        renderhook_receiver::remove_partial_files(folder)?;
        Ok(Self {
            batches,
            files,
            folder: folder.into(),
            handle,
        })
    }

    pub fn save(&self) -> Result<()> {
        let write = || -> Result<()> {
            // One name, so that the next run replaces what a kill leaves.
            let draft = self.folder.join(format!("{FILE_NAME}.new"));
            let mut file = File::create(&draft)?;
            let Self { batches, files, .. } = self;
            file.write_all(&serde_json::to_vec(&Stored { batches, files })?)?;
            file.sync_all()?;
            fs::rename(draft, self.folder.join(FILE_NAME))?;
            Ok(self.handle.sync_all()?)
        };
        write().with_context(|| format!("cannot write to {}", self.folder.display()))
    }
}
