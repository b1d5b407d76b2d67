//! The front end's state, and its loop.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use pihost_agent::{Agent, Delivery, Event, Level, Suggestion};
use pihost_config::Theme;
use pihost_model::{Delta, Message, text_of};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::{Instant, sleep_until};

use crate::cells::Look;
use crate::completion::Menu;
use crate::dialog::OpenDialog;
use crate::editor::Editor;
use crate::footer::Footer;
use crate::terminal::Terminal;
use crate::transcript::Transcript;

/// The least time between frames that no key asked for.
const FRAME_INTERVAL: Duration = Duration::from_millis(40);
const ANIMATION_INTERVAL: Duration = Duration::from_millis(100);
/// How much of the transcript is left in the terminal on exit.
const PARTING_ROWS: usize = 1000;

/// News from the front end's own tasks.
pub(crate) enum Update {
    Suggestions {
        typed: String,
        items: Vec<Suggestion>,
    },
    /// A prompt that did not get in, and goes back to the editor.
    Returned(String),
}

/// What the agent is doing, for the editor's top rule.
pub(crate) struct Activity {
    pub label: String,
    pub since: Instant,
    pub retry_at: Option<Instant>,
}

#[derive(PartialEq)]
pub(crate) enum Next {
    Stay,
    Suspend,
    Quit,
}

pub(crate) struct App {
    pub agent: Arc<Agent>,
    pub transcript: Transcript,
    pub editor: Editor,
    pub menu: Menu,
    pub footer: Footer,
    pub dialog: Option<OpenDialog>,
    /// The id of the overlay's field, and what has been typed into it.
    pub field: Option<(String, Editor)>,
    pub activity: Option<Activity>,
    pub queued: Vec<String>,
    pub history: Vec<String>,
    /// Where in the history the editor is, and the draft that it left.
    pub recalled: Option<(usize, String)>,
    pub theme: Arc<Theme>,
    pub width: usize,
    pub page: usize,
    pub expanded: bool,
    pub hides_thinking: bool,
    pub is_animated: bool,
    pub last_typed: Option<Instant>,
    pub last_clear: Option<Instant>,
    pub updates: UnboundedSender<Update>,
    pub next: Next,
}

/// Runs until the user quits. `prompts` are sent first, in order.
pub async fn run(
    mut terminal: Terminal,
    agent: &Arc<Agent>,
    events: &mut UnboundedReceiver<Event>,
    start: crate::Start,
) -> Result<Option<std::path::PathBuf>> {
    let (updates, mut incoming) = mpsc::unbounded_channel();
    let mut app = App::new(agent.clone(), updates);
    let sender = agent.clone();
    tokio::spawn(async move {
        for crate::Prompt { text, images } in start.prompts {
            sender
                .submit(&text, images, Delivery::FollowUp)
                .await
                .map(drop)
                .unwrap_or_else(|error| sender.notify(Level::Error, format!("{error:#}")));
        }
    });

    let (mut drawn_at, mut frame_due) = (Instant::now(), Some(Instant::now()));
    while app.next != Next::Quit {
        if std::mem::replace(&mut app.next, Next::Stay) == Next::Suspend {
            terminal.release();
            rustix::process::kill_current_process_group(rustix::process::Signal::TSTP)?;
            frame_due = Some(drawn_at);
        }
        let soon = Some(drawn_at + FRAME_INTERVAL);
        tokio::select! {
            biased;
            input = terminal.next_event() => {
                app.input(input?);
                frame_due = Some(drawn_at);
            }
            // After the keys, so that those already waiting share one frame.
            () = until(frame_due) => {
                app.present(&mut terminal)?;
                drawn_at = Instant::now();
                frame_due = app.is_animated.then_some(drawn_at + ANIMATION_INTERVAL);
            }
            Some(event) = events.recv() => {
                app.event(event);
                std::iter::from_fn(|| events.try_recv().ok()).for_each(|event| app.event(event));
                frame_due = soon;
            }
            Some(update) = incoming.recv() => {
                app.update(update);
                frame_due = Some(drawn_at);
            }
            () = agent.screen.changed() => frame_due = soon,
        }
    }
    terminal.release();
    app.leave_transcript()?;
    Ok(None)
}

/// A moment that has passed is not rounded up to the timer's next tick.
async fn until(moment: Option<Instant>) {
    match moment {
        Some(moment) if moment <= Instant::now() => {}
        Some(moment) => sleep_until(moment).await,
        None => std::future::pending().await,
    }
}

