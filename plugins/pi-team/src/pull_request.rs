//! The words of a run's pull request.

use delegation::text::{abridge, first_line, one_line};
use pihost_sdk::Result;

use crate::assignment::gives_verdict;
use crate::lead::Finalize;
use crate::packet::{Packet, State, Tests, Verdict, word};
use crate::picture::{Member, Picture, Standing};
use crate::run::Run;
use crate::words::command_line;

const TITLE_CHARS: usize = 100;
/// These keep the body under GitHub's limit of 65,536 characters.
const SUMMARY_CHARS: usize = 8000;
const ALL_PACKETS_CHARS: usize = 20_000;
const LISTED_COMMITS: usize = 50;

pub struct PullRequest {
    title: String,
    pub body: String,
    head: String,
    base: Option<String>,
    /// With any, it is a draft.
    concerns: Vec<String>,
}

/// In a code block nothing is a link, a mention or a tag. The fence is longer than any in the text.
fn verbatim(text: &str) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!(
        "{fence}text\n{}\n{fence}",
        text.replace(|letter: char| letter.is_control() && !"\n\t".contains(letter), "")
    )
}

fn title(text: &str) -> String {
    let line = one_line(text);
    if line.chars().count() <= TITLE_CHARS { line } else { line.chars().take(TITLE_CHARS - 1).chain(['…']).collect() }
}

/// `None` for a remote that is a folder.
fn owner_in(url: &str) -> Option<&str> {
    url.trim()
        .trim_end_matches('/')
        .rsplit(['/', ':'])
        .nth(1)
        .filter(|_| url.contains(':') && !url.starts_with("file:"))
}

/// What should keep somebody from merging on the team's word alone.
fn concerns(reports: &[(&Member, Vec<Packet>)], tip: &str) -> Vec<String> {
    let mut concerns = Vec::new();
    let tested = reports.iter().flat_map(|(member, packets)| packets.iter().map(move |packet| (member, packet)));
    let latest = tested
        .filter(|(_, packet)| matches!(packet.tests, Some(Tests::Passed | Tests::Failed)))
        .max_by_key(|(_, packet)| packet.at);
    if let Some((member, _)) = latest.filter(|(_, packet)| packet.tests == Some(Tests::Failed)) {
        concerns.push(format!("the last run of the tests, by {}, failed", member.seat.name));
    }
    for (member, packets) in reports {
        let (name, verdict) = (&member.seat.name, packets.iter().rev().find_map(|packet| packet.verdict));
        let last = member.status.outcome.as_ref().map(|(state, _)| *state);
        let judged = packets.iter().rfind(|packet| packet.verdict.is_some()).map_or(tip, |packet| &packet.head);
        concerns.push(match (verdict, last) {
            (Some(Verdict::RequestChanges), _) => format!("{name} asked for changes, and has not approved since"),
            (None, _) if gives_verdict(&member.seat.role) => format!("{name} gave no verdict"),
            (_, Some(state @ (State::Question | State::Blocked | State::Silent | State::Failed | State::Paused))) => {
                format!("{name} did not finish: its last packet is `{}`", word(state))
            }
            (_, None) if member.standing == Standing::Dead => format!("{name} died before it finished"),
            (_, None) if member.status.is_working => format!("{name} was stopped before it finished"),
            _ if !tip.starts_with(judged) => format!("{name} approved {judged}, and not the commits since"),
            _ => continue,
        });
    }
    concerns
}

fn last_word(member: &Member, packets: &[Packet], most_chars: usize) -> Option<String> {
    let packet = packets.iter().rfind(|packet| packet.state != State::Progress)?;
    let summary = verbatim(&abridge(&packet.summary, most_chars));
    Some(format!("**{}**: {}, at {}\n\n{summary}", member.seat.name, packet.heading(), packet.head))
}

/// If the remote lacks the user's branch, the request is for its default one.
async fn base(run: &Run, remote: Option<&str>) -> Result<Option<String>> {
    let Some((remote, base)) = remote.zip(run.base.as_deref()) else { return Ok(run.base.clone()) };
    Ok(run.git().commit_of(&format!("refs/remotes/{remote}/{base}")).await?.map(|_| base.into()))
}

