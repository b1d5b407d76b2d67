//! The front end's state, and its loop.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use pihost_agent::{Agent, Event, Level, Outcome};
use pihost_config::{ExitOutput, TuiMode};
use pihost_model::Delta;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::{Instant, sleep_until};

use crate::appearance::Appearance;
use crate::bindings::Bindings;
use crate::completion::Menu;
use crate::dialog::OpenDialog;
use crate::editor::Editor;
use crate::footer::Footer;
use crate::history::History;
use crate::input::Timing;
use crate::overlay::OpenOverlay;
use crate::picker::agents::Visit;
use crate::picker::{self, Picker};
use crate::terminal::Terminal;
use crate::text::code::{self, Patience};
use crate::text::{Row, clip};
use crate::transcript::Transcript;
use crate::{Start, outside};

/// The least time between frames that no key asked for.
pub const FRAME_INTERVAL: Duration = Duration::from_millis(33);
/// For a spinner, and for text that scrolls past too fast to read.
pub const SLOW_INTERVAL: Duration = Duration::from_millis(100);
/// How much of the transcript is left in the terminal on exit, and how much of that waits for its colours.
const PARTING_ROWS: usize = 10_000;
const COLOURED_PARTING_ROWS: usize = 200;

type Job = Box<dyn FnOnce(&mut App) + Send>;

/// How the front end's own tasks reach it.
#[derive(Clone)]
pub struct Jobs(UnboundedSender<Job>);

impl Jobs {
    pub fn send(&self, job: impl FnOnce(&mut App) + Send + 'static) {
        // A front end that has gone needs no news.
        let _ = self.0.send(Box::new(job));
    }
}

/// What the agent is doing, for the editor's top rule.
pub struct Activity {
    pub label: String,
    pub since: Instant,
    pub retry_at: Option<Instant>,
}

#[derive(Default, PartialEq)]
pub enum Next {
    #[default]
    Stay,
    Suspend,
    Edit,
    Quit,
    Reopen(PathBuf),
}

