//! The process that commands are started from.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, BufReader, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, FdFlags};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::process::{self, Pid, Signal, WaitOptions};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use super::{Launch, Mode, Outcome, limited, namespace};
use crate::confine::{Cell, Lookout};

#[derive(Default)]
struct Helper {
    mode: Mode,
    lookout: Option<Lookout>,
    /// What commands have been given to read, until they have all gone.
    lent: Vec<tempfile::NamedTempFile>,
    /// The channel of each command that has not exited. A byte on it means "ask it to end", and its closing "kill it".
    running: HashMap<Pid, UnixStream>,
    /// Process groups that may still have members.
    groups: Vec<Pid>,
    /// The temporary folder of commands that may not use the shared one.
    scratch: Option<tempfile::TempDir>,
    /// Commands whose groups end with them.
    leaders: HashSet<Pid>,
}

/// Serves the socket on standard input until it closes.
pub fn serve() -> io::Result<()> {
    // A session of our own has no terminal, so no command can read keys or ask for a password.
    process::setsid()?;
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid()))?;
    let mut arguments = std::env::args_os().skip(2);
    let (name, notes) = (arguments.next().unwrap_or_default(), arguments.next());
    let mode = Mode::ALL.into_iter().find(|mode| mode.name() == name).ok_or(io::ErrorKind::InvalidInput)?;
    let lookout = notes.and_then(|notes| Lookout::new(notes.as_ref()).ok());
    let mut helper = Helper { mode, lookout, ..Helper::default() };
    if mode != Mode::Plain {
        let entered = namespace::enter(mode);
        let report = entered.as_ref().err().map(ToString::to_string).unwrap_or_default();
        rustix::io::write(rustix::stdio::stdin(), format!("{report}\n").as_bytes())?;
        entered?;
    }
    let outcome = helper.run();
    helper.kill_everything();
    helper.reap();
    outcome
}

/// A socket that becomes readable when one of `signals` arrives.
fn signal_socket(signals: &[i32]) -> io::Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    for signal in signals {
        signal_hook::low_level::pipe::register(*signal, writer.try_clone()?)?;
    }
    Ok(reader)
}

impl Helper {
    fn run(&mut self) -> io::Result<()> {
        let (requests, exits, stop) =
            (rustix::stdio::stdin(), signal_socket(&[SIGCHLD])?, signal_socket(&[SIGTERM, SIGHUP, SIGINT])?);
        loop {
            let mut watched = vec![
                PollFd::new(&stop, PollFlags::IN),
                PollFd::new(&exits, PollFlags::IN),
                PollFd::new(&requests, PollFlags::IN),
            ];
            watched.extend(self.running.values().map(|channel| PollFd::new(channel, PollFlags::IN)));
            match poll(&mut watched, None) {
                Err(Errno::INTR) => continue,
                other => other?,
            };
            let ready: Vec<bool> = watched.iter().map(|entry| !entry.revents().is_empty()).collect();
            let abandoned: Vec<Pid> =
                self.running.keys().zip(&ready[3..]).filter(|(_, ready)| **ready).map(|(pid, _)| *pid).collect();
            for pid in abandoned {
                if self.running.get_mut(&pid).is_some_and(|channel| matches!(channel.read(&mut [0]), Ok(1))) {
                    let _ = process::kill_process_group(pid, Signal::TERM);
                    continue;
                }
                self.running.remove(&pid);
                let _ = process::kill_process_group(pid, Signal::KILL);
            }
            if ready[1] {
                _ = (&exits).read(&mut [0; 64])?;
                self.reap();
            }
            if ready[0] || ready[2] && !self.accept()? {
                return Ok(());
            }
        }
    }

