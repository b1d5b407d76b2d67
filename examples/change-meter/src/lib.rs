//! A timer, a program, a watched file and a desktop notification.
//!
//! The meter fills as uncommitted lines near the number in `.change-limit`.

use std::num::NonZeroU32;

use pihost_sdk::programs::Program;
use pihost_sdk::session::{self, Moment};
use pihost_sdk::time::{self, Duration};
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::view::{line, meter, row};
use pihost_sdk::{Context, Result, Shared, files, task};

pihost_sdk::plugin!(init);

const LIMIT_FILE: &str = ".change-limit";
const DEFAULT_LIMIT: u32 = 400;
const KEY: &str = "changes";

fn init() -> Result {
    let (limit, was_over) = (Shared::new(read_limit()?), Shared::new(false));
    let measure = async move || refresh(limit.get(), was_over).await;

    task::spawn(async move { measure().await });
    session::on(Moment::RunEnd, async move |_| measure().await);
    // The user's own edits and commits raise no event.
    time::every(Duration::from_secs(10), measure);
    files::watch(LIMIT_FILE, async move || {
        limit.set(read_limit()?);
        measure().await
    })?;
    Ok(())
}

fn read_limit() -> Result<u32> {
    match files::read_text_if_exists(LIMIT_FILE)?.unwrap_or_default().trim() {
        "" => Ok(DEFAULT_LIMIT),
        text => text.parse().map(NonZeroU32::get).context(format!("{LIMIT_FILE} must hold a number above 0")),
    }
}

async fn refresh(limit: u32, was_over: Shared<bool>) -> Result {
    let diff = Program::new("git").args(["diff", "--numstat", "HEAD"]).output().await?;
    if diff.code != 0 {
        // There is no repository, or no commit yet.
        ui::hide(Slot::Status, KEY);
        return Ok(());
    }
    let lines = changed_lines(&diff.stdout);
    let is_over = lines > limit;
    if !was_over.replace(is_over) && is_over {
        let advice = format!("{lines} lines are uncommitted. Time to commit?");
        ui::alert(&advice);
        ui::warning(advice);
    }
    let fraction = (lines as f32 / limit as f32).min(1.0);
    ui::show(Slot::Status, KEY, row([meter(fraction, 8), line(format!(" {lines}/{limit} lines"))]))
}

/// Each row is "added, removed, path", with dashes for a binary file.
fn changed_lines(numstat: &str) -> u32 {
    numstat.lines().flat_map(|row| row.split('\t').take(2)).filter_map(|count| count.parse::<u32>().ok()).sum()
}

#[cfg(test)]
mod tests {
    #[test]
    fn binary_files_and_numeric_names_add_nothing() {
        assert_eq!(super::changed_lines("3\t1\tsrc/a.rs\n-\t-\tlogo.png\n2\t0\t404\n"), 6);
    }
}
