//! Shell code that arrives some other way: as text, as a function or in a file.

use std::path::Path;

use super::operands::Arguments;
use super::{Analysis, Input, Printed, Setting, Word};
use crate::effects::{Access, Action, DoubtKind};
use crate::files::read_regular;
use crate::paths::{lexical, real_path};

const MAX_SAVED_SCRIPT_BYTES: u64 = 32 << 10;
const MAX_SAVED_SCRIPT_WORK: usize = 2 << 20;

impl Analysis<'_> {
    /// Even text with unknown parts is walked, for the sake of the parts that are known.
    pub(super) fn run_text(&mut self, text: &Word, index: usize) {
        let first = self.effects.doubts.len();
        self.script(&text.text);
        if !text.known {
            // One doubt about the text says all that its unknown programs would.
            let raised = self.effects.doubts.split_off(first);
            self.effects.doubts.extend(raised.into_iter().filter(|doubt| doubt.kind != DoubtKind::Program));
            self.doubt(DoubtKind::Script, &text.text, Some(index));
        }
    }

    pub(super) fn run_in_subshell(&mut self, text: &Word, index: usize) {
        self.subshell(|this| this.run_text(text, index));
    }

    pub(super) fn shell(&mut self, words: &[Word], input: &Input, index: usize) {
        let arguments = Arguments::leading(words, "-o -O --rcfile --init-file");
        match (arguments.operands.split_first(), &input.text) {
            _ if arguments.has("-n --version") => {}
            (Some((text, positional)), _) if arguments.has("-c") => self.subshell(|this| {
                this.set_parameters(positional);
                this.run_text(text, index);
            }),
            (Some((file, _)), _) if !arguments.has("-s") && !file.is("- /dev/stdin") => self.subshell(|this| {
                this.set_parameters(&arguments.operands);
                this.script_file(file, index);
            }),
            (_, Some(text)) => self.run_in_subshell(&Word { known: !input.opaque, ..Word::known(text) }, index),
            (_, None) if input.opaque => self.doubt(DoubtKind::Script, "its standard input", Some(index)),
            (_, None) => {}
        }
    }

    /// Sets `$0`, `$1` and so on.
    pub(super) fn set_parameters(&mut self, words: &[Word]) {
        let Some((name, rest)) = words.split_first() else { return };
        self.scope.set("0", name.clone());
        self.scope.set("BASH_SOURCE", name.clone());
        self.scope.variables.insert("@".into(), rest.to_vec());
    }

    /// Notes what the script writes to a file, in case it goes on to run it.
    pub(super) fn remember(&mut self, file: &Word, text: Printed) {
        let text = text.filter(|text| self.afford(text.len()));
        self.written.extend(self.locate(file).map(|path| (lexical(&path), text)));
    }

    /// As [`Self::remember`], for text that is appended.
    pub(super) fn remember_more(&mut self, file: &Word, text: Printed) {
        let Some(path) = self.locate(file).map(|path| lexical(&path)) else { return };
        let earlier = self.written.remove(&path).flatten().unwrap_or_default();
        let text = text.filter(|text| self.afford(text.len()));
        self.written.insert(path, text.map(|text| earlier + &text));
    }

    /// A file that a shell is told to run.
    pub(super) fn script_file(&mut self, file: &Word, index: usize) {
        if file.text.starts_with("/dev/fd/") || file.is("/dev/stdin") {
            self.doubt(DoubtKind::Script, "another command's output", Some(index));
        }
        if self.locate(file).is_some_and(|path| self.written.get(&lexical(&path)) == Some(&None)) {
            self.doubt(DoubtKind::Script, &file.text, Some(index));
        }
        self.touch(Action::Read, file, index);
        self.follow(file, index);
    }

    /// Walks the file if it is a shell script.
    pub(super) fn follow(&mut self, file: &Word, index: usize) {
        let Some(path) = self.locate(file).map(|path| lexical(&path)) else { return };
        let is_shell =
            |text: &&String| !text.starts_with("#!") || text.lines().next().is_some_and(|line| line.contains("sh"));
        match self.written.get(&path) {
            Some(text) => {
                text.iter().filter(is_shell).cloned().collect::<Vec<_>>().iter().for_each(|text| _ = self.script(text))
            }
            None => saved_script(&path).iter().filter(is_shell).for_each(|text| self.follow_saved(text, index)),
        }
    }

    /// A script on disk is a program like any other, and is not described. The one exception is cheap to see and
    /// ruinous to miss: that it deletes the project or the home folder.
    fn follow_saved(&mut self, text: &str, index: usize) {
        if self.scope.setting == Setting::SavedScript {
            self.script(text);
        } else if self.afford(text.len()) && text.contains("rm ") && self.afford(MAX_SAVED_SCRIPT_WORK / 4) {
            let (effects, work) = (std::mem::take(&mut self.effects), self.work);
            let functions = std::mem::take(&mut self.functions);
            self.work = super::MAX_WORK - MAX_SAVED_SCRIPT_WORK;
            self.subshell(|this| {
                this.scope.setting = Setting::SavedScript;
                this.script(text)
            });
            (self.work, self.functions) = (work, functions);
            let found = std::mem::replace(&mut self.effects, effects).paths;
            let places = [real_path(&self.places.cwd), real_path(&self.places.home)];
            let is_ruinous = |access: &Access| {
                access.action == Action::Delete
                    && access.recursive
                    && places.iter().any(|place| place.starts_with(&access.path))
            };
            self.effects
                .paths
                .extend(found.into_iter().filter(is_ruinous).map(|access| Access { command: Some(index), ..access }));
        }
    }

    /// Walks every function of that name, since a branch may have decided which one holds.
    pub(super) fn call(&mut self, name: &str, words: &[Word], input: &Input, index: usize) {
        self.afford(self.functions.len());
        for position in 0..self.functions.len() {
            match &self.functions[position] {
                function if function.name != name => {}
                function if function.running => self.doubt(DoubtKind::Program, name, Some(index)),
                _ => self.enter(position, words.to_vec(), input),
            }
        }
    }

    fn enter(&mut self, position: usize, arguments: Vec<Word>, input: &Input) {
        let function = &mut self.functions[position];
        (function.called, function.running) = (true, true);
        let (body, outer) = (function.body.clone(), self.scope.variables.insert("@".into(), arguments));
        self.command(&body, input);
        self.functions[position].running = false;
        match outer {
            Some(outer) => _ = self.scope.variables.insert("@".into(), outer),
            None => self.scope.forget("@"),
        }
    }

    /// Something that we did not follow may yet call them.
    pub(super) fn uncalled_functions(&mut self) {
        while let Some(position) = self.functions.iter().position(|function| !function.called) {
            if !self.afford(self.functions.len()) {
                break;
            }
            self.subshell(|this| this.enter(position, vec![Word::unknown("$1")], &Input::default()));
        }
    }
}

fn saved_script(path: &Path) -> Option<String> {
    String::from_utf8(read_regular(path, MAX_SAVED_SCRIPT_BYTES).ok()?).ok()
}
