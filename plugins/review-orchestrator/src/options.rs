//! The commands' arguments.

use pihost_sdk::{Context, Result, bail, runtime};

const MAX_WORKERS: usize = 4;
const MAX_SECONDS: u64 = 86_400;

/// A flag, what its value looks like if it takes one, and what it does.
type Flag = (&'static str, &'static str, &'static str);

const DIFF_FLAGS: [Flag; 2] = [
    ("--base", "REV", "What the work branched from"),
    ("--head", "REV|working-tree", "What to review. working-tree takes uncommitted and untracked files too"),
];
const PULL_FLAGS: [Flag; 1] = [("--post", "", "Approve or request changes on GitHub")];
const COMMON_FLAGS: [Flag; 4] = [
    ("--topic", "NAME", "Names the report"),
    ("--dry-run", "", "Show the plan, and write nothing"),
    ("--packet-only", "", "Write the packet, and start no reviewer"),
    ("--review-workers", "N", "How many reviewers work at once"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Diff,
    Pull,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Extent {
    #[default]
    Review,
    Packet,
    Plan,
}

#[derive(Debug, Default, PartialEq)]
pub struct Options {
    pub pull: Option<u32>,
    pub base: Option<String>,
    pub head: Option<String>,
    pub topic: Option<String>,
    pub extent: Extent,
    pub post: bool,
    pub workers: usize,
    pub seconds_a_page: u64,
}

impl Subject {
    fn flags(self) -> impl Iterator<Item = &'static Flag> {
        let own: &[Flag] = if self == Self::Diff { &DIFF_FLAGS } else { &PULL_FLAGS };
        own.iter().chain(&COMMON_FLAGS)
    }

    fn usage(self) -> String {
        let flags = self.flags().map(|(flag, value, _)| format!(" [{}]", format!("{flag} {value}").trim_end()));
        format!(
            "Usage: {}{}",
            if self == Self::Diff { "/review-diff" } else { "/review-pr NUMBER" },
            String::from_iter(flags)
        )
    }

    /// Whole argument lists that finish the last word, each with its description.
    pub fn completions(self, typed: &str) -> Vec<(String, &'static str)> {
        let (before, word) = typed.split_at(typed.rfind(' ').map_or(0, |at| at + 1));
        let choices: Vec<_> = match before.split_whitespace().last() {
            Some("--head") => vec![("working-tree", "Uncommitted and untracked files too")],
            // With a list open, Enter would add a flag instead of running the command.
            _ if word.is_empty() => Vec::new(),
            _ => self.flags().map(|(flag, _, description)| (*flag, *description)).collect(),
        };
        let fitting = choices.into_iter().filter(|(choice, _)| choice.starts_with(word) && *choice != word);
        fitting.map(|(choice, description)| (format!("{before}{choice}"), description)).collect()
    }
}

impl Options {
    pub fn from_flags() -> Result<Self> {
        let seconds = runtime::flag("review-timeout").unwrap_or_default();
        Ok(Self {
            workers: workers(&runtime::flag("review-workers").unwrap_or_default())?,
            seconds_a_page: (seconds.parse().ok().filter(|seconds| (1..=MAX_SECONDS).contains(seconds)))
                .context(format_args!("--review-timeout takes 1 to {MAX_SECONDS} seconds, not {seconds:?}"))?,
            ..Self::default()
        })
    }

    pub fn parse(self, subject: Subject, typed: &str) -> Result<Self> {
        self.read(subject, typed).map_err(|error| format!("{error}. {}", subject.usage()).into())
    }

    fn read(mut self, subject: Subject, typed: &str) -> Result<Self> {
        // To a shell, the usual `#12` would be a comment.
        let typed = format!(" {typed}").replace(" #", " \\#");
        let mut words = shlex::split(&typed).context("a quote is not closed")?.into_iter();
        while let Some(word) = words.next() {
            if subject == Subject::Pull && self.pull.is_none() && !word.starts_with('-') {
                let number = word.trim_start_matches('#').parse().ok().filter(|number| *number > 0);
                self.pull = Some(number.context(format_args!("{word:?} is not a pull request's number"))?);
                continue;
            }
            let (name, attached) = word.split_once('=').map_or((&*word, None), |(name, value)| (name, Some(value)));
            let (_, shape, _) =
                subject.flags().find(|(flag, ..)| *flag == name).context(format_args!("{word:?} is not an option"))?;
            let value = match (shape.is_empty(), attached) {
                (true, Some(_)) => bail!("{name} takes no value"),
                (true, None) => String::new(),
                (false, _) => (attached.map(String::from).or_else(|| words.next()))
                    .filter(|value| !value.is_empty() && !value.starts_with('-'))
                    .context(format_args!("{name} needs a value"))?,
            };
            match name {
                "--base" => self.base = Some(value),
                "--head" => self.head = Some(value),
                "--topic" => self.topic = Some(value),
                "--review-workers" => self.workers = workers(&value)?,
                "--post" => self.post = true,
                "--packet-only" if self.extent != Extent::Plan => self.extent = Extent::Packet,
                _ => self.extent = Extent::Plan,
            }
        }
        if subject == Subject::Pull && self.pull.is_none() {
            bail!("give the pull request's number");
        }
        Ok(self)
    }
}

/// More than the most means the most.
fn workers(written: &str) -> Result<usize> {
    let number = written.parse::<usize>().ok().filter(|number| *number > 0);
    Ok(number.context(format_args!("--review-workers takes 1 to {MAX_WORKERS}, not {written:?}"))?.min(MAX_WORKERS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_are_read_in_any_order_and_spelling() {
        let read = Options::default()
            .read(Subject::Pull, "--topic='a $(b)' #12 --dry-run --post --packet-only --review-workers 9");
        let (pull, topic) = (Some(12), Some("a $(b)".into()));
        assert_eq!(
            read,
            Ok(Options { pull, topic, extent: Extent::Plan, post: true, workers: 4, ..Options::default() })
        );
    }

    #[test]
    fn a_mistake_is_named() {
        for (subject, typed, error) in [
            (Subject::Diff, "--post", "\"--post\" is not an option"),
            (Subject::Diff, "--base --output=x", "--base needs a value"),
            (Subject::Diff, "--review-workers 0", "--review-workers takes 1 to 4, not \"0\""),
            (Subject::Pull, "7 --post=false", "--post takes no value"),
            (Subject::Pull, "7 8", "\"8\" is not an option"),
            (Subject::Pull, "--post", "give the pull request's number"),
        ] {
            assert_eq!(Options::default().read(subject, typed).unwrap_err().message, error);
        }
    }

    #[test]
    fn no_noise_panics_or_posts() {
        let pieces = ["--base", "--head", "--topic", "--pos", "=", " ", "'", "\\", "#", "7", "語", "-"];
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..3000 {
            let typed: String = (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert!(!Options::default().read(Subject::Pull, &typed).is_ok_and(|options| options.post));
            assert!(Subject::Diff.completions(&typed).iter().all(|(value, _)| value.starts_with(&typed)));
        }
    }
}
