//! Taking over the terminal, and giving it back however pihost ends.

pub mod abilities;
pub mod clipboard;
pub mod input;
mod painter;

use std::io::{self, Write};
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Once};
use std::time::Duration;

use abilities::{Abilities, seems_light, variable};
use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use input::{Decoder, Input};
pub use painter::Frame;
use painter::Painter;
use parking_lot::Mutex;
use pihost_agent::screen::Dialog;
use pihost_agent::text::without_controls;
use pihost_config::{Theme, TuiMode};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::stdio::{stdin, stdout};
use rustix::termios::{self, OptionalActions, QueueSelector, Termios};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::Instant;

use crate::bindings::Bindings;
use crate::dialog::OpenDialog;
use crate::text::{Pen, Row};
use crate::timing::until;

/// The other screen, with reports of the wheel and of dragging.
const ENTER_FULLSCREEN: &str = "\x1b[?1049h\x1b[?1000h\x1b[?1002h\x1b[?1006h";
const LEAVE_FULLSCREEN: &str = "\x1b[?1006l\x1b[?1002l\x1b[?1000l\x1b[?1049l";
/// The saved title, bracketed paste, and keys such as Shift+Enter told apart in either protocol.
const ENTER: &str = "\x1b[22;0t\x1b[?2004h\x1b[>5u\x1b[>4;2m";
const LEAVE: &str = "\x1b[?2026l\x1b[>4m\x1b[<u\x1b[?2004l\x1b[0m\x1b[?7h\x1b[?25h\x1b[23;0t";
const ASK_BACKGROUND: &str = "\x1b]11;?\x07";

/// The terminal's own settings, for as long as we have it. The panic hook needs them too.
static TAKEN: Mutex<Option<(Termios, TuiMode)>> = Mutex::new(None);

/// An operating-system command.
pub(crate) enum Osc {
    Title(String),
    Alert(String),
    Copy(String),
    Progress { is_busy: bool },
}

/// The terminal is taken over at the first frame, so an error before then prints as usual.
pub struct Terminal(Box<State>);

