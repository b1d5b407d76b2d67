//! Describes a shell script without running it.
//!
//! The walk follows every branch, carries variables and `cd` along, and looks inside substitutions, `sh -c`, `eval`
//! and wrappers such as `sudo`. Whatever only running could tell becomes a [`Doubt`]. Two things get a stand-in
//! instead: a name that is merely fresh, such as `mktemp` or `$$` gives, and the files that `find` would find.

mod builtins;
mod filters;
mod find;
mod git;
mod globs;
mod inline;
mod operands;
mod outputs;
mod parse;
mod pieces;
mod programs;
mod scripts;
mod walk;
mod words;
mod wrappers;

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use brush_parser::ast;

use crate::effects::{Access, Action, Doubt, DoubtKind, Effects};
use crate::paths::Places;

/// How deeply blocks, substitutions and wrappers may nest, all told.
const MAX_DEPTH: usize = 40;
/// Work is counted in bytes of text handled. A command or a path counts as `STEP` of them.
const MAX_WORK: usize = 16 << 20;
const STEP: usize = 400;
/// In a path, any number of folders. `find src -name '*.o'` is taken to print `src/{...}/*.o`.
const ANYWHERE: &str = "/{...}";

/// What `script` would run and touch. `variable` reads the environment that it would run in.
pub fn analyze(script: &str, places: &Places, variable: &(dyn Fn(&str) -> Option<String> + Sync)) -> Effects {
    let mut analysis = Analysis {
        effects: Effects::default(),
        scope: Scope { cwd: Some(places.cwd.clone()), variables: HashMap::new(), setting: Setting::Command },
        places,
        environment: variable,
        functions: Vec::new(),
        traps: Vec::new(),
        written: HashMap::new(),
        failed_cd: None,
        depth: 0,
        work: 0,
    };
    analysis.subshell(|this| this.script(script));
    analysis.uncalled_functions();
    if analysis.work >= MAX_WORK {
        analysis.doubt(DoubtKind::Syntax, "the script does too much to follow", None);
    }
    analysis.effects
}

struct Analysis<'a> {
    effects: Effects,
    scope: Scope,
    places: &'a Places,
    environment: &'a (dyn Fn(&str) -> Option<String> + Sync),
    functions: Vec<Function>,
    /// What runs when the current shell ends, with the position of each `trap`.
    traps: Vec<(Word, usize)>,
    /// Files that the script writes, with their text where it is known.
    written: HashMap<PathBuf, Option<String>>,
    /// Where the shell stays if the last `cd`, to a folder that is not there, fails.
    failed_cd: Option<PathBuf>,
    depth: usize,
    work: usize,
}

struct Function {
    name: String,
    body: Rc<ast::Command>,
    called: bool,
    running: bool,
}

/// The shell's state at one point in the script.
#[derive(Clone)]
struct Scope {
    /// `None` if only running could tell.
    cwd: Option<PathBuf>,
    /// An array has several words. The positional parameters are the array `@`.
    variables: HashMap<String, Vec<Word>>,
    setting: Setting,
}

#[derive(Clone, Copy, PartialEq)]
enum Setting {
    Command,
    /// In a script that is already on disk.
    SavedScript,
    /// On another machine or in a container, whose paths are not ours.
    Remote,
}

/// How much of a path is touched.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Itself,
    /// All that is beneath it too.
    Beneath,
}

impl Extent {
    fn of(is_recursive: bool) -> Self {
        if is_recursive { Self::Beneath } else { Self::Itself }
    }
}

/// One argument, after expansion.
#[derive(Clone, Debug, Default, PartialEq)]
struct Word {
    text: String,
    known: bool,
    /// It is one match of a glob for all of a folder, such as `src/*`.
    swept: bool,
}

impl Word {
    fn known(text: impl Into<String>) -> Self {
        Self { text: text.into(), known: true, swept: false }
    }

    fn unknown(text: impl Into<String>) -> Self {
        Self { text: text.into(), known: false, swept: false }
    }

    /// Other text, as well known as this.
    fn with(&self, text: impl Into<String>) -> Self {
        Self { text: text.into(), known: self.known, swept: false }
    }

    /// The path of `name` in this folder.
    fn join(&self, name: &Word) -> Self {
        Self { text: format!("{}/{}", self.text, name.text), known: self.known && name.known, swept: false }
    }

    fn joined(words: &[Word]) -> Self {
        Self::joined_by(words, " ")
    }

    fn joined_by(words: &[Word], separator: &str) -> Self {
        let text = words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(separator);
        Self { text, known: words.iter().all(|word| word.known), swept: false }
    }

    /// Whether it is one of `names`, which have spaces between.
    fn is(&self, names: &str) -> bool {
        is_among(names, &self.text)
    }
}

fn is_among(names: &str, name: &str) -> bool {
    names.split_ascii_whitespace().any(|listed| listed == name)
}

fn size<'a>(words: impl IntoIterator<Item = &'a Word>) -> usize {
    words.into_iter().map(|word| word.text.len() + size_of::<Word>()).sum()
}

/// Where a command's standard input comes from.
#[derive(Clone, Default)]
struct Input {
    text: Option<String>,
    is_piped: bool,
    /// It is a file or a pipe whose text is not known.
    opaque: bool,
}

