//! Where guards let the file tools and commands write. `wit/agent.wit` describes a limit for plugins.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

use crate::effects::{Access, Action};
use crate::git::{Index, Repository};
use crate::paths::{Places, lexical, real_path};
use crate::policy::{Patterns, WILDCARDS, literal_pattern};

/// Whatever is written to one of these, anywhere in a git folder, makes git run something later.
const STEERS_GIT: [&str; 3] = ["config", "config.worktree", "commondir"];

/// Each may write all that the one before it may.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, PartialOrd, Serialize)]
pub enum Writer {
    #[default]
    FileTool,
    Command,
    /// One that a plugin runs.
    Program,
}

/// A limit as a guard words it.
#[derive(Default)]
pub struct LimitRequest {
    pub reason: String,
    pub roots: Vec<String>,
    pub by_products: Vec<String>,
    pub except: Vec<String>,
    /// The first writer that may change the git folder.
    pub git_from: Option<Writer>,
    pub is_sealed: bool,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct WriteLimit {
    pub reason: String,
    pub is_sealed: bool,
    roots: Patterns,
    by_products: Patterns,
    except: Patterns,
    spared: Patterns,
    /// The fixed start of each root. The folders that lead there may be created.
    bases: Vec<PathBuf>,
    git_from: Option<Writer>,
    repository: Option<Repository>,
    /// What commands may write freely, unless it is sealed.
    pub(crate) temporary: PathBuf,
    /// The user's own folders within `temporary`, which are not free.
    pub(crate) kept: Vec<PathBuf>,
}

impl WriteLimit {
    pub fn new(request: LimitRequest, places: &Places) -> Result<Self, globset::Error> {
        let LimitRequest { reason, roots, by_products, except, git_from, is_sealed } = request;
        let anchored = |written: &[String]| written.iter().map(|one| anchor(one, places)).collect::<Vec<_>>();
        let compile = |anchored: &[(PathBuf, String)]| Patterns::new(anchored.iter().map(|(_, pattern)| pattern));
        let spared: Vec<_> = except.iter().filter_map(|pattern| pattern.strip_prefix('!').map(Into::into)).collect();
        let except: Vec<_> = except.into_iter().filter(|pattern| !pattern.starts_with('!')).collect();
        let (roots, by_products) = (anchored(&roots), anchored(&by_products));

        let (repository, temporary) = (Repository::of(&places.cwd), real_path(&places.cwd.join(std::env::temp_dir())));
        let mut kept = vec![places.cwd.clone(), places.home.clone()];
        if let Some(repository) = &repository {
            kept.extend([repository.root.clone(), repository.common_dir.clone()]);
            kept.extend(repository.main_checkout().map(Into::into));
        }
        kept.retain(|folder| folder.starts_with(&temporary));
        Ok(Self {
            reason,
            is_sealed,
            roots: compile(&roots)?,
            by_products: compile(&by_products)?,
            except: compile(&anchored(&except))?,
            spared: compile(&anchored(&spared))?,
            bases: roots.into_iter().chain(by_products).map(|(base, _)| base).collect(),
            git_from,
            repository,
            temporary,
            kept,
        })
    }

    /// A judge of one call's writes.
    pub fn for_writer(&self, writer: Writer) -> Allowance<'_> {
        Allowance { limit: self, writer, index: OnceLock::new() }
    }
}

/// The fixed start of a pattern, and the whole of it made absolute. It has no `/**` at its end, since a folder's
/// pattern covers what is in it anyway.
fn anchor(written: &str, places: &Places) -> (PathBuf, String) {
    let written = if written == "**" { "." } else { written.strip_suffix("/**").unwrap_or(written) };
    let written = if written.len() > 1 { written.trim_end_matches('/') } else { written };
    let wildcard = written.find(WILDCARDS);
    let (base, rest) =
        written.split_at(wildcard.map_or(written.len(), |at| written[..at].rfind('/').map_or(0, |slash| slash + 1)));
    // The user's own links are followed. A project's could point anywhere.
    let named = places.absolute(base);
    let base = if written.starts_with(['/', '~']) { real_path(&named) } else { lexical(&named) };
    let literal = literal_pattern(&base.to_string_lossy());
    let pattern = if rest.is_empty() { literal } else { format!("{}/{rest}", literal.trim_end_matches('/')) };
    (base, pattern)
}

pub struct Allowance<'a> {
    limit: &'a WriteLimit,
    writer: Writer,
    /// Read when a by-product is first written. `None` if it cannot be.
    index: OnceLock<Option<Index>>,
}

