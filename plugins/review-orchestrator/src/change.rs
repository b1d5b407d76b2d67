//! The changed files, each with its patch.

use std::collections::BTreeSet;

use pihost_sdk::{Context, Result, bail, runtime};
use serde::Serialize;

use crate::program::{output, pathspec, run};
use crate::risk::{is_noise, sensitivity};
use crate::scope::Scope;

const MAX_FILES: usize = 3000;
const MAX_PATCH_BYTES: usize = 1 << 20;
/// For the patches that must be read, and again for noise.
const MAX_TOTAL_BYTES: usize = 2 << 20;
const LINK_MODE: &str = "120000";
const SUBMODULE_MODE: &str = "160000";
/// Neither the user's settings nor the change's own attributes may alter or hide what is shown.
const DIFF: [&str; 12] = [
    "git",
    "diff",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--no-relative",
    "--text",
    "--find-renames",
    "--ignore-submodules=dirty",
    "--submodule=short",
    "--src-prefix=a/",
    "--dst-prefix=b/",
];

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    Text(#[serde(skip)] String),
    Binary,
    /// Reviewers cannot see it, for this reason.
    Withheld(String),
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    /// Git's letter, or `?` for an untracked file.
    pub status: char,
    pub path: String,
    pub old_path: Option<String>,
    pub added: usize,
    pub removed: usize,
    pub is_noise: bool,
    pub sensitivity: Option<&'static str>,
    pub content: Content,
}

impl Change {
    pub fn new(status: char, path: &str, old_path: Option<&str>) -> Self {
        let paths = || old_path.into_iter().chain([path]);
        Self {
            status,
            path: path.into(),
            old_path: old_path.map(Into::into),
            added: 0,
            removed: 0,
            is_noise: paths().all(is_noise),
            sensitivity: paths().find_map(sensitivity),
            content: Content::Text(String::new()),
        }
    }

    /// Its path, on one line.
    pub fn name(&self) -> String {
        if self.path.contains(char::is_control) { format!("{:?}", self.path) } else { self.path.clone() }
    }

    pub fn patch(&self) -> &str {
        if let Content::Text(patch) = &self.content { patch } else { "" }
    }

    /// Such as `M src/auth.rs +3 -1 (sensitive)`.
    pub fn describe(&self) -> String {
        let size = match &self.content {
            Content::Text(_) => format!("+{} -{}", self.added, self.removed),
            Content::Binary => "binary".into(),
            Content::Withheld(why) => format!("not shown, since {why}"),
        };
        let notes = self.sensitivity.into_iter().chain(self.is_noise.then_some("not counted"));
        format!("{} {} {size}{}", self.status, self.name(), String::from_iter(notes.map(|note| format!(" ({note})"))))
    }

    fn paths(&self) -> impl Iterator<Item = &String> {
        self.old_path.iter().chain([&self.path])
    }

    /// Its own paths, of all the `changed` ones. Where a file became a folder or the reverse, its name also matches the
    /// folder's files, which have patches of their own and may be hidden.
    fn pathspecs(&self, changed: &BTreeSet<String>) -> Vec<String> {
        // `0` is the character after `/`.
        let beneath = self.paths().flat_map(|path| changed.range(format!("{path}/")..format!("{path}0")));
        let others = beneath.filter(|path| self.paths().all(|own| own != *path));
        self.paths()
            .map(|path| pathspec(path))
            .chain(others.map(|path| format!(":(top,literal,exclude){path}")))
            .collect()
    }

    async fn read(&self, scope: &Scope, changed: &BTreeSet<String>) -> Result<Content> {
        if self.paths().any(|path| scope.hides(path)) {
            return Ok(Content::Withheld("a guard hides it".into()));
        }
        // Git could not be asked for it by name.
        if self.paths().any(|path| path.contains(char::REPLACEMENT_CHARACTER)) {
            return Ok(Content::Withheld("its name is not UTF-8".into()));
        }
        let what: Vec<String> = match self.status {
            '?' => vec!["--no-index".into(), "--".into(), "/dev/null".into(), scope.locate(&self.path)],
            _ => revisions(scope).chain(["--"]).map(String::from).chain(self.pathspecs(changed)).collect(),
        };
        let words: Vec<_> = DIFF.into_iter().chain(["--unified=5"]).chain(what.iter().map(String::as_str)).collect();
        let ran = run(&words, "", MAX_PATCH_BYTES).await?;
        let patch = match self.status {
            '?' => ran.text().replacen(&format!("{}/", scope.root), "/", 3),
            _ => ran.text(),
        };
        Ok(match ran.code {
            _ if is_binary(&patch) && is_asset(&self.path) => Content::Binary,
            // It could be a script in UTF-16, or one that is padded to look binary.
            _ if is_binary(&patch) => Content::Withheld("it is not text".into()),
            None => Content::Withheld("its patch is over 1 MiB".into()),
            Some(0) => Content::Text(patch),
            Some(1) if !patch.is_empty() => Content::Text(patch),
            Some(_) => {
                Content::Withheld(format!("git could not read it: {}", delegation::text::first_line(&ran.stderr)))
            }
        })
    }

