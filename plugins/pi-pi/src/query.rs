//! The tool `query_experts`.

use delegation::{Run, views};
use pihost_sdk::tools::{Output, Tool};
use pihost_sdk::{Result, bail, json, schema, task, ui};
use serde::Deserialize;

use crate::board::Board;
use crate::experts::Experts;

const NAME: &str = "query_experts";
const DESCRIPTION: &str = "Puts questions about pihost to the experts in your instructions, all at the same time. Each \
    question goes to a fresh agent that reads the manual, and knows nothing of this conversation. An expert may be asked \
    several.";
const MAX_QUERIES: usize = 16;

#[derive(Default, Deserialize)]
struct Arguments {
    queries: Vec<Query>,
}

#[derive(Deserialize)]
struct Query {
    expert: String,
    question: String,
}

pub fn add(board: Board) -> Result {
    let query = json!({
        "type": "object",
        "properties": {"expert": schema::string("Its name"), "question": schema::string("With all the context it needs")},
        "required": ["expert", "question"],
    });
    Tool::new(NAME, DESCRIPTION)
        .required("queries", schema::array(&format!("From 1 to {MAX_QUERIES} questions"), query))
        .add(async move |Arguments { queries }, _| ask_all(queries, board).await)?;
    ui::on_render_tool(NAME, |arguments, output| {
        let count = arguments.parse::<Arguments>().unwrap_or_default().queries.len();
        Ok(views::transcript(views::heading(NAME, &readouts::plural(count, "question"), ""), output))
    })?;
    Ok(())
}

async fn ask_all(queries: Vec<Query>, board: Board) -> Result<Output> {
    if !(1..=MAX_QUERIES).contains(&queries.len()) {
        bail!("Ask from 1 to {MAX_QUERIES} questions in one call, not {}.", queries.len());
    }
    let experts = Experts::load()?;
    board.seat(&experts)?;
    let runs = task::join_all(queries.iter().map(|query| ask(query, &experts, board))).await;
    let text = runs.iter().map(Run::outcome).collect::<Vec<_>>().join("\n\n");
    Output { is_error: !runs.iter().any(Run::is_done), ..Output::text(text) }.with_details(&views::details(&runs))
}

async fn ask(Query { expert, question }: &Query, experts: &Experts, board: Board) -> Run {
    match experts.brief(expert, question) {
        Ok(brief) => delegation::run(brief, board.open()).await,
        Err(error) => Run { task: question.clone(), ..Run::failed(expert, error) },
    }
}
