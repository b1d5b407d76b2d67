//! What a path says about a change, and the tier that follows.

use readouts::plural;
use serde::{Deserialize, Serialize};

use crate::change::{Change, Content};

/// Each also counts in the plural.
const SENSITIVE_WORDS: &str = "auth authn authz oauth authenticate authenticator authentication authorize \
authorization authorisation crypto cryptography security terraform session permission policy policies migration migrate \
schema secret credential password login jwt dockerfile containerfile codeowner gitattribute gitmodule";
const SENSITIVE_FOLDERS: [&str; 5] = ["/.github/workflows/", "/.github/actions/", "/.circleci/", "/.pi/", "/.claude/"];
const SENSITIVE_ENDINGS: [&str; 6] = [".tf", ".tfvars", ".rules", ".rules.json", ".env", ".gitlab-ci.yml"];
const LOCK_ENDINGS: [&str; 9] = [
    ".lock",
    ".lockb",
    ".lockfile",
    "-lock.json",
    "-lock.yaml",
    ".lock.json",
    "/npm-shrinkwrap.json",
    "/go.sum",
    "/package.resolved",
];
const GENERATED_ENDINGS: [&str; 5] = [".min.js", ".min.css", ".bundle.js", ".bundle.css", ".map"];

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    Trivial,
    Lite,
    #[default]
    Full,
}

impl Tier {
    /// With the reason.
    pub fn of(changes: &[Change]) -> (Self, String) {
        let counted = || changes.iter().filter(|change| !change.is_noise);
        let (files, lines) = (counted().count(), counted().map(|change| change.added + change.removed).sum::<usize>());
        let size = format!("{} in {}", plural(lines, "changed line"), plural(files, "file"));
        let is_opaque = counted().any(|change| !matches!(change.content, Content::Text(_)));
        match changes.iter().find_map(|change| Some((change.name(), change.sensitivity?))) {
            Some((name, why)) => (Self::Full, format!("{size}, and {name} is {why}")),
            None if files > 20 || lines > 100 => (Self::Full, size),
            None if lines > 10 => (Self::Lite, size),
            None if is_opaque || files == 0 => (Self::Lite, format!("{size}, and more that cannot be counted")),
            None => (Self::Trivial, size),
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Trivial => "trivial",
            Self::Lite => "lite",
            Self::Full => "full",
        }
    }

    pub fn reviewers(self) -> &'static [&'static str] {
        match self {
            Self::Trivial => &["code-quality"],
            Self::Lite => &["code-quality", "test-gap", "docs-agents"],
            Self::Full => &["code-quality", "security", "test-gap", "docs-agents", "performance", "release"],
        }
    }
}

/// Whether its lines are left out of the counts, and need not be read.
pub fn is_noise(path: &str) -> bool {
    let lower = format!("/{}", path.to_lowercase());
    let is_data_model = has_word(path, "migration schema") && !lower.contains("/node_modules/");
    (is_dependency(&lower) || ends_with_any(&lower, &GENERATED_ENDINGS)) && !is_data_model
}

/// Why a change to it gets every reviewer.
pub fn sensitivity(path: &str) -> Option<&'static str> {
    let lower = format!("/{}", path.to_lowercase());
    let name = lower.rsplit('/').next().unwrap_or_default();
    let is_compose = has_word(name, "compose") && ends_with_any(name, &[".yml", ".yaml"]);
    let is_sensitive = has_word(path, SENSITIVE_WORDS)
        || SENSITIVE_FOLDERS.iter().any(|folder| lower.contains(folder))
        || ends_with_any(name, &SENSITIVE_ENDINGS)
        || name.starts_with(".env")
        || is_compose;
    match () {
        () if is_dependency(&lower) => Some("a dependency"),
        () if is_sensitive => Some("sensitive"),
        () if is_noise(path) && !name.ends_with(".map") => Some("generated code"),
        () => None,
    }
}

fn is_dependency(lower: &str) -> bool {
    lower.contains("/vendor/") || lower.contains("/node_modules/") || ends_with_any(lower, &LOCK_ENDINGS)
}

fn ends_with_any(text: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| text.ends_with(ending))
}

/// Words part at punctuation and at capitals, as in `JWTAuthFilter`.
fn has_word(path: &str, wanted: &str) -> bool {
    let letters: Vec<char> = path.chars().collect();
    let mut parted = String::new();
    for (at, letter) in letters.iter().enumerate() {
        let is_lower = |at: Option<usize>| at.and_then(|at| letters.get(at)).is_some_and(|near| near.is_lowercase());
        if letter.is_uppercase() && (is_lower(at.checked_sub(1)) || is_lower(Some(at + 1))) {
            parted.push(' ');
        }
        parted.extend(letter.to_lowercase());
    }
    let mut words = parted.split(|letter: char| !letter.is_alphabetic());
    words.any(|word| wanted.split(' ').any(|wanted| word == wanted || word.strip_suffix('s') == Some(wanted)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_judged_by_their_words() {
        let sensitive = "src/auth.rs lib/JWTAuthFilter.java app/user_sessions.py db/migrate/1.rb Policies/x.md Dockerfile.dev \
            deploy/docker-compose.prod.yml main.tf firestore.rules .env.example .github/workflows/ci.yml .gitattributes \
            .github/CODEOWNERS OAuth2Client.ts";
        for (paths, why, is_left_out) in [
            (sensitive, Some("sensitive"), false),
            ("src/author.rs docs/possession.md src/compose.rs src/environment.ts src/clock.rs", None, false),
            (
                "Cargo.lock web/package-lock.json go.sum vendor/a/b.go node_modules/x/schema.js",
                Some("a dependency"),
                true,
            ),
            ("vendor/app/migrations/1.sql", Some("a dependency"), false),
            ("dist/app.min.js", Some("generated code"), true),
            ("dist/app.js.map", None, true),
        ] {
            for path in paths.split_whitespace() {
                assert_eq!((sensitivity(path), is_noise(path)), (why, is_left_out), "{path}");
            }
        }
    }

    #[test]
    fn tiers_part_at_their_bounds() {
        let tier = |files: usize, lines: usize| {
            let file = |at| Change { added: if at == 0 { lines } else { 0 }, ..Change::new('M', "a.rs", None) };
            Tier::of(&(0..files).map(file).collect::<Vec<_>>()).0.word()
        };
        let tiers = [(20, 10), (1, 11), (20, 100), (1, 101), (21, 1)].map(|(files, lines)| tier(files, lines));
        assert_eq!(tiers, ["trivial", "lite", "lite", "full", "full"]);
    }
}