/// From a fork, gh opens the request upstream, and must be told whose branch it is.
async fn head(run: &Run, remote: Option<&str>) -> Result<String> {
    let git = run.git();
    let owner = match remote {
        Some(remote) if git.run(&["remote"]).await?.lines().count() > 1 => {
            owner_in(&git.run(&["remote", "get-url", "--push", remote]).await?).map(|owner| format!("{owner}:"))
        }
        _ => None,
    };
    Ok(owner.unwrap_or_default() + &run.branch())
}

impl PullRequest {
    pub async fn new(picture: &Picture, wording: Finalize, remote: Option<&str>) -> Result<Self> {
        let (run, git, mut reports) = (&picture.run, picture.run.git(), Vec::new());
        for member in &picture.members {
            reports.push((
                member,
                Packet::load_all(run, &member.seat.name)?.into_iter().map(|(_, packet)| packet).collect::<Vec<_>>(),
            ));
        }
        let commits = git.log(&format!("{}..HEAD", run.base_commit), LISTED_COMMITS).await?;
        let subject = commits.first().and_then(|commit| commit.split_once(' ')).map(|(_, subject)| subject);
        let titles = [wording.title.as_deref(), run.task.lines().next(), subject, Some(&run.id)];
        let title = titles.into_iter().flatten().map(title).find(|title| !title.is_empty()).unwrap_or_default();

        let tip = git.commit_of("HEAD").await?.unwrap_or_default();
        let (concerns, share) = (concerns(&reports, &tip), ALL_PACKETS_CHARS / reports.len().max(1));
        let last_words = reports.iter().filter_map(|(member, packets)| last_word(member, packets, share));
        let sections = [
            ("Open concerns", concerns.iter().map(|concern| format!("- {concern}")).collect::<Vec<_>>().join("\n")),
            ("Summary", abridge(wording.summary.as_deref().unwrap_or_default().trim(), SUMMARY_CHARS)),
            ("Task", if run.task.is_empty() { String::new() } else { verbatim(&run.task) }),
            ("Commits", verbatim(&commits.iter().map(|commit| first_line(commit)).collect::<Vec<_>>().join("\n"))),
            ("What the agents reported", last_words.collect::<Vec<_>>().join("\n\n")),
        ];
        let filled = sections
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(heading, text)| format!("## {heading}\n\n{text}\n"));

        let (head, base) = (head(run, remote).await?, base(run, remote).await?);
        Ok(Self { title, body: filled.collect::<Vec<_>>().join("\n"), head, base, concerns })
    }

    /// For `gh`. After `=`, no value can be taken for a flag.
    pub fn arguments(&self, body_file: &str) -> Vec<String> {
        let mut arguments = vec!["pr".into(), "create".into(), format!("--head={}", self.head)];
        arguments.extend(self.base.iter().map(|base| format!("--base={base}")));
        arguments.extend([format!("--title={}", self.title), "--body-file".into(), body_file.into()]);
        arguments.extend((!self.concerns.is_empty()).then(|| "--draft".into()));
        arguments
    }

    pub fn command_line(&self, body_file: &str) -> String {
        format!("gh {}", command_line(&self.arguments(body_file)))
    }

    pub fn caveat(&self) -> String {
        if self.concerns.is_empty() {
            String::new()
        } else {
            format!(" as a draft, since {}.", self.concerns.join("; "))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fork_is_named_by_its_owner() {
        let urls = ["git@example.com:ada/shop.git", "https://example.com/ada/shop/", "/srv/ada/shop.git"];
        assert_eq!(urls.map(owner_in), [Some("ada"), Some("ada"), None]);
    }

    #[test]
    fn no_text_can_leave_its_block_or_its_line() {
        assert_eq!(verbatim("a\n```\n@all \x1b[2J"), "````text\na\n```\n@all [2J\n````");
        assert_eq!(title(" -x\t`y`\r\n$(z) "), "-x `y` $(z)");
        assert_eq!(title(&"語".repeat(101)), "語".repeat(99) + "…");
    }
}
