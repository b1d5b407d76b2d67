//! A pull request on GitHub: looking it up, fetching it, and posting a review.

use delegation::text::abridge;
use pihost_sdk::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use crate::judgement::{Judgement, Verdict};
use crate::program::{output, run};

const FIELDS: &str = "number,title,body,url,state,baseRefName,headRefName,headRefOid";
/// GitHub takes 65,536.
const MAX_BODY_CHARS: usize = 60_000;

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pull {
    pub number: u32,
    pub title: String,
    pub body: String,
    pub url: String,
    pub state: String,
    pub base_ref_name: String,
    pub head_ref_name: String,
    pub head_ref_oid: String,
}

impl Pull {
    pub async fn view(number: u32) -> Result<Self> {
        let said = output(&["gh", "pr", "view", &number.to_string(), "--json", FIELDS]).await?;
        serde_json::from_str(&said).context("cannot read what gh said of the pull request")
    }

    /// Fetches its head and its base branch as they are now, and gives the latter's commit. No ref is written.
    pub async fn fetch(&self) -> Result<String> {
        let remotes = output(&["git", "remote", "--verbose"]).await?;
        let remote = remote_of(&self.url, &remotes)
            .context(format_args!("no remote is the repository of {}. Add it with `git remote add`", self.url))?;
        let (head, base) = (format!("refs/pull/{}/head", self.number), format!("refs/heads/{}", self.base_ref_name));
        let listed = output(&["git", "ls-remote", "--", remote, &head, &base]).await?;
        let commit = |name: &str| {
            let found = listed.lines().filter_map(|line| line.split_once('\t')).find(|(_, listed)| *listed == name);
            found.map(|(commit, _)| commit).context(format_args!("the remote {remote} has no {name}"))
        };
        if commit(&head)? != self.head_ref_oid {
            bail!("pull request {} is being pushed to. Try again in a moment", self.number);
        }
        let base_commit = commit(&base)?;
        let quietly = ["git", "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"];
        output(&[&quietly[..], &["--no-prune", "--refmap=", "--", remote, &head, &base]].concat()).await?;
        Ok(base_commit.into())
    }

    /// Says what was posted. An error says why nothing was.
    pub async fn post(&self, judgement: &Judgement, report: &str) -> Result<&'static str> {
        if !judgement.gaps.is_empty() {
            bail!("the review is incomplete");
        }
        // GitHub attaches a review to the newest commit, whichever was read.
        let now = Self::view(self.number).await?;
        if (&now.url, &now.head_ref_oid, &now.base_ref_name) != (&self.url, &self.head_ref_oid, &self.base_ref_name) {
            bail!("the pull request has changed since the review began");
        }
        if now.state != "OPEN" {
            bail!("the pull request is {}", now.state.to_lowercase());
        }
        let (flag, posted) = match judgement.verdict {
            Verdict::Fail => ("--request-changes", "a request for changes"),
            Verdict::Pass | Verdict::PassWithNits => ("--approve", "an approval"),
        };
        let body = abridge(report, MAX_BODY_CHARS);
        match self.submit(flag, &body).await {
            Err(error) if error.message.contains("your own pull request") => {
                self.submit("--comment", &body).await.map(|()| "a comment, since it is your own pull request")
            }
            other => other.map(|()| posted),
        }
    }

    async fn submit(&self, flag: &str, body: &str) -> Result {
        let ran = run(&["gh", "pr", "review", &self.url, flag, "--body-file", "-"], body, usize::MAX).await?;
        if ran.code != Some(0) {
            bail!("gh failed: {}", ran.stderr.trim());
        }
        Ok(())
    }
}

/// Goes by owner and name, since an SSH alias may stand for the host. In a fork's clone it is not `origin`.
fn remote_of<'a>(pull_url: &str, remotes: &'a str) -> Option<&'a str> {
    let last_two = |url: &str| {
        let url = url.trim_end_matches('/').trim_end_matches(".git").to_lowercase();
        url.rsplit(['/', ':']).take(2).map(String::from).collect::<Vec<_>>()
    };
    let wanted = last_two(pull_url.rsplit_once("/pull/")?.0);
    let fetched = remotes.lines().filter_map(|line| line.rsplit_once(" (fetch)")?.0.split_once('\t'));
    fetched.filter(|(_, url)| last_two(url) == wanted).map(|(name, _)| name).next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_remote_is_found_however_it_is_spelled() {
        let pull = "https://github.com/Acme/shop/pull/7";
        for url in ["git@work:acme/shop.git", "https://github.com/acme/Shop/", "ssh://git@github.com:22/acme/shop.git"]
        {
            let remotes = format!("origin\tgit@github.com:not-acme/shop.git (fetch)\nup\t{url} (fetch) [blob:none]\n");
            assert_eq!(remote_of(pull, &remotes), Some("up"));
        }
        assert_eq!(remote_of(pull, "origin\thttps://github.com/acme/shop (push)\n"), None);
    }
}