    /// Takes one request. False when pihost has gone.
    fn accept(&mut self) -> io::Result<bool> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let received = rustix::net::recvmsg(
            rustix::stdio::stdin(),
            &mut [IoSliceMut::new(&mut [0])],
            &mut control,
            RecvFlags::empty(),
        )?;
        let Some(RecvAncillaryMessage::ScmRights(descriptors)) = control.drain().next() else {
            return Ok(received.bytes > 0);
        };
        let mut descriptors =
            descriptors.inspect(|descriptor| _ = rustix::io::fcntl_setfd(descriptor, FdFlags::CLOEXEC));
        if let (Some(channel), Some(stdout), Some(stderr)) =
            (descriptors.next(), descriptors.next(), descriptors.next())
        {
            let channel = UnixStream::from(channel);
            match self.start(&channel, descriptors.next(), stdout, stderr) {
                Ok(pid) => {
                    self.running.insert(pid, channel);
                    self.groups.push(pid);
                }
                Err(error) => {
                    self.reap();
                    report(&channel, &Err(error.to_string()));
                }
            }
        }
        Ok(true)
    }

    fn start(
        &mut self,
        channel: &UnixStream,
        stdin: Option<OwnedFd>,
        stdout: OwnedFd,
        stderr: OwnedFd,
    ) -> io::Result<Pid> {
        let mut line = String::new();
        BufReader::new(channel).read_line(&mut line)?;
        let (launch, withheld): (Launch, Vec<String>) = serde_json::from_str(&line)?;
        let mut command = Command::new(&launch.program);
        if let Some(cell) = launch.cell.as_ref().filter(|_| self.mode != Mode::Plain) {
            self.confine(cell, &mut command)?;
        }
        withheld.iter().for_each(|name| _ = command.env_remove(name));
        command.args(launch.arguments).envs(launch.env).current_dir(&launch.cwd).process_group(0);
        command.stdin(stdin.map_or_else(Stdio::null, Stdio::from)).stdout(stdout).stderr(stderr);
        let child = match launch.cell.and_then(|cell| cell.limited) {
            Some(limits) => limited::spawn(&mut command, limits, self.scratch()?),
            None => command.spawn(),
        };
        let child = child.map_err(|error| {
            io::Error::other(format!("cannot run {} in {}: {error}", launch.program, launch.cwd.display()))
        })?;
        let pid = Pid::from_child(&child);
        self.leaders.extend(launch.ends_its_group.then_some(pid));
        Ok(pid)
    }

    fn confine(&mut self, cell: &Cell, command: &mut Command) -> io::Result<()> {
        namespace::apply(cell)?;
        // A full disk must not stop the command that would clear it.
        let _ = self.lookout.as_mut().map(|lookout| lookout.note(&cell.exposed));
        if let Some(excludes) = &cell.excludes {
            self.lent.extend(excludes.configure(command)?);
        }
        Ok(())
    }

    fn scratch(&mut self) -> io::Result<&std::path::Path> {
        let kept = self.scratch.take().filter(|folder| folder.path().exists());
        Ok(self.scratch.insert(kept.map_or_else(|| tempfile::TempDir::with_prefix("pihost-scratch-"), Ok)?).path())
    }

    fn reap(&mut self) {
        let mut exits = Vec::new();
        let is_alone = loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some(exit)) => exits.push(exit),
                other => break matches!(other, Err(Errno::CHILD)),
            }
        };
        // Before any exit is reported, so that what the user does after a command is never put down to it.
        if is_alone {
            self.lookout.iter_mut().for_each(Lookout::close);
            self.lent.clear();
        }
        for (pid, status) in exits {
            if self.leaders.remove(&pid) {
                let _ = process::kill_process_group(pid, Signal::KILL);
            }
            if let Some(channel) = self.running.remove(&pid) {
                report(&channel, &Ok(status.exit_status().unwrap_or(128 + status.terminating_signal().unwrap_or(0))));
            }
        }
        self.groups.retain(|group| process::test_kill_process_group(*group).is_ok());
    }

    fn kill_everything(&mut self) {
        self.reap();
        self.groups.iter().for_each(|group| _ = process::kill_process_group(*group, Signal::KILL));
        // Whatever left its group becomes our child as its parent dies, so this reaches all of them in turn.
        while let Some(children) = Some(children()).filter(|children| !children.is_empty()) {
            let killed: Vec<Pid> =
                children.into_iter().filter(|child| process::kill_process(*child, Signal::KILL).is_ok()).collect();
            if killed.is_empty() {
                return;
            }
            killed.into_iter().for_each(|child| _ = process::waitpid(Some(child), WaitOptions::empty()));
        }
    }
}

/// Empty where there is no `/proc`; process groups are then all that we can reach.
fn children() -> Vec<Pid> {
    if matches!(process::wait(WaitOptions::NOHANG), Err(Errno::CHILD)) {
        return Vec::new();
    }
    let child = |entry: std::fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        let after_name = stat.rsplit(|byte| *byte == b')').next()?;
        let parent: u32 = str::from_utf8(after_name).ok()?.split_whitespace().nth(1)?.parse().ok()?;
        (parent == std::process::id()).then_some(pid)
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}

/// pihost may have stopped listening, and then nobody needs to know.
fn report(mut channel: &UnixStream, outcome: &Outcome) {
    let _ = channel.write_all(format!("{}\n", serde_json::json!(outcome)).as_bytes());
}
