//! Who a member is: a key, and a session id that only the key's holder can use.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use pihost_workspace::{hex, private_folder, try_lock};
use sha2::{Digest, Sha256};

use crate::peer::numbered;

/// As a ULID, an id that starts so was made about the year 10,000, so no Pi peer has one.
const KEYED_PREFIX: &str = "7P";
const CROCKFORD: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";

pub(crate) struct Identity {
    pub session: String,
    pub key: String,
    /// New at every start, which tells a restart from a reconnection.
    pub instance: String,
    lock: Mutex<Option<(File, PathBuf)>>,
}

impl Identity {
    /// The same for the same `place` and `name`, unless a running process has that one.
    pub fn take(folder: &Path, place: &str, name: &str) -> Result<Self> {
        let taking = || {
            private_folder(folder)?;
            let secret = secret(&folder.join("secret"))?;
            for name in numbered(name) {
                let key = hex(&Sha256::digest(format!("{secret}\n{place}\n{name}")));
                let session = session_of(&key);
                let path = folder.join("locks").join(&session);
                if let Some(lock) = try_lock(&path)? {
                    return Ok(Self { session, key, instance: new_id(), lock: Mutex::new(Some((lock, path))) });
                }
            }
            Err(io::Error::other("every name is taken"))
        };
        taking().with_context(|| format!("cannot keep this agent's identity in {}", folder.display()))
    }

    pub fn release(&self) {
        self.lock.lock().take().into_iter().for_each(|(_held, path)| _ = fs::remove_file(path));
    }
}

fn secret(path: &Path) -> io::Result<String> {
    if !path.exists() {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(new_token()?.as_bytes())?;
        // Of two that start together, one wins.
        let _ = file.persist_noclobber(path);
    }
    fs::read_to_string(path)
}

pub(crate) fn is_keyed(session: &str) -> bool {
    session.len() == 26 && session.starts_with(KEYED_PREFIX)
}

pub(crate) fn session_of(key: &str) -> String {
    let letters = Sha256::digest(key).into_iter().take(24).map(|byte| char::from(CROCKFORD[usize::from(byte % 32)]));
    KEYED_PREFIX.chars().chain(letters).collect()
}

pub(crate) fn new_token() -> io::Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(hex(&bytes))
}

/// A ULID. It is hard to guess, since knowing a message's id is enough to answer it over sockets.
pub(crate) fn new_id() -> String {
    let random = getrandom::u64().unwrap_or_else(|_| fastrand::u64(..));
    let bits = u128::from(pihost_model::now_ms()) << 80 | u128::from(random) << 16 | u128::from(fastrand::u16(..));
    ulid(bits)
}

fn ulid(bits: u128) -> String {
    (0..26).rev().map(|at| char::from(CROCKFORD[(bits >> (5 * at)) as usize % 32])).collect()
}

/// For an id from [`new_id`].
pub(crate) fn is_made_before(id: &str, moment: jiff::Timestamp) -> bool {
    *id < *ulid((moment.as_millisecond().max(0) as u128) << 80)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_identity_comes_back_after_a_restart_but_is_never_shared() {
        let folder = tempfile::tempdir().unwrap();
        let take = |name| Identity::take(folder.path(), "pool", name).unwrap();
        let (first, twin) = (take("dev"), take("dev"));
        assert_ne!(first.session, twin.session);
        let (session, instance) = (first.session.clone(), first.instance.clone());
        drop(first);
        let again = take("dev");
        assert_eq!((&again.session, session_of(&again.key)), (&session, session.clone()));
        assert!(again.instance != instance && is_keyed(&session) && !is_keyed(&instance));
    }
}
