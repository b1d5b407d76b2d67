//! The `files` interface.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use pihost_config::Dirs;
use pihost_workspace::{Patterns, lexical, open_regular, read_regular, real_path, write_in_place};

use super::{Result, State, needs};
use crate::bindings::wit::files::{Bundle, Entry, Host};
use crate::bindings::wit::types::{Error, ErrorKind};
use crate::manifest::FileScopes;
use crate::plugin::{Handle, TaskKind};

const MAX_FILE_BYTES: u64 = 16 << 20;
const WATCH_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Read,
    List,
    Write,
}

/// One granted pattern: a folder or file, and what may follow it.
struct Scope {
    base: PathBuf,
    rest: Option<Patterns>,
    /// `base` with its links left as they are.
    named: PathBuf,
}

pub(super) struct Scopes {
    read: Vec<Scope>,
    write: Vec<Scope>,
}

impl Scope {
    /// `$NAME/...` gives one for each folder that the variable lists. The variable is the user's, but a relative folder
    /// would be the project's to redirect.
    fn all(pattern: &str, dirs: &Dirs, purpose: Use) -> Vec<Self> {
        let Some((name, inside)) = FileScopes::variable_in(pattern) else {
            return vec![Self::new("", pattern, dirs, purpose)];
        };
        let listed = std::env::var(name).unwrap_or_default();
        let folders = listed.split(':').filter(|folder| folder.starts_with('/') || folder.starts_with("~/"));
        folders.map(|folder| Self::new(&format!("{folder}/"), inside, dirs, purpose)).collect()
    }

    /// `folder` goes before the pattern, and has no wildcards whatever its name.
    fn new(folder: &str, pattern: &str, dirs: &Dirs, purpose: Use) -> Self {
        let wildcard = pattern.find(['*', '?', '[', '{']);
        let (base, rest) = pattern
            .split_at(wildcard.map_or(pattern.len(), |at| pattern[..at].rfind('/').map_or(0, |slash| slash + 1)));
        let base = [folder, base].concat();
        let (named, is_users) = (dirs.locate(&base), base.starts_with(['/', '~']));
        let real = real_path(&named);
        // The user's own links are followed. A project's could point anywhere, so only one that shares a file is.
        let is_shared_file =
            purpose == Use::Read && rest.is_empty() && real.file_name() == named.file_name() && !real.is_dir();
        let rest = (!rest.is_empty()).then(|| Patterns::new([rest]).unwrap_or_default());
        Self { base: if is_users || is_shared_file { real } else { named.clone() }, rest, named }
    }

    fn covers(&self, real: &Path) -> bool {
        real.strip_prefix(&self.base).is_ok_and(|inside| match &self.rest {
            Some(rest) => rest.matches(inside) == Some(true),
            None => inside.as_os_str().is_empty(),
        })
    }

    /// Whether anything in this folder could be covered.
    fn reaches_into(&self, folder: &Path) -> bool {
        self.rest.is_some() && folder.starts_with(&self.base)
    }
}

impl State {
    fn scopes(&mut self, purpose: Use) -> &[Scope] {
        let (FileScopes { read, write }, dirs) = (&self.plugin.capabilities().files, &self.agent.workspace.dirs);
        let resolve = |patterns: &[String], purpose| {
            patterns.iter().flat_map(|pattern| Scope::all(pattern, dirs, purpose)).collect()
        };
        let scopes = self
            .file_scopes
            .get_or_insert_with(|| Scopes { read: resolve(read, Use::Read), write: resolve(write, Use::Write) });
        if purpose == Use::Write { &scopes.write } else { &scopes.read }
    }

