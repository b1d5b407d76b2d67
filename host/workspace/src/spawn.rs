//! Starts commands, and makes sure that none outlives pihost.
//!
//! Commands are children of a small helper: pihost's own binary, run again with [`HELPER_FLAG`]. The helper adopts
//! their orphans, so a server started by one command is there for the next. When its socket closes, which happens
//! however pihost ends, it kills everything beneath it. Confined commands have helpers of their own, one for each
//! set of revealed files.

#[cfg(target_os = "linux")]
mod broker;
mod helper;
#[cfg(target_os = "linux")]
mod limited;
#[cfg(not(target_os = "linux"))]
mod limited {
    use std::io;
    use std::path::Path;
    use std::process::{Child, Command};

    pub fn spawn(_: &mut Command, _: crate::confine::Limited, _: &Path) -> io::Result<Child> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
#[cfg(target_os = "linux")]
mod namespace;
#[cfg(not(target_os = "linux"))]
mod namespace {
    pub fn enter(_: super::Mode) -> std::io::Result<()> {
        Err(std::io::ErrorKind::Unsupported.into())
    }

    pub fn apply(_: &crate::Cell) -> std::io::Result<()> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::io::{self, BufRead, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

pub use helper::serve;
use parking_lot::Mutex;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;

use crate::confine::Cell;

/// A binary that uses a [`Spawner`] must call [`serve`] when this is its first argument.
pub const HELPER_FLAG: &str = "--internal-spawner";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Launch {
    pub program: String,
    pub arguments: Vec<String>,
    pub cwd: PathBuf,
    pub env: Vec<(String, String)>,
    /// Whether standard error has a pipe of its own, or joins standard output.
    pub separate_stderr: bool,
    /// Whether standard input is a pipe, or empty.
    pub piped_stdin: bool,
    /// Whether its exit ends the rest of its process group, which otherwise lives until pihost exits.
    pub ends_its_group: bool,
    /// `None` runs it unconfined.
    pub cell: Option<Cell>,
}

/// What a helper does to itself before it starts any command.
#[derive(Clone, Copy, Default, Eq, Hash, PartialEq)]
enum Mode {
    #[default]
    Plain,
    Confined,
    Sandboxed,
    ReadOnly,
}

impl Mode {
    const ALL: [Self; 4] = [Self::Plain, Self::Confined, Self::Sandboxed, Self::ReadOnly];

    /// As the helper's argument.
    fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Confined => "confined",
            Self::Sandboxed => "sandboxed",
            Self::ReadOnly => "read-only",
        }
    }
}

/// What sets one helper apart from another.
#[derive(Default, Eq, Hash, PartialEq)]
struct Kind {
    mode: Mode,
    revealed: Vec<PathBuf>,
    /// Limited commands are kept apart, or they could reach a writable view through another's `/proc` entry.
    is_limited: bool,
    notes: Option<PathBuf>,
}

impl Kind {
    fn of(cell: &Cell) -> Self {
        let mode = match cell.write_roots {
            _ if cell.is_read_only => Mode::ReadOnly,
            Some(_) => Mode::Sandboxed,
            None => Mode::Confined,
        };
        Self { mode, revealed: cell.revealed.clone(), is_limited: cell.limited.is_some(), notes: cell.notes.clone() }
    }
}

const CONFINEMENT_REMEDY: &str =
    "Confinement needs Linux 5.12 or later, with unprivileged user namespaces allowed; see docs/security.md.";

/// The helper's one message about a command: its exit code, or why it did not start.
type Outcome = Result<i32, String>;

struct Helper {
    socket: UnixStream,
    child: Child,
    /// Set by a command that saw it go. A dying process closes its sockets a moment before it counts as dead.
    is_gone: Arc<AtomicBool>,
}

impl Helper {
    fn is_alive(&mut self) -> bool {
        if self.is_gone.load(Ordering::Relaxed) {
            let _ = self.child.kill().and_then(|()| self.child.wait());
        }
        matches!(self.child.try_wait(), Ok(None))
    }
}

pub struct Spawner {
    withheld: Mutex<BTreeSet<String>>,
    helpers: Mutex<HashMap<Kind, Helper>>,
    confinement_failure: OnceLock<String>,
}

/// A running command. Dropping it before it has exited kills its process group.
pub struct Process {
    pub stdin: Option<pipe::Sender>,
    pub stdout: pipe::Receiver,
    pub stderr: Option<pipe::Receiver>,
    pub exit: Exit,
}

pub struct Exit {
    line: Vec<u8>,
    channel: BufReader<tokio::net::UnixStream>,
    helper_is_gone: Arc<AtomicBool>,
}

impl Exit {
    /// Sends SIGTERM to its process group, if it is still running.
    pub async fn terminate(&mut self) {
        let _ = self.channel.get_mut().write_all(&[0]).await;
    }

    /// The exit code, or 128 plus the signal. It is safe to drop this future and call again.
    pub async fn wait(&mut self) -> io::Result<i32> {
        let read = self.channel.read_until(b'\n', &mut self.line).await;
        let Some(outcome) = read.ok().and_then(|_| serde_json::from_slice::<Outcome>(&self.line).ok()) else {
            self.helper_is_gone.store(true, Ordering::Relaxed);
            return Err(io::Error::other("the command's helper was killed"));
        };
        outcome.map_err(io::Error::other)
    }
}

impl Spawner {
    /// Commands get our environment without the `withheld` variables.
    pub fn new(withheld: BTreeSet<String>) -> Self {
        Self { withheld: withheld.into(), helpers: Mutex::default(), confinement_failure: OnceLock::new() }
    }

