//! The row under the editor.

use pihost_agent::Agent;
use pihost_config::Theme;
use pihost_workspace::git_branch;

use crate::paint::Paint;
use crate::wrap::{Row, clip};

/// Read when the conversation changes, not at every frame.
pub(crate) struct Footer {
    pub is_stale: bool,
    place: String,
    spent: String,
    percent_full: u64,
    window: String,
    model: String,
}

pub(crate) fn tokens(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        1000..10_000 => format!("{:.1}k", count as f64 / 1e3),
        10_000..1_000_000 => format!("{}k", count / 1000),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

impl Footer {
    pub fn of(agent: &Agent) -> Self {
        let (places, model, thinking) = (&agent.workspace.dirs.places, agent.model(), agent.thinking());
        let branch = git_branch(&places.cwd).map(|branch| format!(" ({branch})")).unwrap_or_default();
        let session = agent.session();
        let (usage, name) = (session.usage(), session.name().map(|name| format!(" · {name}")).unwrap_or_default());
        let cost = if usage.cost.total > 0.0 { format!(" ${:.3}", usage.cost.total) } else { String::new() };
        Self {
            is_stale: false,
            place: format!("{}{branch}{name}", places.short(&places.cwd)),
            spent: if usage.tokens() > 0 {
                format!("↑{} ↓{}{cost}  ", tokens(usage.prompt_tokens()), tokens(usage.output))
            } else {
                String::new()
            },
            percent_full: session.context_tokens().saturating_mul(100) / model.context_window.max(1),
            window: tokens(model.context_window),
            model: if model.reasoning { format!("{} · {thinking}", model.id) } else { model.id.clone() },
        }
    }

    /// Identity on the left and figures on the right; on a narrow screen, a row each.
    pub fn rows(&self, width: usize, theme: &Theme) -> Vec<Row> {
        let fullness = [(90, "error"), (70, "warning")]
            .into_iter()
            .find(|(from, _)| self.percent_full >= *from)
            .map_or("dim", |(_, token)| token);
        let context = theme.span(fullness, format!("{}% of {}  ", self.percent_full, self.window));
        let figures = clip([theme.span("dim", &self.spent), context, theme.span("muted", &self.model)], width);
        let room = width - figures.width();
        let mut place = clip([theme.span("dim", &self.place)], if room < 20 { width } else { room - 2 });
        if room < 20 {
            return vec![place, figures];
        }
        place.spans.push(" ".repeat(room - place.width()).into());
        place.spans.extend(figures.spans);
        vec![place]
    }
}
