//! Running git. Its arguments go through no shell.

use pihost_sdk::programs::{Output, Program};
use pihost_sdk::{Context, Result, bail};

/// Git in this folder.
#[derive(Clone)]
pub struct Git(pub String);

/// A file that differs from the last commit, from the top of its worktree.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub path: String,
    pub is_untracked: bool,
}

/// A pathspec that matches this name and no other.
pub fn literal(path: &str) -> String {
    format!(":(literal){path}")
}

impl Git {
    pub fn project() -> Self {
        Self(".".into())
    }

    pub async fn output(&self, arguments: &[impl AsRef<str>], input: &str) -> Result<Output> {
        let program = Program::new("git").args(["-C", &self.0]).args(arguments.iter().map(AsRef::as_ref));
        program.input(input).output().await.context("git is needed, and cannot be run")
    }

    /// What it prints, less the last newline. Its failure is an error.
    pub async fn run(&self, arguments: &[impl AsRef<str>]) -> Result<String> {
        let Output { code, stdout, stderr } = self.output(arguments, "").await?;
        if code != 0 {
            let verb = arguments.iter().map(AsRef::as_ref).find(|word| !word.starts_with('-')).unwrap_or_default();
            bail!("git {verb} failed: {}", stderr.trim());
        }
        Ok(stdout.strip_suffix('\n').unwrap_or(&stdout).into())
    }

    /// For a question to which failure means no.
    pub async fn ask(&self, arguments: &[&str]) -> Result<Option<String>> {
        let output = self.output(arguments, "").await?;
        Ok((output.code == 0).then(|| output.stdout.trim_end_matches('\n').into()))
    }

    pub async fn commit_of(&self, revision: &str) -> Result<Option<String>> {
        self.ask(&["rev-parse", "--quiet", "--verify", &format!("{revision}^{{commit}}")]).await
    }

    /// `None` if its HEAD is detached.
    pub async fn branch(&self) -> Result<Option<String>> {
        let reference = self.ask(&["symbolic-ref", "--quiet", "HEAD"]).await?;
        Ok(reference.and_then(|reference| reference.strip_prefix("refs/heads/").map(Into::into)))
    }

    /// Whether the folder is the top of a worktree. In one that is not, git would answer for the repository around it.
    pub async fn is_worktree(&self) -> Result<bool> {
        Ok(self.ask(&["rev-parse", "--show-prefix"]).await?.is_some_and(|prefix| prefix.is_empty()))
    }

    /// Those at or beneath `paths`, or all of them.
    pub async fn changes(&self, paths: &[String]) -> Result<Vec<Change>> {
        // Without the first option, this could take the lock that another member's commit needs.
        let status =
            "--no-optional-locks status --porcelain -z --no-renames --untracked-files=all --ignore-submodules=none --";
        let arguments: Vec<_> =
            status.split(' ').map(Into::into).chain(paths.iter().map(|path| literal(path))).collect();
        let change = |entry: &str| Some(Change { path: entry.get(3..)?.into(), is_untracked: entry.starts_with("??") });
        Ok(self.run(&arguments).await?.split('\0').filter_map(change).collect())
    }

    /// `HASH SUBJECT` for each of the latest commits in `range`, oldest first.
    pub async fn log(&self, range: &str, most: usize) -> Result<Vec<String>> {
        let listed = self
            .run(&["log", "--no-show-signature", "--reverse", "--format=%h %s", &format!("-{most}"), range, "--"])
            .await?;
        Ok(listed.lines().map(Into::into).collect())
    }

    /// Where `git push` would send a branch made from `base`.
    pub async fn remote(&self, base: Option<&str>) -> Result<Option<String>> {
        let listed = self.run(&["remote"]).await?;
        let remotes: Vec<_> = listed.lines().collect();
        let of_base = |key: &str| base.map(|base| format!("branch.{base}.{key}"));
        for key in [of_base("pushRemote"), Some("remote.pushDefault".into()), of_base("remote")].into_iter().flatten() {
            if let Some(name) =
                self.ask(&["config", "--get", &key]).await?.filter(|name| remotes.contains(&name.as_str()))
            {
                return Ok(Some(name));
            }
        }
        Ok(remotes.iter().find(|name| **name == "origin").or(remotes.first()).map(|name| (*name).into()))
    }
}
