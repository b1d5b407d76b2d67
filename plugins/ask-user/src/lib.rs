//! The `ask_user` tool: questions with one choice, several choices or free text.

mod dialogs;
mod form;
mod question;

use pihost_sdk::task::Turns;
use pihost_sdk::tools::{Output, Tool};
use pihost_sdk::ui::{self, Overlay};
use pihost_sdk::view::{View, column, line, span, text};
use pihost_sdk::{Json, Result, bail, json, runtime};
use serde::Deserialize;

use crate::form::{Form, Outcome};
use crate::question::{Answer, Question};

pihost_sdk::plugin!(init);

const TOOL: &str = "ask_user";
const DESCRIPTION: &str = "Ask the user one or more questions, and wait for the answers. Use it for decisions and \
facts that you cannot find out yourself. Put related questions in one call.";

#[derive(Deserialize)]
struct Arguments {
    questions: Vec<Question>,
}

fn init() -> Result {
    // Several agents may ask at once, and a second form would cover the one being filled in.
    let turns = Turns::default();
    Tool::new(TOOL, DESCRIPTION).parameters(include_str!("parameters.json").parse()?).sequential().add(
        async move |Arguments { questions }, _| {
            let _turn = turns.wait().await;
            ask(&questions).await
        },
    )?;
    ui::on_render_tool(TOOL, |arguments, output| Ok(draw(&arguments, output)))?;
    Ok(())
}

async fn ask(questions: &[Question]) -> Result<Output> {
    question::check(questions)?;
    if !runtime::about().has_ui {
        bail!("There is nobody to ask in this mode. Make a sensible choice, and say what you assumed.");
    }
    let answers = if runtime::has_terminal() { fill_in(questions).await? } else { dialogs::ask(questions).await };
    let Some(answers) = answers else {
        let details = json!({ "questions": questions, "answers": [], "cancelled": true });
        return Output::text("The user dismissed the questions without answering.").with_details(&details);
    };
    let answered = || questions.iter().zip(&answers);
    let lines: Vec<_> = answered().map(|(question, answer)| question.report(answer)).collect();
    let records: Vec<_> = answered().flat_map(|(question, answer)| question.records(answer)).collect();
    Output::text(lines.join("\n"))
        .with_details(&json!({ "questions": questions, "answers": records, "cancelled": false }))
}

async fn fill_in(questions: &[Question]) -> Result<Option<Vec<Answer>>> {
    let mut form = Form::new(questions, runtime::caller());
    let overlay = Overlay::open(form.view())?;
    ui::alert(&questions[0].prompt);
    while let Some(press) = overlay.key().await {
        match form.press(&press.key, press.field) {
            Outcome::Editing => overlay.update(form.view())?,
            Outcome::Submitted => return Ok(Some(form.answers)),
            Outcome::Cancelled => break,
        }
    }
    Ok(None)
}

fn draw(arguments: &Json, output: Option<Output>) -> View {
    let questions = arguments.parse().map(|Arguments { questions }| questions).unwrap_or_default();
    let prompts: Vec<_> = questions.iter().map(|question| question.prompt.replace('\n', " ")).collect();
    let result = output.map(|output| text(span(output.text).color(if output.is_error { "error" } else { "muted" })));
    column([line([span("ask_user ").bold(), span(prompts.join(" · "))])].into_iter().chain(result))
}