struct State {
    painter: Painter,
    mode: TuiMode,
    decoder: Decoder,
    sources: Option<(AsyncFd<BorrowedFd<'static>>, Signal)>,
    last_read: Instant,
    is_light: bool,
    has_asked_background: bool,
}

impl Default for Terminal {
    fn default() -> Self {
        Self(Box::new(State {
            painter: Painter::new(Abilities::detect(&Default::default()), measure()),
            mode: TuiMode::Fullscreen,
            decoder: Decoder::default(),
            sources: None,
            last_read: Instant::now(),
            is_light: seems_light(),
            has_asked_background: false,
        }))
    }
}

fn measure() -> (usize, usize) {
    let size = termios::tcgetwinsize(stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
    size.map_or((80, 24), |size| (size.ws_col.into(), size.ws_row.into()))
}

fn send(sequence: &str) -> io::Result<()> {
    // Standard output's own buffer would split a frame at its last line feed.
    struct Unbuffered;

    impl Write for Unbuffered {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            loop {
                match rustix::io::write(stdout(), bytes) {
                    // Another program may have left the terminal non-blocking.
                    Err(rustix::io::Errno::AGAIN) => _ = poll(&mut [PollFd::new(&stdout(), PollFlags::OUT)], None),
                    written => return Ok(written?),
                }
            }
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    Unbuffered.write_all(sequence.as_bytes())
}

/// The terminal may be gone, and then there is nothing to restore.
fn restore() {
    if let Some((settings, mode)) = TAKEN.lock().take() {
        let _ = send(&[LEAVE, if mode == TuiMode::Fullscreen { LEAVE_FULLSCREEN } else { "" }].concat());
        // Mouse reports and encoded keys that we have not read would otherwise be typed at the shell.
        let _ = termios::tcflush(stdin(), QueueSelector::IFlush);
        let _ = termios::tcsetattr(stdin(), OptionalActions::Now, &settings);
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

/// How long an Escape waits for the rest of a sequence.
fn escape_timeout() -> Duration {
    let usual = if variable("SSH_CONNECTION").is_empty() { 20 } else { 100 };
    Duration::from_millis(variable("PI_TUI_ESC_TIMEOUT").parse().unwrap_or(usual))
}

impl Terminal {
    fn take(&mut self) -> Result<()> {
        static HOOK: Once = Once::new();
        let state = &mut *self.0;
        if TAKEN.lock().is_some() {
            return Ok(());
        }
        HOOK.call_once(restore_before_panics);
        let settings = termios::tcgetattr(stdin()).context("cannot use this terminal. For one without, use --print")?;
        let mut raw = settings.clone();
        raw.make_raw();
        if state.sources.is_none() {
            #[expect(unsafe_code, reason = "standard input stays open, and the same, for as long as pihost runs")]
            let keyboard =
                unsafe { AsyncFd::register_with_interest(stdin(), Interest::READABLE) }.map_err(io::Error::from)?;
            state.sources = Some((keyboard, signal(SignalKind::window_change())?));
        }
        termios::tcsetattr(stdin(), OptionalActions::Now, &raw)?;
        *TAKEN.lock() = Some((settings, state.mode));
        state.painter.size = measure();
        state.painter.reset();
        let question = if std::mem::replace(&mut state.has_asked_background, true) { "" } else { ASK_BACKGROUND };
        Ok(send(&[if state.mode == TuiMode::Fullscreen { ENTER_FULLSCREEN } else { "" }, ENTER, question].concat())?)
    }

    pub(crate) fn configure(&mut self, mode: TuiMode, abilities: Abilities) {
        if mode != self.0.mode {
            self.release();
        }
        (self.0.mode, self.0.painter.abilities) = (mode, abilities);
    }

    pub(crate) fn is_light(&self) -> bool {
        self.0.is_light
    }

    /// `lay_out` takes the columns and the rows.
    pub(crate) fn draw(&mut self, lay_out: impl FnOnce(usize, usize) -> Frame) -> Result<()> {
        self.take()?;
        let State { painter, mode, .. } = &mut *self.0;
        // A resize may not have been signalled yet.
        if let Some(size) = Some(measure()).filter(|size| *size != painter.size) {
            painter.resize(size);
        }
        let frame = lay_out(painter.size.0, painter.size.1);
        Ok(send(&if *mode == TuiMode::Fullscreen { painter.fullscreen(&frame) } else { painter.regular(&frame) })?)
    }

    /// It is safe to drop this future and call again.
    pub(crate) async fn next_input(&mut self) -> Result<Input> {
        self.take()?;
        let State { decoder, sources, last_read, is_light, painter, .. } = &mut *self.0;
        let (keyboard, resizes) = sources.as_mut().context("the terminal was just taken")?;
        loop {
            if let Some(input) = decoder.pop() {
                if let Input::Background { is_light: answer } = input {
                    *is_light = answer;
                }
                return Ok(input);
            }
            // The descriptor is shared with the shell, so it stays blocking, and is read only when that will not block.
            if poll(&mut [PollFd::new(&stdin(), PollFlags::IN)], Some(&Timespec::default()))
                .is_ok_and(|ready| ready > 0)
            {
                let mut bytes = [0; 4096];
                let length = rustix::io::read(stdin(), &mut bytes).unwrap_or(0);
                ensure!(length > 0, "the terminal has closed");
                decoder.feed(&bytes[..length]);
                *last_read = Instant::now();
                continue;
            }
            let undecided = decoder.is_undecided().then(|| *last_read + escape_timeout());
            tokio::select! {
                ready = keyboard.readable() => ready?.clear_ready(),
                _ = resizes.recv() => {
                    painter.resize(measure());
                    return Ok(Input::Resize);
                }
                () = until(undecided) => if let Some(input) = decoder.decide() {
                    return Ok(input);
                },
            }
        }
    }

    /// No text can end the command early.
    pub(crate) fn command(&mut self, command: Osc) -> Result<()> {
        self.take()?;
        let (code, text) = match command {
            Osc::Title(title) => (2, title),
            Osc::Alert(alert) => (9, alert),
            Osc::Copy(text) => (52, format!("c;{}", STANDARD.encode(text))),
            Osc::Progress { is_busy } => (9, if is_busy { "4;3" } else { "4;0" }.into()),
        };
        Ok(send(&format!("\x1b]{code};{}\x07", without_controls(&text).replace(['\n', '\t'], " ")))?)
    }

    /// Gives the terminal back. The next frame takes it again.
    pub(crate) fn release(&mut self) {
        if self.0.mode == TuiMode::Regular && TAKEN.lock().is_some() {
            let _ = send(&self.0.painter.erase());
        }
        restore();
    }

    /// Gives the terminal back, and writes `rows` to it as ordinary output.
    pub(crate) fn leave(&mut self, rows: &[Row]) -> io::Result<()> {
        self.release();
        self.0.painter.reset();
        send(&self.0.painter.print(rows))
    }

    /// After [`Self::leave`]. The terminal wraps the text, so that a command in it can be copied whole.
    pub(crate) fn say(&self, text: &str) -> io::Result<()> {
        send(&without_controls(text))
    }

    /// Shows one dialog by itself, before there is a session.
    pub async fn ask(&mut self, dialog: Dialog) -> Result<Option<String>> {
        let (mut open, keys) = (OpenDialog::new(Arc::new(dialog)), Bindings::default());
        loop {
            let pen = Pen::new(Theme::usual(self.is_light()).into());
            self.draw(|width, height| Frame { rows: open.rows(width, height, &pen), ..Frame::default() })?;
            match self.next_input().await? {
                Input::Key(key) if let Some(answer) = open.key(&key, &keys) => return Ok(answer),
                Input::Paste(text) => open.paste(&text),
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

#[cfg(test)]
mod tests {
    use std::process::{Command, exit};

    use pihost_e2e::Pty;

    use super::*;

    const IS_CHILD: &str = "PIHOST_TEST_PANIC";

    /// As in pihost, the panic is on the main thread and ends the process at once, so that nothing is dropped.
    #[tokio::main(flavor = "current_thread")]
    async fn draw_and_panic() {
        std::panic::set_hook(Box::new(|panic| {
            eprintln!("{panic}");
            exit(101);
        }));
        Terminal::default().draw(|_, _| panic!("the frame is broken")).unwrap();
    }

    /// No input makes the binary panic, so this test runs itself on a terminal.
    #[test]
    fn a_panic_gives_the_terminal_back_before_it_is_reported() {
        if std::env::var_os(IS_CHILD).is_some() {
            return std::thread::Builder::new().name("main".into()).spawn(draw_and_panic).unwrap().join().unwrap();
        }
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--nocapture", "a_panic_gives_the_terminal_back"]).env(IS_CHILD, "1");
        let mut tui = Pty::start(child, 80, 24);
        assert_eq!(tui.exit_code(), Some(101));
        tui.wait_for("the frame is broken");
        assert!(tui.raw().contains(ENTER_FULLSCREEN) && tui.is_restored());
    }
}