impl Allowance<'_> {
    /// Whether this real path may be created, changed or removed.
    pub fn covers(&self, real: &Path) -> bool {
        let (limit, is_command) = (self.limit, self.writer >= Writer::Command);
        if let Some(inside) = self.within_git_folder(real) {
            return limit.git_from.is_some_and(|first| self.writer >= first) && !steers_git(inside);
        }
        if is_command && !limit.is_sealed && self.is_temporary(real) {
            return true;
        }
        // Packages bring certificates and sample secrets with them, so exceptions do not reach into by-products.
        self.is_in_roots(real) || is_command && self.by_product(real).is_some_and(|top| !limit.except.may_cover(top))
    }

    /// As [`Self::covers`], for a new folder.
    pub fn covers_folder(&self, real: &Path) -> bool {
        self.covers(real) || self.leads_to_root(real)
    }

    /// Whether a call that the shell analysis describes stays within the limit, as far as `access` goes.
    pub fn permits(&self, access: &Access) -> bool {
        let (path, is_command) = (&*access.path, self.writer >= Writer::Command);
        // The analysis does not know that a sealed command has a `TMPDIR` of its own.
        if !access.changes_a_file() || is_command && self.is_temporary(path) {
            return true;
        }
        let is_write = access.action == Action::Write;
        // `mkdir -p` changes no folder that is there, and a new path may be a folder on the way to a root.
        if is_write && (access.is_directory && !access.recursive || !access.exists && self.leads_to_root(path)) {
            return true;
        }
        // By-products are for programs to fill. A script may only start one, or clear it away.
        let fills_by_product = || !self.is_in_roots(path) && self.by_product(path).is_some_and(|top| top != path);
        self.covers(path) && !(is_write && fills_by_product())
    }

    fn is_in_roots(&self, real: &Path) -> bool {
        let WriteLimit { roots, except, spared, .. } = self.limit;
        roots.cover(real) && (!except.may_cover(real) || spared.cover(real))
    }

    fn leads_to_root(&self, real: &Path) -> bool {
        self.limit.bases.iter().any(|base| base.starts_with(real))
    }

    fn is_temporary(&self, real: &Path) -> bool {
        let WriteLimit { temporary, kept, .. } = self.limit;
        let is_kept = kept.iter().any(|folder| real.starts_with(folder) || folder.starts_with(real));
        real.starts_with(temporary) && !is_kept || real.starts_with("/dev/shm")
    }

    fn within_git_folder<'p>(&self, real: &'p Path) -> Option<&'p Path> {
        let Repository { root, git_dir, common_dir } = self.limit.repository.as_ref()?;
        [common_dir, git_dir, &root.join(".git")].into_iter().find_map(|folder| real.strip_prefix(folder).ok())
    }

    /// The highest folder or file that makes `real` a by-product: one that a pattern matches, and git has no part in.
    fn by_product<'p>(&self, real: &'p Path) -> Option<&'p Path> {
        let is_untracked = |top: &&Path| {
            let Some(repository) = &self.limit.repository else { return true };
            let index = || self.index.get_or_init(|| Index::read(repository).ok()).as_ref();
            match top.strip_prefix(&repository.root) {
                Ok(inside) => index().is_some_and(|index| !index.holds(inside)),
                Err(_) => !repository.root.starts_with(top),
            }
        };
        real.ancestors().filter(|path| self.limit.by_products.matches(path) == Some(true)).filter(is_untracked).last()
    }
}

/// `inside` starts at a git folder. Branches may have any name.
fn steers_git(inside: &Path) -> bool {
    let has = |name: &str| inside.iter().any(|part| part == name);
    inside.as_os_str().is_empty()
        || !inside.starts_with("refs")
            && !inside.starts_with("logs")
            && (has("hooks") || STEERS_GIT.iter().any(|name| inside.ends_with(name)))
}

/// Every guard's limit, by the guard's name. A write must be within them all.
#[derive(Default)]
pub struct Limits(RwLock<BTreeMap<String, Arc<WriteLimit>>>);

impl Limits {
    /// `None` lifts that guard's.
    pub fn set(&self, owner: &str, limit: Option<WriteLimit>) {
        let mut all = self.0.write();
        all.remove(owner);
        all.extend(limit.map(|limit| (owner.into(), limit.into())));
    }

    pub fn any(&self) -> bool {
        !self.0.read().is_empty()
    }

    pub fn now(&self) -> Vec<Arc<WriteLimit>> {
        self.0.read().values().cloned().collect()
    }

    /// Why there are limits, for the model.
    pub fn reasons(&self) -> String {
        self.now().iter().map(|limit| limit.reason.as_str()).collect::<Vec<_>>().join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(roots: &[&str], except: &[&str]) -> WriteLimit {
        let owned = |patterns: &[&str]| patterns.iter().map(|pattern| (*pattern).into()).collect();
        let request = LimitRequest { roots: owned(roots), except: owned(except), ..LimitRequest::default() };
        WriteLimit::new(request, &Places { cwd: "/absent/[a]{b}*".into(), home: "/absent/home".into() }).unwrap()
    }

    #[test]
    fn patterns_start_at_the_project_whatever_its_name_and_cover_what_is_beneath() {
        let limit = limit(&["docs/a/**", "./NOTES.md", "**/*.txt", "~/out/"], &["**/.env*", "!**/.env.example"]);
        let allowance = limit.for_writer(Writer::FileTool);
        for (path, is_covered) in [
            ("docs/a/b/c", true),
            ("docs/ab", false),
            ("docs", false),
            ("NOTES.md", true),
            ("src/NOTES.md", false),
            ("a.txt", true),
            ("src/deep/a.txt", true),
            ("/absent/other/a.txt", false),
            ("/absent/home/out/a", true),
            ("docs/a/.env", false),
            ("docs/a/.env.example", true),
        ] {
            assert_eq!(allowance.covers(&Path::new("/absent/[a]{b}*").join(path)), is_covered, "{path}");
        }
        assert!(allowance.covers_folder(Path::new("/absent/[a]{b}*/docs")));
        assert!(!allowance.covers_folder(Path::new("/absent/[a]{b}*/src")));
    }
}
