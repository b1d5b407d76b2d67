//! `SHA256SUMS`, as `sha256sum` and `shasum -a 256` write it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use crate::archive::{Files, plain_path};

/// SHA-256, in hex.
pub fn digest(bytes: &[u8]) -> String {
    pihost_workspace::hex(&Sha256::digest(bytes))
}

pub(crate) fn is_digest(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(crate) fn write(files: &Files) -> String {
    files.iter().map(|(path, contents)| format!("{}  {path}\n", digest(contents))).collect()
}

/// The digests, by path.
pub(crate) fn parse(text: &str) -> Result<BTreeMap<String, String>> {
    let mut sums = BTreeMap::new();
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim_start)) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let (digest, path) = split(line).with_context(|| format!("line {number} is not a SHA-256 and a path"))?;
        let path = plain_path(path)?;
        ensure!(sums.insert(path.clone(), digest.to_ascii_lowercase()).is_none(), "it lists {path} twice");
    }
    Ok(sums)
}

/// `DIGEST  PATH`, with `-b` `DIGEST *PATH`, or with `--tag` `SHA256 (PATH) = DIGEST`.
fn split(line: &str) -> Option<(&str, &str)> {
    let (digest, path) = match line.strip_prefix("SHA256 (") {
        Some(rest) => rest.rsplit_once(") = ").map(|(path, digest)| (digest, path))?,
        None => line.split_once(' ').map(|(digest, rest)| (digest, rest.strip_prefix([' ', '*']).unwrap_or(rest)))?,
    };
    is_digest(digest).then_some((digest, path))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_spelling_gives_the_same_sums(path in "[a-z *()=]{1,12}\\.md", contents in any::<Vec<u8>>()) {
            let sum = digest(&contents);
            let spellings = [
                write(&[(path.clone(), contents)].into()),
                format!("\u{feff}# ours\r\n\r\n{} *./{path}\r\n", sum.to_uppercase()),
                format!("SHA256 ({path}) = {sum}"),
            ];
            for text in spellings {
                prop_assert_eq!(parse(&text).unwrap(), [(path.clone(), sum.clone())].into());
            }
        }

        #[test]
        fn only_whole_digests_are_taken(text in "(SHA256 \\()?[0-9a-g]{62,65}[ *)=語]{0,4}[a./]{0,4}") {
            prop_assert!(parse(&text).unwrap_or_default().values().all(|digest| is_digest(digest)));
        }
    }
}