pub struct App {
    pub agent: Arc<Agent>,
    pub start: Start,
    pub jobs: Jobs,
    pub next: Next,
    pub keys: Bindings,
    pub appearance: Appearance,
    pub timing: Timing,
    pub transcript: Transcript,
    pub visit: Option<Visit>,
    pub editor: Editor,
    pub history: History,
    pub menu: Menu,
    pub footer: Footer,
    pub pickers: Vec<Picker>,
    pub dialog: Option<OpenDialog>,
    pub overlay: OpenOverlay,
    pub activity: Option<Activity>,
    pub queued: Vec<String>,
    /// How many of the user's own commands are running.
    pub user_commands: usize,
    /// A word in the editor's bottom rule, until the next key.
    pub flash: String,
    /// Operating-system commands for the terminal, each with its code.
    pub signals: Vec<(&'static str, String)>,
    /// As last drawn: the transcript's rows on the screen, and when the next frame is due if nothing else happens.
    pub transcript_area: std::ops::Range<usize>,
    pub next_frame: Option<Duration>,
    pub is_rushing: bool,
    /// In regular mode, set when another transcript is to be printed: the words that mark the break.
    pub fresh: Option<String>,
}

/// Runs until the user quits. Gives the session to start again on, if they have chosen one from another folder.
pub async fn run(
    mut terminal: Terminal,
    agent: &Arc<Agent>,
    events: &mut UnboundedReceiver<Event>,
    start: Start,
) -> Result<Option<PathBuf>> {
    let (sender, mut jobs) = mpsc::unbounded_channel();
    let mut app = App::new(agent.clone(), start, Jobs(sender), terminal.is_light());
    let (mut drawn_at, mut frame_due) = (Instant::now(), Some(Instant::now()));
    loop {
        app.configure(&mut terminal);
        match std::mem::take(&mut app.next) {
            Next::Stay => {}
            Next::Quit => return app.leave(&mut terminal).map(|()| None),
            Next::Reopen(path) => return Ok(Some(path)),
            away => {
                terminal.release();
                if away == Next::Edit {
                    outside::edit(&mut app).await
                } else {
                    outside::suspend()?
                }
                frame_due = Some(drawn_at);
            }
        }
        let soon = Some(drawn_at + if app.is_rushing { SLOW_INTERVAL } else { FRAME_INTERVAL });
        // A frame that is due soon takes in whatever has come by then, so nothing else needs to wake us.
        let (is_resting, held) = (frame_due.is_none() || frame_due > soon, app.timing.held_until());
        tokio::select! {
            biased;
            input = terminal.next_input(), if held.is_none() => {
                app.catch_up_with(events);
                outside::HAS_LENT_TERMINAL.store(false, Ordering::Relaxed);
                app.input(input?);
                frame_due = Some(drawn_at);
            }
            Some(job) = jobs.recv() => {
                app.catch_up_with(events);
                job(&mut app);
                app.menu.close_if_stale(&app.editor);
                app.release_keys(false);
                frame_due = Some(drawn_at);
            }
            // After the keys, so that those already waiting share one frame.
            () = until(frame_due) => {
                app.catch_up_with(events);
                app.configure(&mut terminal);
                app.present(&mut terminal)?;
                drawn_at = Instant::now();
                frame_due = app.next_frame.map(|wait| drawn_at + wait);
            }
            Some(event) = events.recv(), if is_resting => {
                app.event(event);
                frame_due = soon;
            }
            () = agent.screen.changed(), if is_resting || held.is_some() => {
                app.release_keys(false);
                frame_due = frame_due.min(soon).or(soon);
            }
            () = code::COLOURED.notified(), if is_resting => frame_due = soon,
            () = until(held) => {
                app.release_keys(true);
                frame_due = Some(drawn_at);
            }
        }
    }
}

/// A moment that has passed is not rounded up to the timer's next tick.
pub async fn until(moment: Option<Instant>) {
    match moment {
        Some(moment) if moment <= Instant::now() => {}
        Some(moment) => sleep_until(moment).await,
        None => std::future::pending().await,
    }
}

impl App {
    fn new(agent: Arc<Agent>, start: Start, jobs: Jobs, is_light: bool) -> Self {
        let transcript = Transcript::of(agent.session().context(), false);
        let mut app = Self {
            signals: start.title.iter().map(|title| ("2", title.clone())).collect(),
            appearance: Appearance::new(&agent, is_light),
            footer: Footer::of(&agent),
            agent,
            start,
            jobs,
            transcript,
            visit: None,
            next: Next::Stay,
            keys: Bindings::default(),
            timing: Timing::default(),
            editor: Editor::default(),
            history: History::default(),
            menu: Menu::default(),
            pickers: Vec::new(),
            dialog: None,
            overlay: OpenOverlay::default(),
            activity: None,
            queued: Vec::new(),
            user_commands: 0,
            flash: String::new(),
            transcript_area: 0..0,
            next_frame: None,
            is_rushing: false,
            fresh: Some(String::new()),
        };
        app.take_settings();
        if app.start.is_verbose {
            app.spawn(|agent| async move {
                agent.hooks().ready().await;
                Ok(|app: &mut App| app.transcript.report(crate::commands::inventory(&app.agent)))
            });
        }
        match app.start.picks_session.then(|| picker::sessions::resume(&app, true)) {
            Some(Ok(picker)) => app.open(picker),
            _ => app.send_first_prompts(),
        }
        app
    }

    /// Runs `work` in the background, and then the job that it gives. A failure is shown.
    pub fn spawn<Work, Then>(&self, work: impl FnOnce(Arc<Agent>) -> Work)
    where
        Work: Future<Output = Result<Then>> + Send + 'static,
        Then: FnOnce(&mut App) + Send + 'static,
    {
        let (work, jobs) = (work(self.agent.clone()), self.jobs.clone());
        tokio::spawn(async move {
            let outcome = work.await;
            jobs.send(|app| match outcome {
                Ok(then) => then(app),
                Err(error) => app.fail(&error),
            });
        });
    }

    /// As [`Self::spawn`]. What is queued was meant for the conversation as it is, so the user gets it back.
    pub fn change_session<Work, Then>(&mut self, work: impl FnOnce(Arc<Agent>) -> Work)
    where
        Work: Future<Output = Result<Then>> + Send + 'static,
        Then: FnOnce(&mut App) + Send + 'static,
    {
        self.take_back_queued();
        self.spawn(work);
    }

    pub fn fail(&mut self, error: &anyhow::Error) {
        self.own_transcript().note(Level::Error, format!("{error:#}"));
    }

    fn present(&mut self, terminal: &mut Terminal) -> Result<()> {
        {
            let mut screen = self.agent.screen.read();
            self.signals.extend(screen.title.take().map(|title| ("2", title)));
            self.signals.extend(screen.alert.take().map(|alert| ("9", alert)));
            screen.editor_text.take().into_iter().for_each(|text| self.editor.set(&text));
        }
        self.menu.close_if_stale(&self.editor);
        self.signals.drain(..).try_for_each(|(code, text)| terminal.command(code, &text))?;
        terminal.draw(|width, height| self.frame(width, height))
    }

