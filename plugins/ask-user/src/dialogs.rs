//! The questions as plain dialogs, for clients that have no overlays.

use pihost_sdk::{runtime, ui};

use crate::question::{Answer, Question};

/// `None` if the user dismisses any dialog.
pub async fn ask(questions: &[Question]) -> Option<Vec<Answer>> {
    let mut answers = Vec::new();
    for question in questions {
        answers.push(answer(question).await?);
    }
    Some(answers)
}

async fn answer(question: &Question) -> Option<Answer> {
    let title =
        runtime::caller().map_or(question.prompt.clone(), |child| format!("Agent {child}: {}", question.prompt));
    let mut answer = Answer::default();
    while !answer.is_given() || question.multiple && !question.options.is_empty() {
        let row = match question.options.is_empty() {
            true => Some(0),
            false => ui::pick(&title, options(question, &answer)).await?,
        };
        match row {
            Some(at) if at < question.options.len() => question.choose(&mut answer, at),
            Some(_) => question.write(&mut answer, &ui::input(&title, "").await?),
            None => break,
        }
    }
    Some(answer)
}

/// Each row with its position, and "Done" with none.
fn options(question: &Question, answer: &Answer) -> Vec<(String, Option<usize>)> {
    let describe = |(at, row): (usize, String)| match question.options.get(at).and_then(|it| it.description.as_ref()) {
        Some(description) => (format!("{row} — {description}"), Some(at)),
        None => (row, Some(at)),
    };
    let rows = question.rows(answer).into_iter().enumerate().map(describe);
    rows.chain(answer.is_given().then(|| ("Done".into(), None))).collect()
}