    /// Why no grant at all reaches `real`.
    fn out_of_bounds(&self, real: &Path, purpose: Use) -> Option<String> {
        let workspace = &self.agent.workspace;
        // `/proc/self/environ` holds every key.
        if workspace.dirs.credentials().iter().any(|secret| real.starts_with(secret)) || real.starts_with("/proc") {
            return Some("No grant reaches credentials.".into());
        }
        if purpose == Use::Write && (workspace.confinement.is_own_control(real) || self.is_guards_file(real)) {
            return Some("No grant can change pihost's own settings, grants or rules.".into());
        }
        let is_in_project = real.starts_with(&workspace.dirs.places.cwd) && !real.starts_with(workspace.dirs.project());
        if purpose == Use::Write
            && is_in_project
            && workspace.confinement.limits.now().iter().any(|limit| limit.is_sealed)
            && let Some(reason) = workspace.confinement.beyond_limit(real)
        {
            return Some(reason);
        }
        workspace.confinement.policies.hider(real).map(|guard| format!("{guard} hides it, so no grant reaches it."))
    }

    fn is_guards_file(&self, real: &Path) -> bool {
        let loaded = self.plugins.snapshot().into_iter().map(|plugin| plugin.package.clone());
        let mut others = loaded.chain(self.plugins.options.library.bundled.iter().cloned());
        others.any(|other| {
            other.name() != self.plugin.name()
                && other.rule_files(&self.agent.workspace.dirs).iter().any(|file| file == real)
        })
    }

    /// `named`, if a read may be judged by it rather than by where its links lead. People link their configuration into
    /// their dot folders, and a trusted project may link to its own files.
    fn through_own_link(&self, named: &Path, purpose: Use) -> Option<PathBuf> {
        let (workspace, places) = (&self.agent.workspace, &self.agent.workspace.dirs.places);
        let is_dotted =
            |base: &Path| named.strip_prefix(base).is_ok_and(|inside| inside.to_string_lossy().starts_with('.'));
        let is_own = match is_dotted(&places.cwd) && places.cwd != places.home {
            true => workspace.is_trusted() && real_path(named).starts_with(&places.cwd),
            false => {
                (is_dotted(&places.home) || named.starts_with(&workspace.dirs.agent))
                    && (places.cwd == places.home || !named.starts_with(&places.cwd))
            }
        };
        let is_plain = named.components().all(|part| part != Component::ParentDir);
        (purpose != Use::Write && is_own && is_plain).then(|| named.into())
    }

    /// The plugin from whose bundle `real` is read, and its path in there.
    fn in_bundle<'a>(&self, real: &'a Path, purpose: Use) -> Option<(String, &'a Path)> {
        let mut bundles = self.plugins.bundles().into_iter().filter(|_| purpose != Use::Write);
        bundles.find_map(|(owner, folder)| Some((owner, real.strip_prefix(real_path(&folder)).ok()?)))
    }

    /// The real path, if the plugin may use it so. Scope comes first, so a refusal reveals nothing about the file.
    fn reach(&mut self, path: &str, purpose: Use) -> Result<PathBuf> {
        let named = self.agent.workspace.dirs.places.absolute(path);
        let (real, judged) = (real_path(&named), self.through_own_link(&named, purpose));
        let (owner, inside) = self.in_bundle(&real, purpose).unzip();
        // A bundle's agents are judged as if they were among the user's own.
        let as_users = inside.filter(|inside| inside.starts_with("agents"));
        let judged = as_users.map(|inside| self.agent.workspace.dirs.agent.join(inside)).or(judged);
        let (verb, key) = match purpose {
            Use::Read => ("read", "read"),
            Use::List => ("list", "read"),
            Use::Write => ("write", "write"),
        };
        let is_granted = self.scopes(purpose).iter().any(|scope| {
            let as_named =
                judged.as_ref().and_then(|named| Some(scope.base.join(named.strip_prefix(&scope.named).ok()?)));
            as_named
                .iter()
                .chain([&real])
                .any(|path| scope.covers(path) || purpose == Use::List && scope.reaches_into(path))
        });
        let is_granted = is_granted || owner.is_some_and(|owner| owner == self.plugin.name());
        let grant = || needs(&format!("files: {{{key}: [{:?}]}}", self.agent.workspace.dirs.places.short(&real)));
        let is_absent = || purpose != Use::Write && real.symlink_metadata().is_err();
        let refusal = if is_granted && is_absent() {
            None
        } else {
            self.out_of_bounds(&real, purpose).or_else(|| (!is_granted).then(grant))
        };
        match refusal {
            Some(remedy) => Err(self.deny(&format!("{verb} {path}"), &remedy)),
            None => Ok(real),
        }
    }

    fn use_file<T>(
        &mut self,
        path: &str,
        purpose: Use,
        verb: &str,
        work: impl FnOnce(&Path) -> io::Result<T>,
    ) -> Result<(PathBuf, T)> {
        let real = self.reach(path, purpose)?;
        let value = work(&real).map_err(|error| {
            let is_missing = matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory);
            Error {
                kind: if is_missing { ErrorKind::NotFound } else { ErrorKind::Failed },
                message: format!("cannot {verb} {path}: {error}"),
            }
        })?;
        self.plugin.log.lock().add("file", &format!("{verb} {}", real.display()));
        Ok((real, value))
    }

    pub(super) fn read_file(&mut self, path: &str) -> Result<(PathBuf, Vec<u8>)> {
        self.use_file(path, Use::Read, "read", |real| read_regular(real, MAX_FILE_BYTES))
    }
}

