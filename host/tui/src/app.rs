//! The front end's state, and its loop.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use pihost_agent::{Agent, Event, Level};
use pihost_config::{ExitOutput, TuiMode};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::Instant;

use crate::appearance::Appearance;
use crate::bindings::Bindings;
use crate::completion::Menu;
use crate::dialog::OpenDialog;
use crate::editor::Editor;
use crate::events::Activity;
use crate::footer::Footer;
use crate::history::History;
use crate::overlay::OpenOverlay;
use crate::picker::{self, Picker};
use crate::terminal::{Osc, Terminal};
use crate::text::code::{self, Patience};
use crate::timing::{Timing, until};
use crate::transcript::Transcript;
use crate::visit::Visit;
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

#[derive(Clone, Default, PartialEq)]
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
    /// Whether a dialog is held back until the user pauses.
    pub is_question_waiting: bool,
    pub overlay: OpenOverlay,
    pub activity: Option<Activity>,
    pub queued: Vec<String>,
    /// How many of the user's own commands are running.
    pub user_commands: usize,
    /// A word in the editor's bottom rule, until the next key.
    pub flash: String,
    /// For the terminal, before the next frame.
    pub signals: Vec<Osc>,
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
                app.release_keys_if_answered();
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
                app.release_keys_if_answered();
                frame_due = frame_due.min(soon).or(soon);
            }
            () = code::COLOURED.notified(), if is_resting => frame_due = soon,
            () = until(held) => {
                app.release_keys();
                frame_due = Some(drawn_at);
            }
        }
    }
}

impl App {
    fn new(agent: Arc<Agent>, start: Start, jobs: Jobs, is_light: bool) -> Self {
        let transcript = Transcript::of(agent.session().context());
        let mut app = Self {
            signals: Vec::from_iter(start.title.clone().map(Osc::Title)),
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
            is_question_waiting: false,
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
        match app.start.picks_session.then(|| picker::sessions::resume(&app, Next::Quit)) {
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
            self.signals.extend(screen.title.take().map(Osc::Title));
            self.signals.extend(screen.alert.take().map(Osc::Alert));
            screen.editor_text.take().into_iter().for_each(|text| self.editor.set(&text));
        }
        self.menu.close_if_stale(&self.editor);
        self.signals.drain(..).try_for_each(|command| terminal.command(command))?;
        terminal.draw(|width, height| self.frame(width, height))
    }

    fn leave(mut self, terminal: &mut Terminal) -> Result<()> {
        self.end_visit();
        let (settings, look) = (self.agent.settings(), self.appearance.look());
        if self.activity.is_some() && settings.terminal.show_terminal_progress {
            terminal.command(Osc::Progress { is_busy: false })?;
        }
        let mut rows = match (self.appearance.mode, settings.fullscreen_exit_output) {
            (TuiMode::Regular, _) => self.transcript.unprinted_rows(look),
            (_, ExitOutput::Transcript) => self.transcript.last_rows(PARTING_ROWS, 0, look),
            (_, ExitOutput::ResumeHint) => Vec::new(),
        };
        let older = rows.len().saturating_sub(COLOURED_PARTING_ROWS);
        code::colour(&mut rows[older..], look.pen, Patience::Wait);
        code::colour(&mut rows[..older], look.pen, Patience::None);
        terminal.leave(&rows)?;
        let session = self.agent.session();
        if session.path().is_some_and(|path| path.exists()) {
            terminal.say(&format!("\nTo continue: pihost --session {}\n", session.header().id))?;
        }
        Ok(())
    }
}
