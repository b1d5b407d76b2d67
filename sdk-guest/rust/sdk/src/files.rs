//! Files. Needs `files.read` or `files.write` with a pattern that matches the real path. `std::fs` always fails in a
//! plugin.
//!
//! A relative path starts at the project's folder, and `~` is the home folder.

use crate::events::{self, Subscription, no_payload};
use crate::raw::files as host;
pub use crate::raw::files::{Bundle, Entry, bundles, is_hidden};
use crate::{Context, ErrorKind, Result};

/// A regular file of at most 16 MiB.
pub fn read(path: &str) -> Result<Vec<u8>> {
    Ok(host::read(path)?)
}

/// A UTF-8 file, without its byte-order mark if it has one.
pub fn read_text(path: &str) -> Result<String> {
    let bytes = read(path)?;
    let text = str::from_utf8(&bytes).context(format_args!("{path} is not UTF-8"))?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text).into())
}

/// As [`read_text`], but `None` if there is no such file.
pub fn read_text_if_exists(path: &str) -> Result<Option<String>> {
    match read_text(path) {
        Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Creates or replaces a file, and creates missing folders.
pub fn write(path: &str, bytes: impl AsRef<[u8]>) -> Result {
    Ok(host::write(path, bytes.as_ref())?)
}

/// Adds to the end of a file, creating it if need be.
pub fn append(path: &str, bytes: impl AsRef<[u8]>) -> Result {
    Ok(host::append(path, bytes.as_ref())?)
}

/// A folder's entries, sorted by name.
pub fn entries(path: &str) -> Result<Vec<Entry>> {
    Ok(host::entries(path)?)
}

/// Calls `handler` when the file, or a folder's list of entries, is created, changed or removed.
pub fn watch(path: &str, handler: impl AsyncFn() -> Result + 'static) -> Result<Subscription> {
    Ok(events::on_event(host::watch(path)?, no_payload, async move |()| handler().await))
}
