//! Runs `git` and `gh`, with a bound on their time and on what is kept of their output.

use std::cell::Cell;

use pihost_sdk::programs::{Event, Program};
use pihost_sdk::time::{self, Duration};
use pihost_sdk::{Context, Result, bail};

const PATIENCE: Duration = Duration::from_secs(300);
const MAX_OUTPUT_BYTES: usize = 16 << 20;
const MAX_ERROR_BYTES: usize = 4000;

/// The host stops a plugin that starts over 1,000 programs and then 50 a second, and a review runs one for each file.
const BURST: u64 = 700;
const GAP_MILLISECONDS: u64 = 22;

thread_local! {
    /// When the programs so far would all have started, had each waited its turn.
    static BOOKED_UNTIL: Cell<u64> = const { Cell::new(0) };
}

/// How many milliseconds the next program must wait.
fn book(now: u64) -> u64 {
    BOOKED_UNTIL.set(BOOKED_UNTIL.get().max(now) + GAP_MILLISECONDS);
    BOOKED_UNTIL.get().saturating_sub(now + BURST * GAP_MILLISECONDS)
}

#[derive(Default)]
pub struct Ran {
    /// `None` if it was stopped for writing too much.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Ran {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into()
    }
}

/// `words` starts with the program.
pub async fn run(words: &[&str], input: &str, most_bytes: usize) -> Result<Ran> {
    if let wait @ 1.. = book(time::now()) {
        time::sleep(Duration::from_millis(wait)).await;
    }
    let follow = async {
        let mut process = Program::new(words[0]).args(words[1..].iter().copied()).input(input).spawn()?;
        let mut ran = Ran::default();
        while ran.code.is_none() && ran.stdout.len() <= most_bytes {
            match process.next().await.context(format_args!("{} is needed, and did not start", words[0]))? {
                Event::Stdout(bytes) => ran.stdout.extend(bytes),
                Event::Stderr(bytes) if ran.stderr.len() < MAX_ERROR_BYTES => {
                    ran.stderr += &String::from_utf8_lossy(&bytes)
                }
                Event::Stderr(_) => {}
                Event::Exit(code) => ran.code = Some(code),
            }
        }
        ran.stdout.truncate(most_bytes);
        Ok(ran)
    };
    time::timeout(PATIENCE, follow).await.context(format_args!("{} took over five minutes", words[..2].join(" ")))?
}

/// The output of a command that must succeed, without its last newline.
pub async fn output(words: &[&str]) -> Result<String> {
    let ran = run(words, "", MAX_OUTPUT_BYTES).await?;
    match ran.code {
        Some(0) => Ok(ran.text().trim_end_matches('\n').into()),
        Some(_) => bail!("{} failed: {}", words[..2].join(" "), ran.stderr.trim()),
        None => bail!("{} wrote over 16 MiB", words[..2].join(" ")),
    }
}

/// A path from the top of the repository, with no wildcards.
pub fn pathspec(path: &str) -> String {
    if path.is_empty() { ":/".into() } else { format!(":(top,literal){path}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_of_programs_stay_within_the_hosts_allowance_and_hundreds_never_wait() {
        let mut now = 0;
        for started in 1..=5000 {
            now += book(now);
            assert!(started < 900 + now * 50 / 1000 && (now == 0) == (started <= BURST));
        }
    }
}