impl Input {
    fn known_text(&self) -> Option<&str> {
        self.text.as_deref().filter(|_| !self.opaque)
    }
}

/// What a command prints, where that is known.
type Printed = Option<String>;

impl Scope {
    /// Joins two branches: whatever they disagree on is unknown from here on.
    fn merge(&mut self, other: &Scope) {
        if self.cwd != other.cwd {
            self.cwd = None;
        }
        let names = self.variables.keys().chain(other.variables.keys());
        let differing: Vec<String> =
            names.filter(|name| self.variables.get(*name) != other.variables.get(*name)).cloned().collect();
        differing.iter().for_each(|name| self.forget(name));
    }

    fn set(&mut self, name: &str, value: Word) {
        self.variables.insert(name.into(), vec![value]);
    }

    fn forget(&mut self, name: &str) {
        self.set(name, Word::unknown(format!("${name}")));
    }
}

impl Analysis<'_> {
    fn doubt(&mut self, kind: DoubtKind, text: &str, command: Option<usize>) {
        let doubt = Doubt { kind, text: text[..text.floor_char_boundary(200)].into(), command };
        if self.effects.doubts.last() != Some(&doubt) {
            self.effects.doubts.push(doubt);
        }
    }

    /// Counts work that is about to be done. Past the limit nothing more is, and the script is a doubt.
    fn afford(&mut self, work: usize) -> bool {
        self.work = self.work.saturating_add(work);
        self.work < MAX_WORK
    }

    /// Runs `body` one level deeper, unless that is too deep.
    fn nested<T: Default>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth >= MAX_DEPTH {
            self.doubt(DoubtKind::Syntax, parse::TOO_DEEP, None);
            return T::default();
        }
        self.depth += 1;
        let result = body(self);
        self.depth -= 1;
        result
    }

    fn locate(&self, word: &Word) -> Option<PathBuf> {
        if !word.known || self.scope.setting == Setting::Remote {
            return None;
        }
        if word.text.starts_with('/') {
            Some(word.text.as_str().into())
        } else {
            Some(self.scope.cwd.as_ref()?.join(&word.text))
        }
    }

    fn access(&mut self, action: Action, word: &Word, extent: Extent, command: Option<usize>) {
        let is_stream =
            word.is("- /dev/null /dev/stdin /dev/stdout /dev/stderr /dev/tty") || word.text.starts_with("/dev/fd/");
        if is_stream && action != Action::Delete || word.text.is_empty() || !self.afford(STEP + 8 * word.text.len()) {
            return;
        }
        let is_many =
            word.text.rsplit_once(ANYWHERE).is_some_and(|(_, name)| name.is_empty() || name.contains(['*', '?']));
        let recursive = extent == Extent::Beneath || is_many;
        let word = word.with(if word.text == ANYWHERE { "/".into() } else { word.text.replace(ANYWHERE, "") });
        match (self.locate(&word), action) {
            (Some(path), _) => self.effects.paths.push(Access { recursive, command, ..Access::new(action, &path) }),
            (None, Action::Delete) if recursive => self.doubt(DoubtKind::RecursiveDelete, &word.text, command),
            (None, _) if self.scope.setting == Setting::Remote => {}
            (None, Action::List) => {}
            (None, Action::Read) => self.doubt(DoubtKind::Read, &word.text, command),
            (None, Action::Write) => self.doubt(DoubtKind::Write, &word.text, command),
            (None, Action::Delete) => self.doubt(DoubtKind::Delete, &word.text, command),
        }
    }

    fn reach<'a>(&mut self, action: Action, paths: impl IntoIterator<Item = &'a Word>, extent: Extent, index: usize) {
        paths.into_iter().for_each(|path| self.access(action, path, extent, Some(index)));
    }

    fn touch(&mut self, action: Action, file: &Word, index: usize) {
        self.reach(action, [file], Extent::Itself, index);
    }

    fn touch_all(&mut self, action: Action, files: &[Word], index: usize) {
        self.reach(action, files, Extent::Itself, index);
    }

    /// A copy of the scope, unless there is no work left to pay for one.
    fn snapshot(&mut self) -> Option<Scope> {
        self.afford(1).then_some(())?;
        self.afford(size(self.scope.variables.values().flatten()) + 64 * self.scope.variables.len())
            .then(|| self.scope.clone())
    }

    /// Runs `body` as a subshell would: its variables and folder do not outlive it, and its traps run at its end.
    fn subshell<T: Default>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let Some(outer) = self.snapshot() else { return T::default() };
        let (traps, failed_cd) = (std::mem::take(&mut self.traps), self.failed_cd.take());
        let result = body(self);
        while let Some((text, index)) = self.traps.pop() {
            self.run_text(&text, index);
        }
        (self.scope, self.traps, self.failed_cd) = (outer, traps, failed_cd);
        result
    }

    /// Runs `body`, which the shell may or may not reach.
    fn maybe(&mut self, body: impl FnOnce(&mut Self)) {
        let Some(skipped) = self.snapshot() else { return };
        body(self);
        self.scope.merge(&skipped);
    }
}
