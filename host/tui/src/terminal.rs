//! Taking over the terminal, and giving it back however pihost ends.

use std::io::{self, BufWriter, Stdout, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};

use anyhow::{Context, Result};
use crossterm::event::{Event, EventStream, KeyEventKind};
use crossterm::terminal::{BeginSynchronizedUpdate, EndSynchronizedUpdate};
use futures_util::StreamExt;
use pihost_agent::screen::Dialog;
use pihost_agent::text::without_controls;
use pihost_config::Theme;
use ratatui::Frame;
use ratatui::backend::CrosstermBackend;

use crate::dialog::OpenDialog;

/// The saved title, the other screen, bracketed paste, wheel reports, and keys such as Shift+Enter told apart.
const ENTER: &str = "\x1b[22;0t\x1b[?1049h\x1b[?2004h\x1b[?1000h\x1b[?1006h\x1b[>1u";
const LEAVE: &str = "\x1b[?2026l\x1b[<u\x1b[?1006l\x1b[?1000l\x1b[?2004l\x1b[0m\x1b[?1049l\x1b[?25h\x1b[23;0t";

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// The terminal is taken over at the first frame, so an error before then prints as usual.
#[derive(Default)]
pub struct Terminal(Option<Box<Taken>>);

struct Taken {
    screen: std::mem::ManuallyDrop<ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    events: EventStream,
}

fn send(sequence: &str) -> io::Result<()> {
    let mut stdout = io::stdout();
    stdout.write_all(sequence.as_bytes()).and_then(|()| stdout.flush())
}

/// The terminal may be gone, and then there is nothing to restore.
fn restore() {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        let _ = send(LEAVE);
        let _ = crossterm::terminal::disable_raw_mode();
    }
}

fn restore_before_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        // Other threads' panics are caught and become errors.
        if std::thread::current().name() == Some("main") {
            restore();
            report(panic);
        }
    }));
}

impl Terminal {
    fn taken(&mut self) -> Result<&mut Taken> {
        if self.0.is_none() {
            static HOOK: Once = Once::new();
            HOOK.call_once(restore_before_panics);
            crossterm::terminal::enable_raw_mode().context("cannot use this terminal. For one without, use --print")?;
            IS_TAKEN.store(true, Ordering::SeqCst);
            send(ENTER)?;
            // Ratatui's own clean-up panics once the terminal has closed, and `restore` does its work.
            let screen = std::mem::ManuallyDrop::new(ratatui::Terminal::new(CrosstermBackend::new(
                BufWriter::with_capacity(1 << 16, io::stdout()),
            ))?);
            self.0 = Some(Box::new(Taken { screen, events: EventStream::new() }));
        }
        self.0.as_deref_mut().context("the terminal was just taken")
    }

    pub(crate) fn draw(&mut self, paint: impl FnOnce(&mut Frame)) -> Result<()> {
        let screen = &mut self.taken()?.screen;
        // A terminal that knows these marks never shows half a frame.
        crossterm::queue!(screen.backend_mut(), BeginSynchronizedUpdate)?;
        screen.draw(paint)?;
        Ok(crossterm::execute!(screen.backend_mut(), EndSynchronizedUpdate)?)
    }

    /// The next key press, paste, wheel turn or resize.
    pub(crate) async fn next_event(&mut self) -> Result<Event> {
        loop {
            match self.taken()?.events.next().await.context("the terminal has closed")?? {
                Event::Key(key) if key.kind == KeyEventKind::Release => {}
                event => return Ok(event),
            }
        }
    }

    /// Sends an operating-system command, such as 2 for the title, with text that cannot end it early.
    pub(crate) fn command(&mut self, code: &str, text: &str) -> Result<()> {
        self.taken()?;
        Ok(send(&format!("\x1b]{code};{}\x07", without_controls(text).replace(['\n', '\t'], " ")))?)
    }

    /// Gives the terminal back. The next frame takes it again.
    pub(crate) fn release(&mut self) {
        self.0 = None;
        restore();
    }

    /// Shows one dialog by itself, before there is a session.
    pub async fn ask(&mut self, dialog: Dialog) -> Result<Option<String>> {
        let theme = &Theme::usual(false);
        let mut open = OpenDialog::new(Arc::new(dialog));
        loop {
            self.draw(|frame| {
                let area = frame.area();
                let shape = open.shape(area.width.into(), area.height.into(), theme);
                open.draw(shape, frame, area);
            })?;
            match self.next_event().await? {
                Event::Key(key) => {
                    if let Some(answer) = open.key(key) {
                        return Ok(answer);
                    }
                }
                Event::Paste(text) => open.paste(&text),
                _ => {}
            }
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.release();
    }
}
