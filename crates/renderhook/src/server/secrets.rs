//! The server's keys: given, read from the data folder, or generated into it.

use anyhow::{Context, Result, bail, ensure};
use renderhook_service::{Key, MasterKey, Secrets, random_secret};
use secrecy::{ExposeSecret, SecretString};

use super::DataFolder;

pub const MASTER_KEY: &str = "RENDERHOOK_MASTER_KEY";
pub const PREVIOUS_MASTER_KEY: &str = "RENDERHOOK_PREVIOUS_MASTER_KEY";
pub const OPERATOR_KEY: &str = "RENDERHOOK_OPERATOR_KEY";
pub const PUBLISH_KEY: &str = "RENDERHOOK_PUBLISH_KEY";

#[derive(Clone, Default)]
pub struct GivenSecrets {
    pub master_key: Option<SecretString>,
    pub previous_master_key: Option<SecretString>,
    pub operator_key: Option<SecretString>,
    pub publish_key: Option<SecretString>,
}

impl GivenSecrets {
    /// Fills in what is missing from the folder, generating what is not there either.
    pub(super) fn or_from(self, folder: &DataFolder, is_store_new: bool) -> Result<Self> {
        let fill = |given: Option<SecretString>, file: &str, prefix: &str| {
            if let Some(key) =
                given.map_or_else(|| folder.read_secret(file), |key| Ok(Some(key)))?
            {
                return Ok(Some(key));
            }
            if file == DataFolder::MASTER_KEY && !is_store_new {
                bail!(
                    "this store's master key is missing: set {MASTER_KEY}, or put back {}",
                    folder.path(file).display()
                );
            }
            let key = random_secret(prefix);
            folder
                .write_line(file, &key)
                .with_context(|| format!("cannot write {}", folder.path(file).display()))?;
            Ok(Some(key.into()))
        };
        let master_key = fill(self.master_key, DataFolder::MASTER_KEY, "")?;
        // The folder's previous key goes with the folder's key. Under any other, it is retired.
        let is_folder_s_key = || -> Result<bool> {
            let in_folder = folder.read_secret(DataFolder::MASTER_KEY)?;
            let both = in_folder.as_ref().zip(master_key.as_ref());
            Ok(both.is_some_and(|(a, b)| a.expose_secret() == b.expose_secret()))
        };
        Ok(Self {
            previous_master_key: match self.previous_master_key {
                None if is_folder_s_key()? => {
                    folder.read_secret(DataFolder::PREVIOUS_MASTER_KEY)?
                }
                given => given,
            },
            master_key,
            operator_key: fill(
                self.operator_key,
                DataFolder::OPERATOR_KEY,
                "renderhook_operator_",
            )?,
            publish_key: fill(
                self.publish_key,
                DataFolder::PUBLISH_KEY,
                "renderhook_publish_",
            )?,
        })
    }

    pub(super) fn check(self) -> Result<Secrets> {
        let required = |key: Option<SecretString>, name| {
            key.with_context(|| {
                format!("with --database-url, set {name} (`openssl rand -hex 32` makes one)")
            })
        };
        let master_key = required(self.master_key, MASTER_KEY)?;
        let operator_key = required(self.operator_key, OPERATOR_KEY)?;
        for (name, key) in [
            (OPERATOR_KEY, Some(&operator_key)),
            (PUBLISH_KEY, self.publish_key.as_ref()),
        ] {
            let fits_a_header =
                |key: &str| key.len() >= 32 && key.bytes().all(|byte| byte.is_ascii_graphic());
            let is_usable = key.is_none_or(|key| fits_a_header(key.expose_secret()));
            ensure!(
                is_usable,
                "{name} must be 32 or more printable ASCII characters, with no spaces"
            );
        }
        let is_shared = self
            .publish_key
            .as_ref()
            .is_some_and(|key| key.expose_secret() == operator_key.expose_secret());
        ensure!(
            !is_shared,
            "{PUBLISH_KEY} must differ from {OPERATOR_KEY}, or it would open the operator's routes"
        );
        Ok(Secrets {
            master_key: parse_master_keys(&master_key, self.previous_master_key.as_ref())?,
            operator_key,
            publish_key: self.publish_key,
        })
    }
}

pub fn parse_master_keys(
    current: &SecretString,
    previous: Option<&SecretString>,
) -> Result<MasterKey> {
    let parse = |key: &SecretString, name: &str| {
        let key = key.expose_secret().parse::<Key>().ok();
        key.with_context(|| format!("{name} must be 64 hex characters"))
    };
    let previous = previous.map(|key| parse(key, PREVIOUS_MASTER_KEY));
    Ok(MasterKey::new(
        parse(current, MASTER_KEY)?,
        previous.transpose()?,
    ))
}
