//! Plugins' versions, as people write them.

use std::cmp::Ordering;

use semver::Version;

/// By semantic versioning, with `v1.2` read as 1.2.0. `None` if they differ and either is no such version.
pub fn compare_versions(one: &str, other: &str) -> Option<Ordering> {
    if one == other { Some(Ordering::Equal) } else { Some(parse(one)?.cmp_precedence(&parse(other)?)) }
}

pub(crate) fn is_prerelease(version: &str) -> bool {
    parse(version).is_some_and(|version| !version.pre.is_empty())
}

fn parse(text: &str) -> Option<Version> {
    let text = text.trim().trim_start_matches(['v', 'V']);
    let (numbers, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    // Dates, such as 2027.01.04, have zeros that semantic versioning forbids.
    let mut parts: Vec<_> =
        numbers.split('.').map(|part| Some(part.parse::<u64>().ok()?.to_string())).collect::<Option<_>>()?;
    parts.resize(parts.len().max(3), "0".into());
    Version::parse(&(parts.join(".") + suffix)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_ordered_as_people_write_them() {
        let rising = ["0.9", "0.10.0-rc.2", "0.10.0-rc.10", "v0.10.0", "1", "1.0.1+build", "2027.01.04"];
        assert!(rising.windows(2).all(|pair| compare_versions(pair[0], pair[1]) == Some(Ordering::Less)));
        assert_eq!(compare_versions("1.0.0+a", "1"), Some(Ordering::Equal));
        assert_eq!(compare_versions("nightly", "1"), None);
    }
}
