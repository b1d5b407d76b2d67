//! Brings a session file of an earlier version up to date.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use crate::entry::{Header, VERSION};
use crate::load::{lines, split_header, without_lone_surrogates};

pub(crate) fn is_current(header: &Header) -> Result<bool> {
    if header.version > VERSION {
        bail!(
            "it is in version {} of the format, and this pihost knows up to {VERSION}. Upgrade pihost",
            header.version
        );
    }
    Ok(header.version == VERSION)
}

/// The file in the current version. Lines that are not JSON are kept as they are.
pub(crate) fn migrate(bytes: Vec<u8>) -> Result<Vec<u8>> {
    let header = split_header(&bytes)?.0;
    if is_current(&header)? {
        return Ok(bytes);
    }
    let (version, bytes) = (header.version, &bytes[..]);
    let id = |position: u64| json!(format!("{position:08x}"));
    let (mut migrated, mut position) = (Vec::with_capacity(bytes.len()), 0);
    for line in
        lines(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)).filter(|line| !line.trim_ascii().is_empty())
    {
        match serde_json::from_slice::<Value>(&without_lone_surrogates(line)) {
            Ok(mut entry @ Value::Object(_)) => {
                if position == 0 {
                    entry["version"] = VERSION.into();
                } else if version < 2 {
                    (entry["id"], entry["parentId"]) =
                        (id(position), if position > 1 { id(position - 1) } else { Value::Null });
                    if let Some(index) =
                        entry.as_object_mut().and_then(|fields| fields.shift_remove("firstKeptEntryIndex"))
                    {
                        entry["firstKeptEntryId"] = id(index.as_u64().unwrap_or(position));
                    }
                }
                if entry["message"]["role"] == "hookMessage" {
                    entry["message"]["role"] = "custom".into();
                }
                serde_json::to_writer(&mut migrated, &entry)?;
                position += 1;
            }
            _ => migrated.extend_from_slice(line.strip_suffix(b"\n").unwrap_or(line)),
        }
        migrated.push(b'\n');
    }
    Ok(migrated)
}
