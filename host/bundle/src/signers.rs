//! Whom the user trusts: OpenSSH's `allowed_signers` file, with plugins' names for principals, and a list of revoked keys.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use pihost_config::{Dirs, read_text};
use pihost_workspace::{Patterns, private_folder, write_in_place};

use crate::signature::{NAMESPACE, Signer, lines, significant_lines};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Trusted,
    Unknown,
    Revoked,
}

pub struct Signers {
    allowed: PathBuf,
    revoked: PathBuf,
}

/// One line of `allowed_signers`.
#[derive(Debug, PartialEq)]
struct Entry<'a> {
    number: usize,
    principals: &'a str,
    /// Whether its options let it sign a bundle, and whether they let it today.
    is_for_bundles: bool,
    is_current: bool,
    signer: Signer,
}

impl Signers {
    pub fn of(dirs: &Dirs) -> Self {
        Self { allowed: dirs.own().join("allowed_signers"), revoked: dirs.own().join("revoked_keys") }
    }

    pub fn standing(&self, name: &str, signer: &Signer) -> Result<Standing> {
        Ok(if self.revoked_keys()?.contains(signer) {
            Standing::Revoked
        } else if self.listed(|entry| entry.trusts(name))?.contains(signer) {
            Standing::Trusted
        } else {
            Standing::Unknown
        })
    }

    /// Those that are listed for `name`, even if they are revoked or not valid today.
    pub fn keys_for(&self, name: &str) -> Result<Vec<Signer>> {
        self.listed(|entry| entry.lists(name))
    }

    /// The key with this fingerprint, if it is listed for any name.
    pub fn with_fingerprint(&self, fingerprint: &str) -> Result<Option<Signer>> {
        Ok(self.listed(|entry| entry.signer.fingerprint() == fingerprint)?.pop())
    }

    fn listed(&self, is_wanted: impl Fn(&Entry) -> bool) -> Result<Vec<Signer>> {
        let text = read_text(&self.allowed)?.unwrap_or_default();
        Ok(self.entries(&text)?.into_iter().filter(is_wanted).map(|entry| entry.signer).collect())
    }

    fn entries<'a>(&self, text: &'a str) -> Result<Vec<Entry<'a>>> {
        let parse = |(number, line)| {
            Entry::parse(number, line).with_context(|| format!("{}: line {number}", self.allowed.display()))
        };
        significant_lines(text).map(parse).collect()
    }

    fn revoked_keys(&self) -> Result<Vec<Signer>> {
        let text = read_text(&self.revoked)?.unwrap_or_default();
        Signer::parse_list(&text).with_context(|| self.revoked.display().to_string())
    }

    pub fn trust(&self, name: &str, signer: &Signer) -> Result<()> {
        let _turn = self.take_turn()?;
        match self.standing(name, signer)? {
            Standing::Trusted => Ok(()),
            Standing::Unknown => append(&self.allowed, &format!("{name} namespaces=\"{NAMESPACE}\" {}", signer.line())),
            Standing::Revoked => {
                bail!("{signer} is revoked. To take that back, delete its line from {}", self.revoked.display())
            }
        }
    }

    /// Stops trusting `signer` for this name alone. Every other line stays as it was written.
    pub fn withdraw(&self, name: &str, signer: &Signer) -> Result<()> {
        let (_turn, text) = (self.take_turn()?, read_text(&self.allowed)?.unwrap_or_default());
        let mut kept: Vec<_> = lines(&text).map(|line| format!("{line}\n")).collect();
        for entry in self.entries(&text)?.iter().filter(|entry| entry.signer == *signer && entry.lists(name)) {
            let line = &mut kept[entry.number - 1];
            *line = match entry.principals {
                only if only == name => String::new(),
                several => line.replacen(several, &format!("{several},!{name}"), 1),
            };
        }
        write(&self.allowed, &kept.concat())
    }

    /// Bars `signer` under every name.
    pub fn revoke(&self, signer: &Signer) -> Result<()> {
        let _turn = self.take_turn()?;
        if self.revoked_keys()?.contains(signer) { Ok(()) } else { append(&self.revoked, &signer.line()) }
    }

    fn take_turn(&self) -> Result<File> {
        take_turn(self.allowed.parent().unwrap_or(&self.allowed))
    }
}

/// Makes `folder`, and waits until no other pihost is changing what is in it.
pub(crate) fn take_turn(folder: &Path) -> Result<File> {
    let lock = || {
        private_folder(folder)?;
        let turn = File::open(folder)?;
        turn.lock().map(|()| turn)
    };
    lock().with_context(|| format!("cannot write to {}", folder.display()))
}

fn append(path: &Path, line: &str) -> Result<()> {
    let text = read_text(path)?.unwrap_or_default();
    write(path, &lines(&text).chain([line]).map(|line| format!("{line}\n")).collect::<String>())
}

