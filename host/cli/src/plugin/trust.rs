//! `pihost plugin trust` and `revoke`.

use anyhow::{Context, Result, ensure};
use pihost_bundle::{Signer, Standing};
use pihost_plugin::Manifest;

use super::Manager;

impl Manager {
    pub(super) async fn trust(&self, name: &str, keys: &str) -> Result<String> {
        Manifest::check_name(name)?;
        self.library.check_name_is_free(name)?;
        let (keys, mut said) = (self.source(keys)?.keys(self.proxy()).await?, String::new());
        let standings = keys.iter().map(|key| self.signers.standing(name, key)).collect::<Result<Vec<_>>>()?;
        // An author's list may still hold a key that the user has revoked.
        let has_good_key = standings.iter().any(|standing| *standing != Standing::Revoked);
        for (key, standing) in keys.iter().zip(standings) {
            said += &match standing {
                Standing::Revoked if has_good_key => format!("Left out {key}, which you have revoked.\n"),
                _ => self.signers.trust(name, key).map(|()| format!("Trusted {key} to sign {name}.\n"))?,
            };
        }
        Ok(said)
    }

    pub(super) async fn revoke(&self, target: &str, key: Option<&str>) -> Result<String> {
        let is_everywhere = key.is_none() && self.is_key(target)?;
        let keys = if is_everywhere { self.keys(target).await? } else { self.keys_for(target, key).await? };
        let mut said = String::new();
        for signer in &keys {
            said += &if is_everywhere {
                self.signers.revoke(signer).map(|()| format!("Revoked {signer} for every plugin.\n"))?
            } else {
                self.signers.withdraw(target, signer).map(|()| format!("Revoked {signer} for {target}.\n"))?
            };
        }
        for one in self.store.all()?.iter().filter(|installed| keys.contains(&installed.signer)) {
            if self.signers.standing(&one.name, &one.signer)? != Standing::Trusted {
                said += &format!("{} no longer loads. A session that is running stops it at /reload.\n", one.name);
            }
        }
        Ok(said)
    }

    /// What could be either a plugin's name or a file is the name, if any key is listed for it.
    fn is_key(&self, written: &str) -> Result<bool> {
        Ok(Manifest::check_name(written).is_err()
            || self.dirs.places.absolute(written).is_file() && self.signers.keys_for(written)?.is_empty())
    }

    /// Those in a file or at a URL, or the known one that has this fingerprint.
    async fn keys(&self, written: &str) -> Result<Vec<Signer>> {
        if !written.starts_with("SHA256:") {
            return self.source(written)?.keys(self.proxy()).await;
        }
        let signing = self.store.all()?.into_iter().map(|installed| installed.signer);
        let mut known = signing.chain(self.signers.with_fingerprint(written)?);
        let key = known.find(|signer| signer.fingerprint() == written);
        Ok(vec![key.with_context(|| format!("no trusted key has the fingerprint {written}. Give the key's file"))?])
    }

    /// Those that are listed for `name`, and are among `only` if that is given. There is at least one.
    async fn keys_for(&self, name: &str, only: Option<&str>) -> Result<Vec<Signer>> {
        Manifest::check_name(name)?;
        let mut listed = self.signers.keys_for(name)?;
        if let Some(only) = only {
            let wanted = self.keys(only).await?;
            listed.retain(|key| wanted.contains(key));
        }
        ensure!(!listed.is_empty(), "{} is trusted for {name}", if only.is_some() { "no such key" } else { "no key" });
        Ok(listed)
    }
}