impl Host for State {
    fn read(&mut self, path: String) -> Result<Vec<u8>> {
        self.read_with_rules(&path)
    }

    fn write(&mut self, path: String, bytes: Vec<u8>) -> Result<()> {
        self.use_file(&path, Use::Write, "write", |real| write_in_place(real, &bytes)).map(drop)
    }

    fn append(&mut self, path: String, bytes: Vec<u8>) -> Result<()> {
        let append = |real: &Path| match open_regular(real) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => write_in_place(real, &bytes),
            checked => checked.and_then(|_| File::options().append(true).open(real)?.write_all(&bytes)),
        };
        self.use_file(&path, Use::Write, "append to", append).map(drop)
    }

    fn entries(&mut self, path: String) -> Result<Vec<Entry>> {
        let list = |real: &Path| fs::read_dir(real)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>();
        let (folder, mut paths) = self.use_file(&path, Use::List, "list", list)?;
        paths.sort();
        let is_own = self.in_bundle(&folder, Use::List).is_some_and(|(owner, _)| owner == self.plugin.name());
        let scopes = self.scopes(Use::List);
        // A folder that no scope reaches into was granted by the link that leads to it.
        let sees_all = is_own
            || scopes.iter().any(|scope| scope.covers(&folder))
            || !scopes.iter().any(|scope| scope.reaches_into(&folder));
        let entry = |path: PathBuf| {
            let is_directory = path.is_dir();
            let is_shown =
                sees_all || scopes.iter().any(|scope| scope.covers(&path) || is_directory && scope.reaches_into(&path));
            is_shown
                .then(|| Entry { name: path.file_name().unwrap_or_default().to_string_lossy().into(), is_directory })
        };
        Ok(paths.into_iter().filter_map(entry).collect())
    }

    fn is_hidden(&mut self, path: String) -> bool {
        let workspace = &self.agent.workspace;
        let named = lexical(&workspace.dirs.places.absolute(&path));
        [real_path(&named), named].iter().any(|path| workspace.confinement.policies.hider(path).is_some())
    }

    fn bundles(&mut self) -> Vec<Bundle> {
        let bundle = |(plugin, folder): (String, PathBuf)| Bundle { plugin, folder: folder.to_string_lossy().into() };
        self.plugins.bundles().into_iter().map(bundle).collect()
    }

    /// Polling treats a save by renaming, and a file that is not there yet, like any other change.
    fn watch(&mut self, path: String) -> Result<Handle> {
        let purpose = if self.agent.workspace.dirs.places.absolute(&path).is_dir() { Use::List } else { Use::Read };
        let (real, ()) = self.use_file(&path, purpose, "watch", |_| Ok(()))?;
        let stamp =
            move || real.symlink_metadata().ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()));
        let mut last = stamp();
        Ok(self.plugin.spawn(TaskKind::Background, |outbox| async move {
            loop {
                tokio::time::sleep(WATCH_INTERVAL).await;
                let now = stamp();
                if std::mem::replace(&mut last, now) != now {
                    outbox.send(()).await;
                }
            }
        }))
    }
}