fn write(path: &Path, text: &str) -> Result<()> {
    write_in_place(path, text.as_bytes()).with_context(|| format!("cannot write {}", path.display()))
}

impl<'a> Entry<'a> {
    /// `PRINCIPALS [OPTIONS] TYPE BASE64 [COMMENT]`, as under ALLOWED SIGNERS in ssh-keygen(1).
    fn parse(number: usize, line: &'a str) -> Result<Self> {
        let (principals, rest) = cut(line, char::is_whitespace);
        let (mut options, signer) = match (Signer::parse(rest), cut(rest.trim_start(), char::is_whitespace)) {
            (Ok(signer), _) => ("", signer),
            (Err(_), (options, key)) => {
                (options, Signer::parse(key).ok().context("expected a plugin's name, then an SSH public key")?)
            }
        };
        let (mut is_for_bundles, mut is_current) = (true, true);
        while !options.is_empty() {
            let option;
            (option, options) = cut(options, |letter| letter == ',');
            let (key, value) = option.split_once('=').unwrap_or((option, ""));
            match (key.to_ascii_lowercase().as_str(), value.trim_matches('"')) {
                ("namespaces", patterns) => is_for_bundles &= matches(patterns, NAMESPACE),
                ("valid-after", time) => is_current &= parse_time(time)? <= Timestamp::now(),
                ("valid-before", time) => is_current &= Timestamp::now() <= parse_time(time)?,
                // Such a key vouches for certificates, and not for what it signs itself.
                ("cert-authority", _) => is_for_bundles = false,
                _ => bail!("the option {key:?} is unknown"),
            }
        }
        Ok(Self { number, principals: principals.trim_matches('"'), is_for_bundles, is_current, signer })
    }

    fn lists(&self, name: &str) -> bool {
        self.is_for_bundles && matches(self.principals, name)
    }

    fn trusts(&self, name: &str) -> bool {
        self.is_current && self.lists(name)
    }
}

/// What comes before and after the first separator that is not within quotes.
fn cut(text: &str, is_separator: fn(char) -> bool) -> (&str, &str) {
    let mut is_quoted = false;
    let ends = |letter| {
        is_quoted ^= letter == '"';
        !is_quoted && is_separator(letter)
    };
    text.split_once(ends).unwrap_or((text, ""))
}

/// Patterns with `*` and `?`, between commas. A match of one that starts with `!` rules `name` out.
fn matches(patterns: &str, name: &str) -> bool {
    let fits = |pattern: &str| {
        // OpenSSH has no other wildcards, and no name holds these.
        let is_wild = pattern.contains(['*', '?']) && !pattern.contains(['[', '{', '\\', '/']);
        pattern == name || is_wild && Patterns::new([pattern]).is_ok_and(|set| set.matches(name.as_ref()) == Some(true))
    };
    patterns.split(',').any(fits) && !patterns.split(',').filter_map(|pattern| pattern.strip_prefix('!')).any(fits)
}

/// `YYYYMMDD[HHMM[SS]]`, in local time unless `Z` follows.
fn parse_time(text: &str) -> Result<Timestamp> {
    let digits = text.strip_suffix(['Z', 'z']).unwrap_or(text);
    ensure!([8, 12, 14].contains(&digits.len()), "{text:?} is not a time such as 20300131 or 203001311200Z");
    let zone = if digits == text { TimeZone::system() } else { TimeZone::UTC };
    Ok(zone.to_timestamp(DateTime::strptime("%Y%m%d%H%M%S", format!("{digits:0<14}"))?)?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use ssh_key::PublicKey;
    use ssh_key::public::Ed25519PublicKey;

    use super::*;

    fn key() -> String {
        PublicKey::from(Ed25519PublicKey([7; 32])).to_openssh().unwrap()
    }

    #[test]
    fn a_line_trusts_a_name_as_openssh_would() {
        let trusts =
            |start: &str| Entry::parse(1, &format!("{start} {} a comment", key())).unwrap().trusts("acme-lint");
        let trusting = [
            "acme-lint",
            "other,acme-*",
            "\"a b,acme-l?nt\"",
            "*\tNAMESPACES=\"git,pi*\"",
            "acme-lint valid-after=\"20200101\",valid-before=\"299901011200Z\"",
        ];
        let refusing = [
            "acme",
            "acme-[a-z]*",
            "*,!acme-lint",
            "acme-lint namespaces=\"git\"",
            "acme-lint cert-authority",
            "acme-lint valid-before=\"20200101\"",
            "acme-lint valid-after=\"29990101Z\"",
        ];
        assert_eq!((trusting.map(trusts), refusing.map(trusts)), ([true; 5], [false; 7]));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_line_trusts_a_name_that_it_does_not_mention(start in "[ab!,\"= 語]{0,12}( valid-before=[0-9Z語]{6,9})?") {
            let line = format!("{start} {}", key());
            prop_assert!(!Entry::parse(1, &line).is_ok_and(|entry| entry.trusts("name")));
        }
    }
}