    pub fn set_activity(&mut self, label: impl Into<String>, retry_at: Option<Instant>) {
        let since = self.activity.as_ref().map_or_else(Instant::now, |activity| activity.since);
        self.activity = Some(Activity { label: label.into(), since, retry_at });
    }

    fn catch_up_with(&mut self, events: &mut UnboundedReceiver<Event>) {
        std::iter::from_fn(|| events.try_recv().ok()).for_each(|event| self.event(event));
    }

    fn event(&mut self, event: Event) {
        if let Event::Watched { id, event } = event {
            return self.watched_event(&id, *event);
        }
        let was_busy = self.activity.is_some();
        match &event {
            Event::MessageUpdate { assistant_message_event: Delta::ToolcallStart { tool_name, .. }, .. } => {
                self.set_activity(format!("Preparing {tool_name}"), None);
            }
            Event::MessageUpdate { .. } | Event::ToolExecutionUpdate { .. } => {
                return self.own_transcript().apply(event);
            }
            Event::TurnStart | Event::ToolExecutionStart { .. } => self.set_activity("Working", None),
            Event::AutoRetryStart { attempt, max_attempts, delay_ms, .. }
            | Event::SummarizationRetryScheduled { attempt, max_attempts, delay_ms, .. } => {
                self.set_activity(
                    format!("Retry {attempt} of {max_attempts} in"),
                    Some(Instant::now() + Duration::from_millis(*delay_ms)),
                );
            }
            Event::CompactionStart { .. } => self.set_activity("Compacting", None),
            Event::SummarizationRetryAttemptStart { .. } => self.set_activity("Summarising", None),
            Event::CompactionEnd { reason: "manual", aborted, .. } => {
                self.activity = None;
                if *aborted {
                    self.take_back_queued();
                }
            }
            Event::CompactionEnd { .. } => self.set_activity("Working", None),
            Event::AgentSettled { outcome, .. } => {
                self.activity = None;
                if *outcome != Outcome::Completed {
                    self.take_back_queued();
                }
            }
            Event::QueueUpdate { steering, follow_up } => {
                let labelled = |label: &str, texts: &[String]| {
                    texts.iter().map(|text| format!("{label}: {text}")).collect::<Vec<_>>()
                };
                self.queued = [labelled("Steering", steering), labelled("Follow-up", follow_up)].concat();
            }
            Event::SessionReplaced { reason } => {
                self.end_visit();
                self.transcript = Transcript::of(self.agent.session().context(), false);
                self.fresh = Some(
                    [("new", "new session"), ("tree", "another branch")]
                        .iter()
                        .find(|(own, _)| own == reason)
                        .map_or("another session", |(_, words)| words)
                        .into(),
                );
            }
            Event::SettingsChanged => self.take_settings(),
            Event::Reopen(path) => self.next = Next::Reopen(path.clone()),
            Event::Quit => self.next = Next::Quit,
            _ => {}
        }
        if was_busy != self.activity.is_some() && self.agent.settings().terminal.show_terminal_progress {
            self.signals.push(("9", if was_busy { "4;0" } else { "4;3" }.into()));
        }
        self.footer.is_stale = true;
        self.own_transcript().apply(event);
    }

    fn leave(mut self, terminal: &mut Terminal) -> Result<()> {
        self.end_visit();
        let (settings, look) = (self.agent.settings(), self.appearance.look());
        if self.activity.is_some() && settings.terminal.show_terminal_progress {
            terminal.command("9", "4;0")?;
        }
        let mut rows = match (self.appearance.mode, settings.fullscreen_exit_output) {
            (TuiMode::Regular, _) => self.transcript.take_finished(true, look).0,
            (_, ExitOutput::Transcript) => self.transcript.last_rows(PARTING_ROWS, 0, look),
            (_, ExitOutput::ResumeHint) => Vec::new(),
        };
        let older = rows.len().saturating_sub(COLOURED_PARTING_ROWS);
        code::colour(&mut rows[older..], look.pen, Patience::Wait);
        code::colour(&mut rows[..older], look.pen, Patience::None);
        terminal.leave(&rows)?;
        let session = self.agent.session();
        if session.path().is_some_and(|path| path.exists()) {
            let hint = clip([format!("To continue: pihost --session {}", session.header().id).into()], 200);
            terminal.say(&[Row::default(), hint])?;
        }
        Ok(())
    }
}
