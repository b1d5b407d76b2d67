//! Which untracked paths git ignores. Each file of rules is read when it is first needed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ignore::gitignore::{self, Gitignore, GitignoreBuilder};
use parking_lot::Mutex;
use pihost_workspace::git::Repository;

pub(crate) const RULES_FILE: &str = ".gitignore";

pub(crate) struct Ignores<'a> {
    repository: &'a Repository,
    by_folder: Mutex<HashMap<PathBuf, Arc<Gitignore>>>,
    /// The user's own, and those of `info/exclude`.
    general: OnceLock<Gitignore>,
}

impl<'a> Ignores<'a> {
    pub fn new(repository: &'a Repository) -> Self {
        Self { repository, by_folder: Mutex::default(), general: OnceLock::new() }
    }

    /// Whether a rule ignores this very path. The nearest file with an opinion decides.
    pub fn names(&self, path: &Path, is_folder: bool) -> bool {
        let Repository { root, common_dir, .. } = self.repository;
        let opinion = |rules: &Gitignore| {
            Some(rules.matched(path, is_folder)).filter(|found| !found.is_none()).map(|found| found.is_ignore())
        };
        let general =
            || compile(root, gitignore::gitconfig_excludes_path().into_iter().chain([common_dir.join("info/exclude")]));
        let mut above = path.ancestors().skip(1).take_while(|folder| folder.starts_with(root));
        let nearest = above.find_map(|folder| opinion(&self.rules_in(folder)));
        nearest.or_else(|| opinion(self.general.get_or_init(general))) == Some(true)
    }

    /// Whether it is ignored, or lies in a folder that is.
    pub fn covers_folder(&self, folder: &Path) -> bool {
        folder.ancestors().take_while(|folder| *folder != self.repository.root).any(|folder| self.names(folder, true))
    }

    fn rules_in(&self, folder: &Path) -> Arc<Gitignore> {
        let read = || compile(folder, [folder.join(RULES_FILE)].into_iter()).into();
        self.by_folder.lock().entry(folder.into()).or_insert_with(read).clone()
    }
}

/// As in git, a missing file or a faulty line ignores nothing.
fn compile(folder: &Path, files: impl Iterator<Item = PathBuf>) -> Gitignore {
    let mut builder = GitignoreBuilder::new(folder);
    files.filter(|file| file.is_file()).for_each(|file| _ = builder.add(file));
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
