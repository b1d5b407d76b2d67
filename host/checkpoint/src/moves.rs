//! A file that appears may have been moved from where nothing is recorded. Removing it would lose the only copy.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use crate::version::{Change, Content, Omission, Version};

/// Marks each file that appeared but is older than `since`, unless one of the changes will bring its source back.
pub(crate) fn spare_arrivals(changes: &mut [Change], since: SystemTime) {
    let (mut copies, mut by_size) = (HashSet::new(), HashMap::<u64, Vec<_>>::new());
    for change in changes.iter().filter(|change| change.after == Version::Absent) {
        match change.before.content() {
            Some(Content::Stored(digest)) => _ = copies.insert(digest),
            Some(Content::Git { size, .. }) => {
                by_size.entry(size.into()).or_default().push(change.path.file_name().map(ToOwned::to_owned))
            }
            _ => {}
        }
    }
    let mut arrivals = HashMap::<u64, Vec<&mut Change>>::new();
    for change in changes.iter_mut().filter(|change| change.before == Version::Absent) {
        let (Some(content), Ok(file)) = (change.after.content(), change.path.symlink_metadata()) else { continue };
        let is_old = file.created().or_else(|_| file.modified()).is_ok_and(|born| born < since);
        if is_old && file.nlink() == 1 && !matches!(content, Content::Stored(digest) if copies.contains(&digest)) {
            arrivals.entry(file.len()).or_default().push(change);
        }
    }
    // Of a source that git holds, only the size is known. Where that is not enough, the name must match too.
    for (size, arrived) in arrivals {
        let sources = by_size.remove(&size).unwrap_or_default();
        if arrived.len() <= sources.len() {
            continue;
        }
        let names: HashSet<_> = sources.iter().map(Option::as_deref).collect();
        for change in arrived {
            if !names.contains(&change.path.file_name()) {
                change.before = Version::unsaved(Omission::Moved);
            }
        }
    }
}
