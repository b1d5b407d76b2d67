//! The agent inside another program, with a tool of that program's own.
//!
//! Run it as `cargo run --example embed -- MODEL PROMPT`. No guard is loaded, so the model gets only `read` and that tool.

use anyhow::{Context, Result, bail};
use pihost_agent::{
    Agent, CallContext, Concurrency, Delivery, Event, Outcome, Setup, Tool, ToolEntry, ToolOutput, ToolSelection,
};
use pihost_model::{Delta, ToolSpec};
use serde_json::{Value, json};

struct CountWords;

#[async_trait::async_trait]
impl Tool for CountWords {
    async fn run(&self, arguments: Value, _: &CallContext<'_>) -> ToolOutput {
        ToolOutput::success(arguments["text"].as_str().unwrap_or_default().split_whitespace().count().to_string())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let (model, prompt) = arguments.next().zip(arguments.next()).context("give a model and a prompt")?;
    let tools = ToolSelection { only: Some(vec!["read".into(), "count_words".into()]), ..ToolSelection::default() };
    let (agent, mut events) = Agent::new(Setup { tools, ..Setup::embedded(&model)? });

    let parameters = json!({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]});
    let spec = ToolSpec { name: "count_words".into(), description: "Counts the words in a text.".into(), parameters };
    // The tool is on offer for as long as its ticket is kept.
    let _ticket = agent.offers().tools.add(ToolEntry::new(spec, Concurrency::Parallel, None, CountWords));

    agent.submit(&prompt, Vec::new(), Delivery::FollowUp).await?;
    while let Some(event) = events.recv().await {
        match event {
            Event::MessageUpdate { assistant_message_event: Delta::TextDelta { delta, .. }, .. } => print!("{delta}"),
            Event::AgentSettled { outcome: Outcome::Failed(why), .. } => bail!(why),
            Event::AgentSettled { .. } => break,
            _ => {}
        }
    }
    println!();
    Ok(())
}
