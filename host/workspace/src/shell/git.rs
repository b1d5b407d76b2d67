//! What git does to the working tree's files, and the commands that it runs.

use super::operands::Arguments;
use super::{Analysis, Extent, Input, Printed, Word};
use crate::effects::Action::{Delete, Read, Write};
use crate::git::Repository;

impl Analysis<'_> {
    pub(super) fn git(&mut self, words: &[Word], index: usize) -> Printed {
        let global = Arguments::leading(words, "-C -c --git-dir --work-tree --namespace");
        global.values("-C").for_each(|folder| self.change_folder(Some(folder)));
        let (verb, rest) = global.operands.split_first()?;
        for setting in global.values("-c") {
            if let Some(alias) = setting.text.strip_prefix(&format!("alias.{}=", verb.text)) {
                let command = alias.strip_prefix('!').map_or_else(|| format!("git {alias}"), Into::into);
                self.run_text(&Word::joined(&[&[setting.with(command)], rest].concat()), index);
            }
        }
        let arguments = Arguments::parse(rest, "-m -F -b -B -s -x --message --source --exec --output");
        let operands = arguments.operands.as_slice();
        self.produce(arguments.values("--output"), index);
        match verb.text.as_str() {
            // Unless forced, git keeps any file with changes that it could not bring back.
            "rm" if !arguments.has("--cached -n --dry-run") => {
                self.reach(Delete, operands, Extent::of(arguments.has("-r") && arguments.has("-f --force")), index);
            }
            "mv" => self.copy("mv", rest, index),
            "restore" if arguments.has("-W --worktree") || !arguments.has("-S --staged") => {
                self.overwrite(operands, index)
            }
            "checkout" if !arguments.has("-b -B --orphan") => {
                // Before `--`, the first operand is a branch unless it cannot be one.
                let is_branch =
                    |word: &&Word| !word.text.starts_with(['.', ':', '/']) && !word.text.ends_with(['/', '*']);
                let paths = match rest.iter().position(|word| word.is("--")) {
                    Some(at) => &rest[at + 1..],
                    None => &operands[operands.iter().take(1).filter(is_branch).count()..],
                };
                self.overwrite(paths, index);
            }
            "diff" | "show" | "blame" | "apply" | "hash-object" | "cat-file" => self.shown(operands, index),
            "grep" => self.shown(operands.get(1..)?, index),
            "log" if arguments.has("-p --patch") => self.shown(operands, index),
            "archive" | "format-patch" | "bugreport" | "diagnose" => {
                let options = "-o --output-directory";
                self.produce(Arguments::parse(rest, options).values(options), index);
            }
            "bundle" if rest.first()?.is("create") => self.produce(operands.get(1), index),
            "merge-file" if !arguments.has("-p --stdout") => {
                self.produce(Arguments::parse(rest, "-L").operands.first(), index)
            }
            "rebase" => arguments.values("-x --exec").for_each(|text| self.run_in_subshell(text, index)),
            "bisect" if rest.first()?.is("run") => _ = self.run(&rest[1..], &Input::default()),
            "submodule" => {
                let after = &rest[rest.iter().position(|word| word.is("foreach"))? + 1..];
                self.run_in_subshell(&Word::joined(&Arguments::leading(after, "").operands), index);
            }
            "rev-parse" if arguments.has("--show-toplevel") => return Some(self.repository()?.text + "\n"),
            _ => {}
        }
        None
    }

    fn repository(&self) -> Option<Word> {
        let root = Repository::root_of(self.scope.cwd.as_ref()?)?;
        Some(Word::known(root.to_str()?))
    }

    fn overwrite(&mut self, pathspecs: &[Word], index: usize) {
        for pathspec in pathspecs {
            // Git matches wildcards itself, at any depth.
            let wildcard = pathspec.text.find(['*', '?']);
            let folder = wildcard
                .map(|at| pathspec.with(pathspec.text[..at].rsplit_once('/').map_or(".", |(folder, _)| folder)));
            let path = if pathspec.text.starts_with(':') {
                Word::known(".")
            } else {
                folder.unwrap_or_else(|| pathspec.clone())
            };
            let is_folder = path.text.ends_with('/') || self.locate(&path).is_some_and(|path| path.is_dir());
            self.reach(Write, [&path], Extent::of(is_folder), index);
        }
    }

    fn shown(&mut self, operands: &[Word], index: usize) {
        for operand in operands {
            match operand.text.split_once(':') {
                Some((_, path)) if !path.starts_with(['!', '^', '(']) => self.touch(Read, &operand.with(path), index),
                _ => self.mentioned(std::slice::from_ref(operand), index),
            }
        }
    }
}
