//! The version by which nodes know that their cached service keys, external ids and schemas still hold.

use crate::{error::Result, store::Store, tx::Tx};

impl Store {
    pub async fn directory_version(&self) -> Result<i64> {
        self.read()
            .await?
            .one("SELECT version FROM directory", &[])
            .await
    }
}

impl Tx<'_> {
    pub(crate) fn directory_changed(&mut self) -> Result<()> {
        self.defer("UPDATE directory SET version = version + 1", &[])
    }
}
