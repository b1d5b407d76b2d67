//! Reading and updating configuration files.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use pihost_workspace::{private_folder, read_regular, write_in_place};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

const MAX_FILE_BYTES: u64 = 16 << 20;
const STALE_LOCK: Duration = Duration::from_secs(30);

/// Without a BOM or carriage returns.
pub fn plain_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// A text file without its BOM. `None` if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    match read_regular(path, MAX_FILE_BYTES) {
        Ok(bytes) => Ok(Some(plain_text(&bytes))),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

fn read_with<T: Default, E: std::fmt::Display>(path: &Path, parse: impl Fn(&str) -> Result<T, E>) -> Result<T> {
    match read_text(path)?.filter(|text| !text.trim().is_empty()) {
        Some(text) => {
            parse(&text).map_err(|error| anyhow!("{}: {error}. Fix that, or move the file aside.", path.display()))
        }
        None => Ok(T::default()),
    }
}

/// A missing or empty file gives the default.
pub fn read_json<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
    read_with(path, |text| serde_json::from_str(text))
}

/// As [`read_json`], with comments and trailing commas allowed.
pub fn read_jsonc<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
    let options = jsonc_parser::ParseOptions {
        allow_missing_commas: false,
        allow_loose_object_property_names: false,
        ..Default::default()
    };
    read_with(path, |text| jsonc_parser::parse_to_serde_value(text, &options))
}

/// Changes a JSON object under Pi's lock, keeping every other key. A new file is private to the user.
pub fn update_json(path: &Path, change: impl FnOnce(&mut Value)) -> Result<()> {
    let update = || -> Result<()> {
        private_folder(path.parent().context("it has no folder")?)?;
        let _lock = Lock::take(path)?;
        let mut value = Value::Object(read_json::<Map<String, Value>>(path)?);
        change(&mut value);
        File::options().append(true).create(true).mode(0o600).open(path)?;
        Ok(write_in_place(path, format!("{value:#}\n").as_bytes())?)
    };
    update().with_context(|| format!("cannot update {}", path.display()))
}

/// Pi's lock is a folder beside the file, judged stale by its age.
pub struct Lock(PathBuf);

impl Lock {
    /// Waits for up to two seconds.
    pub fn take(file: &Path) -> Result<Self> {
        let path = file.with_added_extension("lock");
        for _ in 0..200 {
            match fs::create_dir(&path) {
                Ok(()) => return Ok(Self(path)),
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
                Err(_) => {}
            }
            let age = path.metadata().and_then(|lock| lock.modified()).ok().and_then(|made| made.elapsed().ok());
            if age.is_none_or(|age| age < STALE_LOCK) || fs::remove_dir(&path).is_err() {
                std::thread::sleep(Duration::from_millis(10));
            }
        }
        bail!("another program holds {}. Try again in a moment", path.display())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A lock that stays behind goes stale by itself.
        let _ = fs::remove_dir(&self.0);
    }
}
