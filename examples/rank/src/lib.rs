//! A tool that waits on an overlay, which takes keys.

use pihost_sdk::tools::{Invocation, Tool};
use pihost_sdk::ui::Overlay;
use pihost_sdk::view::{View, border, items, line, span};
use pihost_sdk::{Result, bail, json, schema};
use serde::Deserialize;

pihost_sdk::plugin!(init);

#[derive(Deserialize)]
struct Ranking {
    question: String,
    options: Vec<String>,
    #[serde(skip)]
    cursor: usize,
    /// Whether the option under the cursor moves with it.
    #[serde(skip)]
    holding: bool,
}

impl Ranking {
    fn press(&mut self, key: &str) {
        let from = self.cursor;
        match key {
            "up" => self.cursor = from.saturating_sub(1),
            "down" => self.cursor = (from + 1).min(self.options.len() - 1),
            "space" => self.holding = !self.holding,
            _ => {}
        }
        if self.holding {
            self.options.swap(from, self.cursor);
        }
    }

    fn numbered(&self) -> Vec<String> {
        self.options.iter().zip(1..).map(|(option, place)| format!("{place}. {option}")).collect()
    }

    fn view(&self) -> View {
        let space = if self.holding { "put down" } else { "pick up" };
        let help = span(format!("Space: {space}  Enter: done  Esc: cancel")).color("dim");
        border(&self.question, [items(self.numbered(), Some(self.cursor)), line(help)])
    }
}

fn init() -> Result {
    Tool::new("rank", "Ask the user to put options in order of preference")
        .required("question", schema::string("What is being ranked"))
        .required("options", json!({ "type": "array", "items": schema::string("One option"), "minItems": 2 }))
        .sequential()
        .add(rank)?;
    Ok(())
}

async fn rank(mut ranking: Ranking, _: Invocation) -> Result<String> {
    // Returning drops the overlay and so closes it. So does an abort.
    let overlay = Overlay::open(ranking.view())?;
    while let Some(press) = overlay.key().await {
        match press.key.as_str() {
            "enter" => return Ok(ranking.numbered().join("\n")),
            "escape" => break,
            key => ranking.press(key),
        }
        overlay.update(ranking.view())?;
    }
    bail!("The user did not rank the options.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_held_option_moves_and_stops_at_the_ends() {
        let options = ["a", "b", "c"].map(String::from).into();
        let mut ranking = Ranking { question: "Which?".into(), options, cursor: 0, holding: false };
        for key in ["up", "space", "down", "down", "down", "space", "up"] {
            ranking.press(key);
        }
        assert_eq!(ranking.numbered(), ["1. b", "2. c", "3. a"]);
    }
}
