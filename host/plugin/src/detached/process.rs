//! Starting and ending pihost processes.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use pihost_config::Dirs;
use rustix::process::{Pid, Signal};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use super::arguments::word;
use super::{DETACHED_FLAG, Desk, Snapshot, own_binary};

/// Its plugins may have to be compiled first.
const START_LIMIT: Duration = Duration::from_secs(300);
/// How long an agent has to end after each signal.
const STOP_LIMIT: Duration = Duration::from_secs(10);
const DYING_LIMIT: Duration = Duration::from_secs(3);
const STOP_INTERVAL: Duration = Duration::from_millis(10);

/// Kills a process that never became ready. The runtime reaps it either way.
struct Unready(Option<Child>);

impl Drop for Unready {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|child| _ = child.start_kill());
    }
}

/// It is our own child, not a spawner's, since those end with us.
pub(crate) async fn start(snapshot: Snapshot) -> Result<()> {
    let (desk, id) = (&snapshot.desk, &snapshot.id);
    ensure!(desk.living(id).is_none(), "the agent {id} is running already");
    desk.forget(id)?;
    let ((ours, theirs), output) = (UnixStream::pair()?, desk.new_output(id)?);
    let mut command = Command::from(own_binary());
    command.args([DETACHED_FLAG, id]).current_dir(&snapshot.project);
    command.stdin(OwnedFd::from(theirs)).stdout(output.try_clone()?).stderr(output);
    let mut child = Unready(Some(command.spawn().context("cannot start pihost")?));
    drop(command);

    ours.set_nonblocking(true)?;
    let (mut socket, line) = (tokio::net::UnixStream::from_std(ours)?, serde_json::to_string(&snapshot)? + "\n");
    let greeting = async {
        socket.write_all(line.as_bytes()).await?;
        socket.read_u8().await
    };
    match tokio::time::timeout(START_LIMIT, greeting).await {
        Ok(Ok(_)) => child.0 = None,
        Ok(Err(_)) => bail!("it did not start: {}", desk.last_output(id)?.trim_start_matches("pihost: ")),
        Err(_) => bail!("it did not start within {} s", START_LIMIT.as_secs()),
    }
    Ok(())
}

pub(crate) async fn stop(desk: &Desk, id: &str) -> Result<()> {
    for signal in [Signal::TERM, Signal::KILL] {
        let Some(record) = desk.living(id) else { break };
        match Pid::from_raw(record.pid as i32).filter(|_| is_agent(record.pid, id)) {
            // It may have ended this instant.
            Some(pid) => _ = rustix::process::kill_process(pid, signal),
            // A process loses its command line a moment before its locks.
            None if has_ended(desk, id, DYING_LIMIT).await => {}
            None => bail!("the record of {id} names the process {}, which is not that agent", record.pid),
        }
        has_ended(desk, id, STOP_LIMIT).await;
    }
    ensure!(desk.living(id).is_none(), "the agent {id} did not end, even when killed");
    desk.forget(id)
}

async fn has_ended(desk: &Desk, id: &str, limit: Duration) -> bool {
    let since = Instant::now();
    while desk.living(id).is_some() && since.elapsed() < limit {
        tokio::time::sleep(STOP_INTERVAL).await;
    }
    desk.living(id).is_none()
}

/// Anything could hold the lock on a record, so where the system can say what a process is, it is asked too.
fn is_agent(pid: u32, id: &str) -> bool {
    let expected = format!("pihost\0{DETACHED_FLAG}\0{id}\0");
    !cfg!(target_os = "linux")
        || std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line == expected.as_bytes())
}

/// Runs pihost in `folder` to its end. With a script, it has a home of its own, and shares only our compiled code.
pub(crate) async fn run_trial(words: Vec<String>, folder: &Path, script: Option<String>, dirs: &Dirs) -> Result<()> {
    let (mut command, home) =
        (Command::from(own_binary()), tempfile::Builder::new().prefix("pihost-trial-").tempdir()?);
    if let Some(script) = script {
        let path = home.path().join("script.yaml");
        std::fs::write(&path, script)?;
        let kept =
            ["PATH", "TMPDIR", "LANG", "TZ"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        command.env_clear().envs(kept).env("HOME", home.path()).arg(word("script", Some(&path.to_string_lossy())));
        command.envs(dirs.cache.parent().map(|cache| ("XDG_CACHE_HOME", cache)));
    }
    command.args(words).current_dir(folder).stdin(Stdio::null()).kill_on_drop(true);
    let status = command.status().await.with_context(|| format!("cannot start pihost in {}", folder.display()))?;
    ensure!(status.success(), "pihost ended with {status}");
    Ok(())
}
