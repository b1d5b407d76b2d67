//! What is under review: two fixed points of a repository.

use pihost_sdk::{Context, ErrorKind, Result, bail, files, session};
use serde::{Deserialize, Serialize};

use crate::options::Options;
use crate::program::output;
use crate::pull::Pull;

const WORKING_TREE: &str = "working-tree";
const USUAL_BASES: [&str; 5] = ["origin/HEAD", "origin/main", "origin/master", "main", "master"];

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Scope {
    /// Such as `origin/main...HEAD`.
    pub label: String,
    pub topic: String,
    /// The commit where the two histories part.
    pub base: String,
    /// A commit. `None` is the working tree.
    pub head: Option<String>,
    pub pull: Option<Pull>,
    /// The top of the repository.
    #[serde(skip)]
    pub root: String,
}

impl Scope {
    pub async fn resolve(options: &Options) -> Result<Self> {
        let root = output(&["git", "rev-parse", "--show-toplevel"]).await.context("a review needs a git repository")?;
        let scope = match options.pull {
            Some(number) => Self::of_pull(number).await?,
            None => Self::of_revisions(options).await?,
        };
        let topic = naming::slug(options.topic.as_ref().unwrap_or(&scope.topic), 50);
        Ok(Self { topic: if topic.is_empty() { "review".into() } else { topic }, root, ..scope })
    }

    async fn of_pull(number: u32) -> Result<Self> {
        let pull = Pull::view(number).await?;
        let base = merge_base(&pull.fetch().await?, &pull.head_ref_oid).await?;
        let (label, topic) = (format!("pull request {number}"), format!("pr-{number}"));
        Ok(Self { label, topic, base, head: Some(pull.head_ref_oid.clone()), pull: Some(pull), ..Self::default() })
    }

    async fn of_revisions(options: &Options) -> Result<Self> {
        let head_name = options.head.as_deref().unwrap_or("HEAD");
        let is_uncommitted = head_name == WORKING_TREE;
        let head = commit(if is_uncommitted { "HEAD" } else { head_name }).await?;
        let base_name = match &options.base {
            Some(name) => name.clone(),
            None => usual_base().await?,
        };
        let branch = session::git_branch().filter(|_| is_uncommitted || head_name == "HEAD");
        Ok(Self {
            label: format!("{base_name}...{head_name}"),
            topic: branch.unwrap_or(head_name.into()),
            base: merge_base(&commit(&base_name).await?, &head).await?,
            head: (!is_uncommitted).then_some(head),
            ..Self::default()
        })
    }

    /// Whether a guard keeps that file from models, at any revision. Git would hand it over regardless.
    pub fn hides(&self, path: &str) -> bool {
        let path = self.locate(path);
        files::is_hidden(&path) || files::read(&path).is_err_and(|error| error.kind == ErrorKind::Denied)
    }

    pub fn locate(&self, path: &str) -> String {
        format!("{}/{path}", self.root)
    }

    /// Such as `origin/main...HEAD (1a2b3c4d..5e6f7a8b)`.
    pub fn describe(&self) -> String {
        let short = |commit: &String| commit.chars().take(8).collect::<String>();
        format!("{} ({}..{})", self.label, short(&self.base), self.head.as_ref().map_or("uncommitted".into(), short))
    }
}

async fn commit(name: &str) -> Result<String> {
    let found =
        output(&["git", "rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")]).await;
    let is_commit = |id: &String| id.bytes().all(|byte| byte.is_ascii_hexdigit());
    found.ok().filter(is_commit).context(format_args!("this repository has no commit {name:?}"))
}

async fn usual_base() -> Result<String> {
    for name in USUAL_BASES {
        if commit(name).await.is_ok() {
            return output(&["git", "rev-parse", "--abbrev-ref", name]).await;
        }
    }
    bail!("give a base with --base, since this repository has none of {}", USUAL_BASES.join(", "))
}

async fn merge_base(base: &str, head: &str) -> Result<String> {
    let found = output(&["git", "merge-base", base, head]).await.ok();
    found.context("the base and the head share no history. In a shallow clone, run `git fetch --unshallow`")
}
