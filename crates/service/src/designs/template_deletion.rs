//! Deleting what an account no longer needs of its templates, to free its storage.

use renderhook_model::Account;

use super::templates::template_not_found;
use crate::{Error, ErrorKind, Result, Service};

impl Service {
    /// Its number is not used again.
    pub async fn delete_template_version(
        &self,
        account: &Account,
        id: &str,
        version: &str,
    ) -> Result<()> {
        let template = self.template_summary(account, id).await?;
        let number = version.parse().map_err(|_| template_not_found())?;
        if number == template.latest_version {
            let message = "Renders use the latest version. Add a newer one first, or archive the template and erase it.";
            return Err(Error::new(ErrorKind::InUse, message));
        }
        let deleting = (self.store).delete_template_version(account.seq, template.seq, number);
        deleting.await?.then_some(()).ok_or_else(template_not_found)
    }

    /// With all of its versions. Its slug becomes free.
    pub async fn erase_template(&self, account: &Account, id: &str) -> Result<()> {
        let template = self.template_summary(account, id).await?;
        match self
            .store
            .erase_archived_template(account.seq, template.seq)
            .await?
        {
            true => Ok(()),
            false => Err(Error::new(
                ErrorKind::InUse,
                "Only an archived template can be erased. Archive it first.",
            )),
        }
    }
}
