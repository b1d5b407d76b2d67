//! The row under the editor.

use pihost_agent::Agent;
use pihost_workspace::git_branch;

use crate::text::{Pen, Row, Span, clip, spread, tokens};

/// Read when the conversation changes, not at every frame.
pub struct Footer {
    pub is_stale: bool,
    place: String,
    spent: String,
    percent_full: u64,
    window: String,
    model: String,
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
    pub fn rows(&self, width: usize, pen: &Pen) -> Vec<Row> {
        let fullness = [(90, "error"), (70, "warning")]
            .into_iter()
            .find(|(from, _)| self.percent_full >= *from)
            .map_or("dim", |(_, token)| token);
        let context = pen.span(fullness, format!("{}% of {}  ", self.percent_full, self.window));
        let parts = [pen.span("dim", &self.spent), context, pen.span("muted", &self.model)];
        // On a narrow screen the tokens and the cost move up beside the folder, so that the model stays whole.
        if parts.iter().map(Span::width).sum::<usize>() > width {
            let spent = clip([pen.span("dim", self.spent.trim_end())], width);
            return vec![
                spread([pen.span("dim", &self.place)], spent, width),
                spread([], clip(parts.into_iter().skip(1), width), width),
            ];
        }
        let figures = clip(parts, width);
        let place = [pen.span("dim", &self.place)];
        if width - figures.width() < 20 {
            vec![clip(place, width), spread([], figures, width)]
        } else {
            vec![spread(place, figures, width)]
        }
    }
}
