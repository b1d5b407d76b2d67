//! pihost on a pseudo-terminal, with an emulator that shows what a person would see.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::fs::OFlags;
use rustix::process::{Pid, Signal};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, Winsize};

use crate::{PATIENCE, wait_until};

pub struct Pty {
    master: File,
    child: Child,
    /// The emulator, and every byte that it has been sent.
    seen: Arc<Mutex<(vt100::Parser, Vec<u8>)>>,
}

fn emulator(columns: u16, rows: u16) -> vt100::Parser {
    vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 1000)
}

/// How much of `output` can be shown. Like a real terminal, we hold back a frame until its end has come.
fn whole_frames(output: &[u8]) -> usize {
    let last = |mark: &[u8]| output.windows(mark.len()).rposition(|window| window == mark);
    last(b"\x1b[?2026h").filter(|start| last(b"\x1b[?2026l") < Some(*start)).unwrap_or(output.len())
}

fn locate(screen: &str, text: &str) -> Option<(u16, u16)> {
    let mut rows = (0..).zip(screen.lines());
    rows.find_map(|(number, row)| Some((number, row[..row.find(text)?].chars().count().try_into().unwrap())))
}

impl Pty {
    pub fn start(mut command: Command, columns: u16, rows: u16) -> Self {
        let master = File::from(pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap());
        pty::grantpt(&master).and_then(|()| pty::unlockpt(&master)).unwrap();
        termios::tcsetwinsize(&master, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let name = pty::ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
        let slave =
            || File::options().read(true).write(true).custom_flags(OFlags::NOCTTY.bits() as i32).open(&name).unwrap();
        command.stdin(slave()).stdout(slave()).stderr(slave());
        // SAFETY: both are plain system calls, which are safe between fork and exec.
        unsafe {
            command.pre_exec(|| {
                Ok(rustix::process::setsid().and_then(|_| rustix::process::ioctl_tiocsctty(rustix::stdio::stdin()))?)
            })
        };
        let (child, seen) = (command.spawn().unwrap(), Arc::new(Mutex::new((emulator(columns, rows), Vec::new()))));
        let (mut reader, shared) = (master.try_clone().unwrap(), seen.clone());
        std::thread::spawn(move || {
            let (mut chunk, mut shown) = (vec![0; 1 << 16], 0);
            while let Ok(length @ 1..) = reader.read(&mut chunk) {
                let (parser, bytes) = &mut *shared.lock().unwrap();
                bytes.extend_from_slice(&chunk[..length]);
                let whole = shown + whole_frames(&bytes[shown..]);
                parser.process(&bytes[shown..whole]);
                shown = whole;
            }
        });
        Self { master, child, seen }
    }

    /// The rows on the screen.
    pub fn screen(&self) -> String {
        self.seen.lock().unwrap().0.screen().rows(0, u16::MAX).map(|row| row.trim_end().to_owned() + "\n").collect()
    }

    /// The rows that have scrolled off the top, and then the screen.
    pub fn history(&self) -> String {
        let mut screen = self.seen.lock().unwrap().0.screen().clone();
        let mut rows = Vec::new();
        for offset in (1..=screen.scrollback_len()).rev() {
            screen.set_scrollback(offset);
            rows.extend(screen.rows(0, u16::MAX).next());
        }
        screen.set_scrollback(0);
        rows.into_iter().chain(screen.rows(0, u16::MAX)).map(|row| row.trim_end().to_owned() + "\n").collect()
    }

    /// The row and column at which the screen first shows `text`. The characters before it must be narrow.
    #[track_caller]
    pub fn position(&self, text: &str) -> (u16, u16) {
        locate(&self.wait_for(text), text).unwrap()
    }

    /// The first cell of `text`, for its colours, once the screen shows it.
    #[track_caller]
    pub fn cell(&self, text: &str) -> vt100::Cell {
        let mut cell = None;
        wait_until(&format!("the screen shows {text:?}"), || {
            let seen = self.seen.lock().unwrap();
            let rows = seen.0.screen().rows(0, u16::MAX).collect::<Vec<_>>().join("\n");
            cell = locate(&rows, text).and_then(|(row, column)| seen.0.screen().cell(row, column).cloned());
            cell.is_some()
        });
        cell.unwrap()
    }

    /// Whether some row was too wide, so that the terminal had to wrap it.
    pub fn has_overflowed(&self) -> bool {
        let seen = self.seen.lock().unwrap();
        (0..seen.0.screen().size().0.get()).any(|row| seen.0.screen().row_wrapped(row))
    }

    /// Everything written to the terminal so far, escape sequences included.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.seen.lock().unwrap().1).into()
    }

    /// Row and column.
    pub fn cursor(&self) -> (u16, u16) {
        self.seen.lock().unwrap().0.screen().cursor_position()
    }

    #[track_caller]
    pub fn wait_for_screen(&self, what: &str, condition: impl Fn(&str) -> bool) -> String {
        let started = Instant::now();
        loop {
            let screen = self.screen();
            if condition(&screen) {
                return screen;
            }
            assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}. The screen:\n{screen}");
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// Gives the screen once it shows `text`.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        self.wait_for_screen(&format!("{text:?}"), |screen| screen.contains(text))
    }

    #[track_caller]
    pub fn wait_until_gone(&self, text: &str) -> String {
        self.wait_for_screen(&format!("{text:?} to go"), |screen| !screen.contains(text))
    }

    /// Types keys, once pihost has the terminal. Enter is `\r`.
    #[track_caller]
    pub fn send(&self, keys: &str) {
        self.wait_for_screen("raw mode", |_| !self.echoes());
        self.send_at_once(keys);
    }

    /// Types keys for whichever program has the terminal.
    pub fn send_at_once(&self, keys: &str) {
        (&self.master).write_all(keys.as_bytes()).unwrap();
    }

    /// Unlike a bare `\x1b`, it cannot run together with the next key.
    pub fn escape(&self) {
        self.send("\x1b[27u");
    }

    #[track_caller]
    pub fn submit(&self, prompt: &str) {
        self.send(&format!("{prompt}\r"));
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        self.seen.lock().unwrap().0.screen_mut().set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        termios::tcsetwinsize(&self.master, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn echoes(&self) -> bool {
        termios::tcgetattr(&self.master).unwrap().local_modes.contains(LocalModes::ECHO)
    }

    /// Whether every mode that pihost changes is as a shell expects it.
    pub fn is_restored(&self) -> bool {
        let seen = self.seen.lock().unwrap();
        let screen = seen.0.screen();
        let has_mouse = screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
        self.echoes() && !screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste() && !has_mouse
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        wait_until("pihost exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