    fn count_lines(&mut self) {
        let (mut is_in_hunk, mut counts) = (false, [0, 0]);
        for line in self.patch().split('\n') {
            is_in_hunk = line.starts_with("@@") || is_in_hunk && !line.starts_with("diff ");
            counts[0] += usize::from(is_in_hunk && line.starts_with('+'));
            counts[1] += usize::from(is_in_hunk && line.starts_with('-'));
        }
        [self.added, self.removed] = counts;
    }
}

/// Those that must be read come first.
pub async fn collect(scope: &Scope) -> Result<Vec<Change>> {
    let words: Vec<_> = DIFF.into_iter().chain(["--raw", "-z"]).chain(revisions(scope)).chain(["--"]).collect();
    let mut changes = parse_raw(&output(&words).await?).context("cannot read git's list of changes")?;
    if scope.head.is_none() {
        changes.extend(untracked(scope).await?);
    }
    if changes.len() > MAX_FILES {
        bail!("{} changes {} files, and a review takes {MAX_FILES}. Choose a nearer base", scope.label, changes.len());
    }
    changes.sort_by_key(|change| change.is_noise);
    let changed = changes.iter().flat_map(Change::paths).cloned().collect();
    let (mut read_bytes, mut noise_bytes) = (0, 0);
    for change in &mut changes {
        change.content = match noise_bytes > MAX_TOTAL_BYTES {
            true => Content::Withheld("there is over 2 MiB of such files".into()),
            false => change.read(scope, &changed).await?,
        };
        change.count_lines();
        *(if change.is_noise { &mut noise_bytes } else { &mut read_bytes }) += change.patch().len();
        if read_bytes > MAX_TOTAL_BYTES {
            bail!(
                "the diff of {} is over 2 MiB, which is the most that a review takes. Choose a nearer base",
                scope.label
            );
        }
    }
    Ok(changes)
}

fn revisions(scope: &Scope) -> impl Iterator<Item = &str> {
    [scope.base.as_str()].into_iter().chain(scope.head.as_deref())
}

async fn untracked(scope: &Scope) -> Result<Vec<Change>> {
    let listed =
        output(&["git", "ls-files", "--others", "--exclude-standard", "--full-name", "-z", "--", ":/"]).await?;
    let reports = format!("{}/{}/", runtime::about().cwd, crate::packet::REPORTS);
    let is_report = |path: &str| scope.locate(path).starts_with(&reports) && path.ends_with(".md");
    Ok(listed.split_terminator('\0').filter(|path| !is_report(path)).map(|path| Change::new('?', path, None)).collect())
}

/// Each record is `:MODE MODE ID ID STATUS`, a path, and for a rename or copy the new path.
fn parse_raw(listed: &str) -> Option<Vec<Change>> {
    let (mut fields, mut changes) = (listed.split_terminator('\0'), Vec::new());
    while let Some(record) = fields.next() {
        let [_, mode, _, _, status] = record.split(' ').collect::<Vec<_>>()[..] else { return None };
        let (status, first) = (status.chars().next()?, fields.next()?);
        let mut change = match status {
            'R' | 'C' => Change::new(status, fields.next()?, Some(first)),
            _ => Change::new(status, first, None),
        };
        match mode {
            LINK_MODE => change.sensitivity = Some("a symbolic link"),
            SUBMODULE_MODE => change.sensitivity = Some("a submodule"),
            _ => {}
        }
        changes.push(change);
    }
    Some(changes)
}

fn is_asset(path: &str) -> bool {
    let endings = "png jpg jpeg gif webp avif bmp ico icns tif tiff heic pdf mp3 mp4 m4a mov ogg wav webm flac ttf otf woff woff2 eot";
    path.rsplit_once('.').is_some_and(|(_, ending)| endings.split(' ').any(|known| known.eq_ignore_ascii_case(ending)))
}

/// Git goes by one NUL, which a comment could hold so as to hide the code around it.
pub fn is_binary(text: &str) -> bool {
    let is_odd =
        |letter: &char| *letter == char::REPLACEMENT_CHARACTER || letter.is_control() && !letter.is_whitespace();
    text.contains('\0') && text.chars().filter(is_odd).count() * 10 > text.chars().count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_survives_the_list() {
        let (letters, mut random) = (Vec::from_iter(":a \n\t\"語R/".chars()), fastrand::Rng::with_seed(3));
        for _ in 0..1000 {
            let [old, new] = [(); 2]
                .map(|()| String::from_iter((0..random.usize(1..6)).map(|_| letters[random.usize(..letters.len())])));
            let listed = format!(":100644 100644 a b R90\0{old}\0{new}\0:100644 120000 a b T\0{old}\0");
            let read: Vec<_> =
                parse_raw(&listed).unwrap().into_iter().map(|it| (it.old_path, it.path, it.sensitivity)).collect();
            assert_eq!(read, [(Some(old.clone()), new, None), (None, old, Some("a symbolic link"))]);
        }
    }

    #[test]
    fn lines_that_look_like_headers_count() {
        let patch = "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1,2 +1,3 @@\n--- a\n+++ b\n+diff c\n same\n";
        let mut change = Change { content: Content::Text(patch.repeat(2)), ..Change::new('T', "x", None) };
        change.count_lines();
        assert_eq!((change.added, change.removed), (4, 2));
    }
}
