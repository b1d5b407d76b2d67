//! Describes a shell script without running it.
//!
//! The walk follows every branch, carries variables and `cd` along, and looks inside substitutions, `sh -c`, `eval`
//! and wrappers such as `sudo`. Whatever only running could tell becomes a [`Doubt`]; it is never guessed.

mod operands;
mod programs;
mod walk;
mod words;
mod wrappers;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use brush_parser::ParserOptions;

use crate::effects::{Access, Action, Doubt, DoubtKind, Effects};
use crate::paths::Places;

const MAX_SCRIPT_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 24;
const MAX_STEPS: usize = 20_000;

/// What `script` would run and touch. `variable` reads the environment that it would run in.
pub fn analyze(script: &str, places: &Places, variable: &(dyn Fn(&str) -> Option<String> + Sync)) -> Effects {
    let mut analysis = Analysis {
        effects: Effects::default(),
        scope: Scope { cwd: Some(places.cwd.clone()), variables: HashMap::new() },
        home: &places.home,
        environment: variable,
        options: ParserOptions { enable_extended_globbing: true, ..ParserOptions::default() },
        depth: 0,
        steps: 0,
    };
    analysis.script(script);
    analysis.effects
}

struct Analysis<'a> {
    effects: Effects,
    scope: Scope,
    home: &'a Path,
    environment: &'a (dyn Fn(&str) -> Option<String> + Sync),
    options: ParserOptions,
    depth: usize,
    steps: usize,
}

/// The shell's state at one point in the script. `None` stands for a value that only running could tell.
#[derive(Clone)]
struct Scope {
    cwd: Option<PathBuf>,
    variables: HashMap<String, Option<String>>,
}

/// One argument, after expansion.
#[derive(Clone, Debug, PartialEq)]
struct Word {
    text: String,
    known: bool,
}

impl Word {
    fn known(text: impl Into<String>) -> Self {
        Self { text: text.into(), known: true }
    }

    fn unknown(text: impl Into<String>) -> Self {
        Self { text: text.into(), known: false }
    }
}

/// Where a command's standard input comes from.
#[derive(Clone, Default)]
struct Input {
    text: Option<String>,
    piped_from: Option<usize>,
    /// It is a file or a pipe whose text is not known.
    opaque: bool,
}

impl Scope {
    /// Joins two branches: whatever they disagree on is unknown from here on.
    fn merge(&mut self, other: &Scope) {
        if self.cwd != other.cwd {
            self.cwd = None;
        }
        for (name, value) in &other.variables {
            // A variable that only one branch sets is not known either.
            if self.variables.get(name) != Some(value) {
                self.variables.insert(name.clone(), None);
            }
        }
        self.variables
            .iter_mut()
            .filter(|(name, _)| !other.variables.contains_key(*name))
            .for_each(|(_, value)| *value = None);
    }
}

impl Analysis<'_> {
    fn doubt(&mut self, kind: DoubtKind, text: &str, command: Option<usize>) {
        let doubt = Doubt { kind, text: text[..text.floor_char_boundary(200)].into(), command };
        if self.effects.doubts.last() != Some(&doubt) {
            self.effects.doubts.push(doubt);
        }
    }

    /// Counts one unit of work. Past the limit the rest of the script is a doubt.
    fn step(&mut self) -> bool {
        self.steps += 1;
        if self.steps == MAX_STEPS {
            self.doubt(DoubtKind::Syntax, "the script does too much to follow", None);
        }
        self.steps < MAX_STEPS
    }

    fn locate(&self, word: &Word) -> Option<PathBuf> {
        let absolute = Path::new(&word.text).is_absolute();
        word.known.then(|| {
            if absolute { Some(word.text.as_str().into()) } else { Some(self.scope.cwd.as_ref()?.join(&word.text)) }
        })?
    }

    fn touch(&mut self, action: Action, word: &Word, recursive: bool, command: Option<usize>) {
        let is_stream = ["", "-", "/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/tty"]
            .contains(&word.text.as_str());
        if (is_stream || word.text.starts_with("/dev/fd/")) && action != Action::Delete
            || word.text.is_empty()
            || !self.step()
        {
            return;
        }
        match (self.locate(word), action) {
            (Some(path), _) => self.effects.paths.push(Access { recursive, command, ..Access::new(action, &path) }),
            (None, Action::List) => {}
            (None, Action::Read) => self.doubt(DoubtKind::Read, &word.text, command),
            (None, Action::Write) => self.doubt(DoubtKind::Write, &word.text, command),
            (None, Action::Delete) if recursive => self.doubt(DoubtKind::RecursiveDelete, &word.text, command),
            (None, Action::Delete) => self.doubt(DoubtKind::Delete, &word.text, command),
        }
    }

    /// Runs `body` as a subshell would: its variables and folder do not outlive it.
    fn subshell<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let result = body(self);
        self.scope = outer;
        result
    }

    /// Runs `body`, which the shell may or may not reach.
    fn maybe(&mut self, body: impl FnOnce(&mut Self)) {
        let skipped = self.scope.clone();
        body(self);
        self.scope.merge(&skipped);
    }
}
