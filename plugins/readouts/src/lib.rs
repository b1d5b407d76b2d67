//! The figures that plugins show, and when to draw them again.

use pihost_sdk::session::{self, Moment, Usage};
use pihost_sdk::time::{self, Duration};
use pihost_sdk::view::{Span, View, line, meter, row, span};
use pihost_sdk::{Result, Shared, runtime, ui};

/// Calls `draw` whenever the model, the totals or the context may have changed.
pub fn on_change(draw: impl Fn() -> Result + Copy + 'static) {
    use Moment::{Compacted, ModelChanged, RunEnd, SessionStart, Spent, ToolEnd, ToolStart, TurnEnd};
    for moment in [SessionStart, ToolStart, ToolEnd, TurnEnd, RunEnd, ModelChanged, Compacted, Spent] {
        session::on(moment, async move |_| draw());
    }
}

/// Calls `draw` when the terminal's size or the git branch changes. No event tells of either.
pub fn on_outside_change(draw: impl Fn() -> Result + 'static) {
    if runtime::has_terminal() {
        let look = || (ui::size(), session::git_branch());
        let seen = Shared::new(look());
        time::every(
            Duration::from_secs(1),
            async move || if seen.replace(look()) == seen.get() { Ok(()) } else { draw() },
        );
    }
}

/// The project's folder and branch, as `shop (main)`.
pub fn place() -> [Span; 2] {
    let cwd = runtime::about().cwd;
    let folder = cwd.rsplit('/').find(|name| !name.is_empty()).unwrap_or("/");
    let branch = session::git_branch().map(|branch| format!(" ({branch})")).unwrap_or_default();
    [span(folder).color("dim"), span(branch).color("success")]
}

pub fn model_name() -> String {
    session::model().map_or("no-model".into(), |model| model.id)
}

/// How full the session's context is, as `[###-------] 30%`.
pub fn context_meter(usage: &Usage, cells: u8) -> View {
    gauge(usage.context, session::model().map_or(0, |model| model.context_window), cells)
}

/// A `limit` of zero means that it is not known.
pub fn gauge(used: u64, limit: u64, cells: u8) -> View {
    if limit == 0 {
        return row([meter(0.0, cells), line(span(" ?%").color("dim"))]);
    }
    let fraction = used as f32 / limit as f32;
    let percent = (fraction * 100.0).round() as u64;
    let color = match percent {
        0..70 => "accent",
        70..90 => "warning",
        _ => "error",
    };
    row([meter(fraction.min(1.0), cells), line(span(format!(" {percent}%")).color(color))])
}

/// A number of tokens, as `950`, `1.2k` or `3.4M`.
pub fn count(tokens: u64) -> String {
    let (unit, suffix) = match tokens {
        0..1000 => return tokens.to_string(),
        1000..999_950 => (1000, 'k'),
        _ => (1_000_000, 'M'),
    };
    let tenths = tokens.saturating_add(unit / 20) / (unit / 10);
    format!("{}.{}{suffix}", tenths / 10, tenths % 10)
}

/// `1 file` or `2 files`.
pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_round_into_the_next_unit() {
        let counts = [0, 999, 1000, 1250, 999_949, 999_950, 12_340_000].map(count);
        assert_eq!(counts, ["0", "999", "1.0k", "1.3k", "999.9k", "1.0M", "12.3M"]);
    }

    #[test]
    fn a_gauge_tells_unknown_from_empty_and_may_overflow() {
        let shown =
            [(0, 0), (0, 100), (296, 1000), (150, 100)].map(|(used, limit)| gauge(used, limit, 10).plain_text());
        assert_eq!(shown, [" ?%", " 0%", " 30%", " 150%"]);
    }
}