    pub fn withholds(&self, name: &str) -> bool {
        self.withheld.lock().contains(name)
    }

    /// Keeps more variables from the commands that start from now on.
    pub fn withhold(&self, names: impl Iterator<Item = String>) {
        self.withheld.lock().extend(names);
    }

    /// A variable as commands see it.
    pub fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok().filter(|_| !self.withholds(name))
    }

    pub async fn spawn(&self, launch: &Launch) -> io::Result<Process> {
        let (channel, far_channel) = UnixStream::pair()?;
        let (stdout, far_stdout) = io::pipe()?;
        let (stderr, far_stderr) = launch.separate_stderr.then(io::pipe).transpose()?.unzip();
        let (far_stdin, stdin) = launch.piped_stdin.then(io::pipe).transpose()?.unzip();
        let mut far_ends =
            vec![far_channel.as_fd(), far_stdout.as_fd(), far_stderr.as_ref().unwrap_or(&far_stdout).as_fd()];
        far_ends.extend(far_stdin.as_ref().map(AsFd::as_fd));
        let kind = launch.cell.as_ref().map(Kind::of).unwrap_or_default();
        // Files are hidden as far as the system allows; `--sandbox` and write limits are met, or nothing runs.
        let may_go_unconfined = kind.mode == Mode::Confined && !kind.is_limited;
        let helper_is_gone = match self.hand_over(kind, &far_ends) {
            Err(_) if may_go_unconfined && self.confinement_failure().is_some() => {
                self.hand_over(Kind::default(), &far_ends)?
            }
            other => other?,
        };
        drop((far_channel, far_stdout, far_stderr, far_stdin));

        channel.set_nonblocking(true)?;
        let mut channel = tokio::net::UnixStream::from_std(channel)?;
        let mut request = {
            let withheld = self.withheld.lock();
            let present: Vec<_> = withheld.iter().filter(|name| std::env::var_os(name).is_some()).collect();
            serde_json::to_vec(&(launch, present))?
        };
        request.push(b'\n');
        channel.write_all(&request).await?;
        Ok(Process {
            stdin: stdin.map(|pipe| pipe::Sender::from_owned_fd(pipe.into())).transpose()?,
            stdout: pipe::Receiver::from_owned_fd(stdout.into())?,
            stderr: stderr.map(|pipe| pipe::Receiver::from_owned_fd(pipe.into())).transpose()?,
            exit: Exit { line: Vec::new(), channel: BufReader::with_capacity(256, channel), helper_is_gone },
        })
    }

    /// Why commands cannot be confined here, with the remedy, once that has been found out.
    pub fn confinement_failure(&self) -> Option<&str> {
        self.confinement_failure.get().map(String::as_str)
    }

    /// Finds out now whether commands can be confined.
    pub fn check_confinement(&self) -> io::Result<()> {
        self.check(Mode::Confined)
    }

    /// Finds out now whether commands can be sandboxed.
    pub fn check_sandbox(&self) -> io::Result<()> {
        self.check(Mode::Sandboxed)
    }

    fn check(&self, mode: Mode) -> io::Result<()> {
        let (socket, mut child) = self.start_helper(mode, None)?;
        drop(socket);
        child.wait().map(drop)
    }

    fn hand_over(&self, kind: Kind, descriptors: &[BorrowedFd]) -> io::Result<Arc<AtomicBool>> {
        let mut helpers = self.helpers.lock();
        // A command can kill its own parent, so there may be a helper to replace.
        helpers.retain(|_, helper| helper.is_alive());
        let helper = match helpers.entry(kind) {
            Entry::Occupied(running) => running.into_mut(),
            Entry::Vacant(place) => {
                let (socket, child) = self.start_helper(place.key().mode, place.key().notes.as_deref())?;
                place.insert(Helper { socket, child, is_gone: Arc::default() })
            }
        };
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(descriptors));
        rustix::net::sendmsg(&helper.socket, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
        Ok(helper.is_gone.clone())
    }

    fn start_helper(&self, mode: Mode, notes: Option<&Path>) -> io::Result<(UnixStream, Child)> {
        let (ours, theirs) = UnixStream::pair()?;
        // This path still works after an upgrade has replaced the file.
        let binary = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let mut command = std::process::Command::new(binary);
        command
            .arg0("pihost")
            .args([HELPER_FLAG, mode.name()])
            .args(notes)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        self.withheld.lock().iter().for_each(|name| _ = command.env_remove(name));
        let mut child = command.spawn()?;
        drop(command);
        if mode == Mode::Plain {
            return Ok((ours, child));
        }
        // A confined helper's first line is empty, or says what went wrong.
        let mut report = String::new();
        io::BufReader::new(&ours).read_line(&mut report)?;
        if report == "\n" {
            return Ok((ours, child));
        }
        child.wait()?;
        let why = format!("this system refused a private mount namespace ({}). {CONFINEMENT_REMEDY}", report.trim());
        Err(io::Error::other(self.confinement_failure.get_or_init(|| why).as_str()))
    }

    /// Kills every command, and returns once they are gone.
    pub fn shut_down(&self) {
        let children: Vec<Child> = self.helpers.lock().drain().map(|(_, helper)| helper.child).collect();
        children.into_iter().for_each(|mut child| _ = child.wait());
    }
}
