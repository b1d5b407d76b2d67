//! Questions, answers, and what the model is told of them.

use std::collections::BTreeSet;

use pihost_sdk::{Result, Value, bail, json};
use serde::{Deserialize, Serialize};

const OTHER: &str = "Something else…";

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    pub id: String,
    pub prompt: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(default)]
    pub options: Vec<Choice>,
    #[serde(default)]
    pub multiple: bool,
    #[serde(default = "yes")]
    pub allow_other: bool,
}

fn yes() -> bool {
    true
}

#[derive(Deserialize, Serialize)]
pub struct Choice {
    value: String,
    pub label: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

#[derive(Clone, Default)]
pub struct Answer {
    /// Positions among the options.
    pub chosen: BTreeSet<usize>,
    pub typed: Option<String>,
}

impl Answer {
    pub fn is_given(&self) -> bool {
        !self.chosen.is_empty() || self.typed.is_some()
    }
}

pub fn check(questions: &[Question]) -> Result {
    for (at, question) in questions.iter().enumerate() {
        let id = &question.id;
        if questions[..at].iter().any(|earlier| earlier.id == *id) {
            bail!("Two questions have the id \"{id}\". Give each its own.");
        }
        if question.options.is_empty() && !question.allow_other {
            bail!("The question \"{id}\" cannot be answered. Give it options, or leave out allowOther.");
        }
    }
    Ok(())
}

impl Question {
    /// Chooses an option or, where several may be chosen, takes it back.
    pub fn choose(&self, answer: &mut Answer, option: usize) {
        if !self.multiple {
            *answer = Answer::default();
        }
        if !answer.chosen.remove(&option) {
            answer.chosen.insert(option);
        }
    }

    /// An empty text takes back what was typed.
    pub fn write(&self, answer: &mut Answer, typed: &str) {
        answer.typed = Some(typed.trim().to_owned()).filter(|typed| !typed.is_empty());
        if answer.typed.is_some() && !self.multiple {
            answer.chosen.clear();
        }
    }

    /// A row for each option, and one for typing if that is allowed.
    pub fn rows(&self, answer: &Answer) -> Vec<String> {
        let other = answer.typed.as_deref().unwrap_or(OTHER);
        let options = self.options.iter().enumerate().map(|(at, option)| (answer.chosen.contains(&at), &*option.label));
        let rows = options.chain(self.allow_other.then_some((answer.typed.is_some(), other)));
        let row = |(at, (is_chosen, label))| match (self.multiple, is_chosen) {
            (true, true) => format!("{at}. [x] {label}"),
            (true, false) => format!("{at}. [ ] {label}"),
            (false, true) => format!("{at}. {label} ✓"),
            (false, false) => format!("{at}. {label}"),
        };
        (1..).zip(rows).map(row).collect()
    }

    /// The answer as the user knows it.
    pub fn summary(&self, answer: &Answer) -> String {
        let chosen = answer.chosen.iter().map(|at| self.options[*at].label.as_str());
        chosen.chain(answer.typed.as_deref()).collect::<Vec<_>>().join(", ")
    }

    /// The model's line. Quoting keeps it to one.
    pub fn report(&self, answer: &Answer) -> String {
        let chosen = answer.chosen.iter().map(|at| &self.options[*at]);
        let chosen = chosen.map(|option| format!("chose {} ({})", json!(option.value), option.label));
        let typed = answer.typed.iter().map(|typed| format!("typed {}", json!(typed)));
        format!("{}: {}", self.id, chosen.chain(typed).collect::<Vec<_>>().join(", "))
    }

    /// The details' entries: one for each thing chosen or typed.
    pub fn records(&self, answer: &Answer) -> Vec<Value> {
        let chosen = answer.chosen.iter().map(|at| {
            let Choice { value, label, .. } = &self.options[*at];
            json!({ "id": self.id, "value": value, "label": label, "wasCustom": false, "index": at + 1 })
        });
        let typed = |typed| json!({ "id": self.id, "value": typed, "label": typed, "wasCustom": true });
        chosen.chain(answer.typed.iter().map(typed)).collect()
    }
}
