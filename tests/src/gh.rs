//! A stand-in for GitHub's `gh` that records its calls, which are then checked against the real one's help.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use crate::{Project, Run, or_skip, repository};

pub struct Gh<'a> {
    project: &'a Project,
    books: PathBuf,
}

#[derive(Debug)]
pub struct GhCall {
    pub arguments: Vec<String>,
    /// Its standard input, if an argument is `-`.
    pub input: String,
    pub folder: PathBuf,
}

impl GhCall {
    /// What follows `flag`, as the next argument or after `=`.
    pub fn value(&self, flag: &str) -> Option<&str> {
        let next = self.arguments.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1].as_str());
        next.or_else(|| self.arguments.iter().find_map(|argument| argument.strip_prefix(flag)?.strip_prefix('=')))
    }
}

impl<'a> Gh<'a> {
    /// Puts it first on the project's PATH.
    pub fn install(project: &'a Project) -> Option<Self> {
        or_skip(Command::new("gh").arg("--version").env("HOME", &project.home).output().ok(), "gh")?;
        let (bin, books) = (project.root.join("bin"), project.root.join("tmp/gh"));
        [&bin, &books].iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
        // A script that was only just written may be busy, while another thread forks.
        symlink(repository().join("tests/src/gh.sh"), bin.join("gh")).unwrap();
        Some(Self { project, books })
    }

    /// Has `command`, such as "pr view", print this. Its answers play in order, and the last repeats.
    pub fn answer(&self, command: &str, stdout: impl ToString) {
        self.add(command, "out", &stdout.to_string());
    }

    /// As [`Gh::answer`], with exit code 1.
    pub fn refuse(&self, command: &str, stderr: &str) {
        self.add(command, "err", stderr);
    }

    fn add(&self, command: &str, stream: &str, text: &str) {
        let folder = self.books.join(command);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("{}.{stream}", fs::read_dir(&folder).unwrap().count())), text).unwrap();
    }

    /// Oldest first. It panics at one that the real `gh` would not understand.
    #[track_caller]
    pub fn calls(&self) -> Vec<GhCall> {
        let folders = (0..).map(|number| self.books.join(format!("call-{number}"))).take_while(|call| call.exists());
        let call = |call: PathBuf| {
            let read = |name| fs::read_to_string(call.join(name)).unwrap_or_default();
            let arguments = read("arguments").split_terminator('\0').map(String::from).collect();
            GhCall { arguments, input: read("input"), folder: read("folder").trim_end().into() }
        };
        let calls: Vec<_> = folders.map(call).collect();
        for call in &calls {
            assert_eq!(self.fault(&call.arguments), None, "in {call:?}");
        }
        calls
    }

    /// What the real `gh` would not understand.
    pub fn fault(&self, arguments: &[String]) -> Option<String> {
        let words = arguments.iter().take(2).take_while(|word| word.starts_with(char::is_alphabetic));
        let command: Vec<_> = words.map(String::as_str).collect();
        let help = self.real(&command, "--help");
        if !help.contains(&format!("USAGE\n  gh {}", command.join(" "))) {
            return Some(format!("no command {}", command.join(" ")));
        }
        let mut rest = arguments[command.len()..].iter();
        while let Some(argument) = rest.next().filter(|argument| *argument != "--") {
            if !argument.starts_with('-') {
                continue;
            }
            let (flag, attached) = argument.split_once('=').map_or((&**argument, None), |(a, b)| (a, Some(b)));
            // Such as `-F, --body-file file`, before the gap that leads to its description.
            let mut synopses = help.lines().filter_map(|line| line.trim().split("  ").next());
            let Some(synopsis) = synopses.find(|it| it.starts_with('-') && it.split([',', ' ']).any(|w| w == flag))
            else {
                return Some(format!("no flag {flag}"));
            };
            if synopsis.rsplit(' ').next().is_some_and(|last| last.starts_with('-')) {
                continue;
            }
            let Some(value) = attached.or_else(|| rest.next().map(String::as_str)) else {
                return Some(format!("no value for {flag}"));
            };
            if flag == "--json" {
                let fields = self.real(&command, "--json");
                if let Some(unknown) = value.split(',').find(|field| fields.lines().all(|line| line.trim() != *field)) {
                    return Some(format!("no field {unknown}"));
                }
            }
        }
        None
    }

    /// Neither flag that this is given makes `gh` use the network.
    fn real(&self, command: &[&str], flag: &str) -> String {
        let mut gh = self.project.program("gh");
        gh.env("PATH", std::env::var_os("PATH").unwrap()).env("GH_NO_UPDATE_NOTIFIER", "1").args(command).arg(flag);
        let run = Run::of(&mut gh);
        run.stdout + &run.stderr
    }
}
