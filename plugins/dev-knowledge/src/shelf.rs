//! The folders of the wiki and the logbook, and the Markdown files in them.

use std::collections::{BTreeSet, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;

use pihost_sdk::time::{self, Duration};
use pihost_sdk::{Error, ErrorKind, Result, bail, files, runtime};

const PROJECT_HOME: &str = ".pi/knowledge";
const ENDINGS: [&str; 3] = [".md", ".markdown", ".mdx"];
const MAX_DEPTH: usize = 12;
const MAX_ENTRIES: usize = 100_000;
const MAX_NOTE_BYTES: usize = 2 << 20;
/// The host stops a plugin that keeps it waiting, and only between calls can the user abort.
const BREATH_MILLISECONDS: u64 = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Shelf {
    Wiki,
    Logbook,
}

/// Whether a folder is missed if it is not there.
#[derive(Clone, Copy, PartialEq)]
pub enum Presence {
    Optional,
    /// The user named it outright.
    Expected,
}

/// Where a walk went, and what it could not cover.
#[derive(Default)]
pub struct Walk {
    pub folders: Vec<String>,
    pub skipped: Vec<String>,
    /// The name and cause of each of `skipped`, since links may lead to it again.
    causes: BTreeSet<(String, String)>,
    entries: usize,
    last_breath: u64,
}

impl Shelf {
    pub const ALL: [Self; 2] = [Self::Wiki, Self::Logbook];

    pub fn name(self) -> &'static str {
        if self == Self::Wiki { "wiki" } else { "logbook" }
    }

    pub fn variable(self) -> String {
        format!("DEV_KNOWLEDGE_{}", self.name().to_uppercase())
    }

    /// The user's own.
    pub fn folders(self) -> Result<Vec<(String, Presence)>> {
        let usual = logbook::homes()?.into_iter().map(|home| (format!("{home}/{}", self.name()), Presence::Optional));
        let named = logbook::listed_folders(&self.variable())?.into_iter().map(|folder| (folder, Presence::Expected));
        Ok(usual.chain(named).collect())
    }

    /// Gives `visit` the path and text of each note.
    pub async fn walk(self, mut visit: impl FnMut(&str, &str) -> Result) -> Result<Walk> {
        let (about, mut folders, mut walk) = (runtime::about(), self.folders()?, Walk::default());
        let projects = format!("{PROJECT_HOME}/{}", self.name());
        if about.project_trusted {
            folders.push((projects, Presence::Optional));
        } else if about.cwd != about.home && files::entries(&projects).is_ok() {
            walk.skip(&projects, "this project is not trusted");
        }
        // Folders may overlap or be linked, so a note is known by its name and text.
        let mut seen = BTreeSet::new();
        for (folder, presence) in folders {
            for path in walk.notes_in(&folder, presence).await? {
                let digest =
                    |text: &str| BuildHasherDefault::<DefaultHasher>::new().hash_one((path.rsplit('/').next(), text));
                match files::read_text(&path) {
                    Ok(text) if text.len() > MAX_NOTE_BYTES => walk.skip(&path, "it is over 2 MiB"),
                    Ok(text) if seen.insert(digest(&text)) => visit(&path, &text)?,
                    Ok(_) => {}
                    Err(error) => walk.skip(&path, &cause(&path, &error)),
                }
                walk.breathe().await;
            }
            walk.folders.push(folder);
        }
        Ok(walk)
    }
}

impl Walk {
    async fn notes_in(&mut self, top: &str, presence: Presence) -> Result<Vec<String>> {
        let (mut notes, mut queue) = (Vec::new(), VecDeque::from([(top.to_owned(), Vec::<Rc<_>>::new())]));
        while let Some((folder, mut above)) = queue.pop_front() {
            let entries = match files::entries(&folder) {
                Ok(entries) => Rc::new(entries),
                Err(error) => {
                    if presence == Presence::Expected || error.kind != ErrorKind::NotFound {
                        self.skip(&folder, &cause(&folder, &error));
                    }
                    continue;
                }
            };
            // A link back to a folder above lists what that one did, again and again. Once may be chance.
            if above.iter().filter(|listed| **listed == entries).count() > 1 {
                continue;
            }
            self.entries += entries.len();
            if self.entries > MAX_ENTRIES {
                bail!("{top} takes the search past {MAX_ENTRIES} files and folders. Name a smaller folder");
            }
            above.push(entries.clone());
            for entry in entries.iter().filter(|entry| !entry.name.starts_with('.') && entry.name != "node_modules") {
                let (path, name) = (format!("{folder}/{}", entry.name), entry.name.to_lowercase());
                match entry.is_directory {
                    true if above.len() > MAX_DEPTH => {
                        self.skip(&path, &format!("it is over {MAX_DEPTH} folders deep"))
                    }
                    true => queue.push_back((path, above.clone())),
                    false => notes.extend(ENDINGS.iter().any(|ending| name.ends_with(ending)).then_some(path)),
                }
            }
            self.breathe().await;
        }
        Ok(notes)
    }

    fn skip(&mut self, path: &str, why: &str) {
        if self.causes.insert((path.rsplit('/').next().unwrap_or(path).into(), why.into())) {
            self.skipped.push(format!("{path}: {why}"));
        }
    }

    async fn breathe(&mut self) {
        if time::now().abs_diff(self.last_breath) > BREATH_MILLISECONDS {
            time::sleep(Duration::ZERO).await;
            self.last_breath = time::now();
        }
    }
}

fn cause(path: &str, error: &Error) -> String {
    match error.kind {
        ErrorKind::Denied => "a guard hides it, or it is a link that leads out".into(),
        ErrorKind::NotFound => "it is not there".into(),
        _ => error.message.replace(path, "it"),
    }
}
