//! The front ends that need no terminal: print mode, JSON mode, and the demo's narration.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::sync::Arc;

use anyhow::{Result, bail};
use pihost_agent::text::without_controls;
use pihost_agent::{Agent, Delivery, Event, Level, Outcome};
use pihost_model::{Block, Message, StopReason, text_of};
use pihost_tui::Prompt;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::stdio::{complain, say_aside};

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// Only the last reply's text.
    Answer,
    Json,
    /// As `Json`, with notices as requests to the client.
    Rpc,
    /// Every message, call and result.
    Narration,
}

pub struct Printer {
    style: Style,
    out: BufWriter<Stdout>,
    last_reply: Option<Arc<Message>>,
    outcome: Outcome,
    quit: bool,
    has_shown_error: bool,
}

impl Printer {
    pub fn new(style: Style) -> Self {
        Self {
            style,
            out: BufWriter::new(io::stdout()),
            last_reply: None,
            outcome: Outcome::Completed,
            quit: false,
            has_shown_error: false,
        }
    }

    /// Runs each prompt to its end, and stops at the first that fails.
    pub async fn converse(
        &mut self,
        agent: &Arc<Agent>,
        events: &mut UnboundedReceiver<Event>,
        prompts: Vec<Prompt>,
    ) -> Result<u8> {
        self.begin(agent)?;
        for Prompt { text, images } in prompts {
            let running = async {
                agent.submit(&text, images, Delivery::FollowUp).await?;
                agent.quiet().await;
                Ok(())
            };
            self.relay(events, running).await?;
            match &self.outcome {
                Outcome::Completed if self.quit => break,
                Outcome::Completed => {}
                Outcome::Aborted => bail!("the run was aborted"),
                Outcome::Halted(why) | Outcome::Failed(why) => bail!(why.clone()),
            }
        }
        let Some(Message::Assistant(reply)) = self.last_reply.as_deref() else {
            return Ok(self.has_shown_error.into());
        };
        for text in reply
            .content
            .iter()
            .filter_map(Block::as_text)
            .filter(|text| self.style == Style::Answer && !text.is_empty())
        {
            // A file or a pipe gets the text exactly; a terminal must not be able to act on it.
            writeln!(self.out, "{}", if io::stdout().is_terminal() { without_controls(text) } else { text.into() })?;
        }
        self.out.flush()?;
        if reply.stop_reason == StopReason::Length {
            bail!(
                "the reply was cut off at the model's output limit. Ask it to continue with -c, or raise its \
                 maxTokens in models.json."
            );
        }
        Ok(0)
    }

    /// Prints events until a plugin asks to quit. A run that fails is reported, and is not the end.
    pub async fn serve(
        &mut self,
        agent: &Arc<Agent>,
        events: &mut UnboundedReceiver<Event>,
        prompts: Vec<Prompt>,
    ) -> Result<()> {
        self.begin(agent)?;
        for Prompt { text, images } in prompts {
            self.relay(events, agent.submit(&text, images, Delivery::FollowUp)).await?;
        }
        while let Some(event) = if self.quit { None } else { events.recv().await } {
            if let Event::AgentSettled { outcome: Outcome::Failed(why) | Outcome::Halted(why), .. } = &event {
                complain(why);
            }
            self.show(event)?;
            self.out.flush()?;
        }
        Ok(())
    }

    fn begin(&mut self, agent: &Agent) -> io::Result<()> {
        if self.style == Style::Json {
            agent.list_run_messages();
            writeln!(self.out, "{}", serde_json::json!(agent.session().header()))?;
        }
        self.out.flush()
    }

    /// Prints events until `work` is done, and then those that are left.
    pub async fn relay<T>(
        &mut self,
        events: &mut UnboundedReceiver<Event>,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let (mut work, mut outcome) = (std::pin::pin!(work), None);
        loop {
            while let Ok(event) = events.try_recv() {
                self.show(event)?;
            }
            self.out.flush()?;
            if let Some(outcome) = outcome {
                return outcome;
            }
            tokio::select! {
                biased;
                done = &mut work => outcome = Some(done),
                Some(event) = events.recv() => self.show(event)?,
            }
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    pub fn show(&mut self, event: Event) -> io::Result<()> {
        if matches!(self.style, Style::Json | Style::Rpc) && event.is_public() {
            serde_json::to_writer(&mut self.out, &event)?;
            self.out.write_all(b"\n")?;
        }
        if self.style == Style::Rpc {
            if let Event::MessageEnd { message } = &event {
                self.last_reply = Some(message.clone());
            }
            let is_in_reply = matches!(self.last_reply.as_deref(), Some(Message::Assistant(reply)) if reply.failed());
            return crate::rpc::own_line(event, is_in_reply).iter().try_for_each(|line| writeln!(self.out, "{line}"));
        }
        self.has_shown_error |= matches!(event, Event::Notice { level: Level::Error, .. });
        match event {
            Event::MessageEnd { message } => {
                if self.style == Style::Narration {
                    write!(self.out, "{}", without_controls(&narrate(&message)))?;
                }
                if matches!(*message, Message::Assistant(_)) {
                    self.last_reply = Some(message);
                }
            }
            Event::AgentSettled { outcome, .. } => self.outcome = outcome,
            Event::Quit => self.quit = true,
            // pihost's own small talk is for a person, not for a log.
            Event::Notice { source: None, level: Level::Info, .. } if !io::stderr().is_terminal() => {}
            Event::Notice { source, text, .. } => {
                say_aside(format!("{}: {text}", source.as_deref().unwrap_or("pihost")))
            }
            Event::Report { text } if self.style == Style::Json => complain(text),
            Event::Report { text } => writeln!(self.out, "{}", without_controls(&text))?,
            Event::AutoRetryStart { attempt, max_attempts, delay_ms, error_message } if self.style != Style::Json => {
                let seconds = delay_ms as f64 / 1000.0;
                complain(format!("{error_message}; trying again in {seconds:.1} s ({attempt} of {max_attempts})"));
            }
            Event::CompactionEnd { error_message: Some(why), .. } => complain(format!("could not compact: {why}")),
            _ => {}
        }
        Ok(())
    }
}

fn narrate(message: &Message) -> String {
    let text = text_of(message.content());
    match message {
        Message::Assistant(reply) => {
            let calls = reply.calls().map(|call| {
                format!(
                    "  {} {}\n",
                    call.name,
                    call.arguments["command"].as_str().or(call.arguments["path"].as_str()).unwrap_or_default()
                )
            });
            format!("\n{text}\n{}", calls.collect::<String>())
        }
        Message::ToolResult(_) => text.lines().map(|line| format!("  | {line}\n")).collect(),
        Message::System(_) => String::new(),
        _ => format!("> {text}\n"),
    }
}