impl App {
    fn new(agent: Arc<Agent>, updates: UnboundedSender<Update>) -> Self {
        let (transcript, history) = {
            let session = agent.session();
            let prompts = session.messages().filter(|message| matches!(***message, Message::User(_)));
            (Transcript::of(session.messages()), prompts.map(|message| text_of(message.content())).collect())
        };
        let theme = agent.screen.read().theme.clone();
        Self {
            transcript,
            editor: Editor::new(""),
            menu: Menu::default(),
            footer: Footer::of(&agent),
            dialog: None,
            field: None,
            activity: None,
            queued: Vec::new(),
            history,
            recalled: None,
            theme,
            width: 0,
            page: 1,
            expanded: false,
            hides_thinking: agent.settings().hide_thinking_block,
            is_animated: false,
            last_typed: None,
            last_clear: None,
            updates,
            next: Next::Stay,
            agent,
        }
    }

    pub fn look<'a>(&self, theme: &'a Theme) -> Look<'a> {
        Look {
            theme,
            width: self.width.saturating_sub(2),
            expanded: self.expanded,
            hides_thinking: self.hides_thinking,
        }
    }

    fn present(&mut self, terminal: &mut Terminal) -> Result<()> {
        let (title, alert, text) = {
            let mut screen = self.agent.screen.read();
            (screen.title.take(), screen.alert.take(), screen.editor_text.take())
        };
        title.iter().try_for_each(|title| terminal.command("2", title))?;
        alert.iter().try_for_each(|alert| terminal.command("9", alert))?;
        if let Some(text) = text {
            self.editor = Editor::new(&text);
        }
        terminal.draw(|frame| self.draw(frame))
    }

    fn update(&mut self, update: Update) {
        match update {
            Update::Suggestions { typed, items } => self.menu.offer(&typed, items),
            Update::Returned(text) => self.take_back(vec![text]),
        }
    }

    /// Puts `texts` in the editor, before whatever is there.
    pub fn take_back(&mut self, mut texts: Vec<String>) {
        if !texts.is_empty() {
            texts.extend(Some(self.editor.text()).filter(|draft| !draft.is_empty()));
            self.editor = Editor::new(&texts.join("\n\n"));
        }
    }

    fn set_activity(&mut self, label: impl Into<String>, retry_at: Option<Instant>) {
        let since = self.activity.as_ref().map_or_else(Instant::now, |activity| activity.since);
        self.activity = Some(Activity { label: label.into(), since, retry_at });
    }

    fn event(&mut self, event: Event) {
        match &event {
            Event::TurnStart | Event::ToolExecutionStart { .. } => self.set_activity("Working", None),
            Event::MessageUpdate { assistant_message_event: Delta::ToolcallStart { tool_name, .. }, .. } => {
                self.set_activity(format!("Preparing {tool_name}"), None);
            }
            Event::AutoRetryStart { attempt, max_attempts, delay_ms, .. } => {
                self.set_activity(
                    format!("Retry {attempt} of {max_attempts} in"),
                    Some(Instant::now() + Duration::from_millis(*delay_ms)),
                );
            }
            Event::CompactionStart { .. } => self.set_activity("Compacting", None),
            Event::CompactionEnd { reason: "manual", .. } | Event::AgentSettled { .. } => self.activity = None,
            Event::CompactionEnd { .. } => self.set_activity("Working", None),
            Event::QueueUpdate { steering, follow_up } => {
                let labelled = |label: &str, texts: &[String]| {
                    texts.iter().map(|text| format!("{label}: {text}")).collect::<Vec<_>>()
                };
                self.queued = [labelled("Steering", steering), labelled("Follow-up", follow_up)].concat();
            }
            Event::SessionReplaced { .. } => self.transcript = Transcript::default(),
            Event::Quit => self.next = Next::Quit,
            _ => {}
        }
        if matches!(
            &event,
            Event::AgentSettled { aborted: true, .. }
                | Event::AgentSettled { outcome: pihost_agent::Outcome::Failed(_), .. }
        ) {
            self.take_back(
                self.agent
                    .clear_queues()
                    .concat()
                    .iter()
                    .map(|message| pihost_model::text_of(message.content()))
                    .collect(),
            );
        }
        if !matches!(event, Event::MessageUpdate { .. } | Event::ToolExecutionUpdate { .. } | Event::Notice { .. }) {
            self.footer.is_stale = true;
        }
        self.transcript.apply(event);
    }

    fn leave_transcript(mut self) -> io::Result<()> {
        let (theme, mut stdout) = (self.theme.clone(), io::BufWriter::new(io::stdout()));
        self.transcript.follow();
        for row in self.transcript.rows(PARTING_ROWS, self.look(&theme)) {
            writeln!(stdout, "{}", row.to_string().trim_end())?;
        }
        let session = self.agent.session();
        if session.path().is_some_and(|path| path.exists()) {
            writeln!(
                stdout,
                "\nTo continue: pihost --session {}",
                pihost_agent::text::without_controls(&session.header().id)
            )?;
        }
        stdout.flush()
    }
}
