//! The processes that a test has started, however far they have detached themselves.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use crate::{Project, is_alive, wait_until};

impl Project {
    /// The id and command line of each process that has this project's home or temporary folder, or one inside.
    pub fn processes(&self) -> Vec<(i32, String)> {
        let marks = ["HOME", "TMPDIR"].map(|name| format!("{name}={}/", self.root.display()));
        let own = |entry: fs::DirEntry| {
            let environment = fs::read(entry.path().join("environ")).ok()?;
            environment
                .split(|byte| *byte == 0)
                .find(|variable| marks.iter().any(|mark| variable.starts_with(mark.as_bytes())))?;
            let words = fs::read_to_string(entry.path().join("cmdline")).ok()?;
            Some((entry.file_name().to_str()?.parse().ok()?, words.replace('\0', " ")))
        };
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(own).collect()
    }

    /// The one process with `words` in its command line, once there is just one.
    #[track_caller]
    pub fn process(&self, words: &str) -> i32 {
        let mut found = Vec::new();
        wait_until(&format!("one process has {words:?}"), || {
            found = self.processes().into_iter().filter(|(_, line)| line.contains(words)).collect();
            found.len() == 1
        });
        found[0].0
    }

    /// Kills them all, and whatever they start meanwhile.
    pub fn end_processes(&self) {
        while let Some(left) = Some(self.processes()).filter(|left| !left.is_empty()) {
            left.into_iter()
                .filter_map(|(pid, _)| Pid::from_raw(pid))
                .for_each(|pid| _ = kill_process(pid, Signal::KILL));
            std::thread::yield_now();
        }
    }
}

/// Sends SIGKILL, and returns once the process has gone.
#[track_caller]
pub fn kill(pid: i32) {
    kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
    // Its files, and so its locks, are held until the last of its threads has ended.
    let threads = || fs::read_dir(format!("/proc/{pid}/task")).map_or(0, Iterator::count);
    wait_until("the killed process has gone", || !is_alive(&pid.to_string()) && threads() <= 1);
}
