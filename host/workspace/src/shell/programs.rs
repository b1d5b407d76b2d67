//! What common programs do to the paths that they are given.

use std::path::Path;

use super::operands::Arguments;
use super::{Analysis, Word};
use crate::effects::Action::{self, Delete, List, Read, Write};

/// Programs that treat every operand alike: their names, their options that take a value, and what they do.
const UNIFORM: &[(&str, &str, Action)] = &[
    (
        "cat tac nl less more bat strings xxd od hexdump base64 rev cmp comm paste zcat md5sum sha1sum sha256sum",
        "",
        Read,
    ),
    ("head tail", "-n -c --lines --bytes", Read),
    ("cut", "-d -f -c -b", Read),
    ("ls stat du tree file wc realpath readlink", "-c -I -L --format", List),
    ("tee touch mkfifo", "-d -t -r", Write),
    ("mkdir", "-m --mode", Write),
    ("truncate", "-s -r --size", Write),
    ("unlink rmdir", "", Delete),
    ("shred", "-n -s", Delete),
];
/// Programs whose arguments are never opened.
const PATHLESS: &str = "true false : test [ [[ sleep which type basename dirname seq expr kill set shift exit return alias \
                        date printenv tr yes wait hash umask";
const SEARCH_VALUED: &str = "-e -f -m -A -B -C -g -t -T -d --regexp --file --glob --iglob --type --max-count --context \
                             --include --exclude --exclude-dir";

fn is_among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|listed| listed == name)
}

impl Analysis<'_> {
    pub(super) fn program(&mut self, name: &str, words: &[Word], index: usize) {
        match name {
            "rm" | "trash" | "rimraf" => {
                let arguments = Arguments::parse(words, "");
                // An unknown word may turn out to be `-r`, but it is a doubt in any case.
                self.touch_all(Delete, &arguments.operands, name != "rm" || arguments.has("-r -R --recursive"), index);
            }
            "cp" | "mv" | "ln" | "install" | "rsync" | "scp" => self.copy(name, words, index),
            "chmod" | "chown" | "chgrp" => {
                let arguments = Arguments::parse(words, "");
                // In `chmod -x FILE` the mode looks like an option.
                let files = &arguments.operands[usize::from(arguments.operands.len() > 1)..];
                self.touch_all(Write, files, arguments.has("-R --recursive"), index);
            }
            "grep" | "egrep" | "fgrep" | "rg" | "ag" | "ack" => {
                let arguments = Arguments::parse(words, SEARCH_VALUED);
                let recursive = !name.ends_with("grep") || arguments.has("-r -R --recursive --dereference-recursive");
                let files = self.after_script(&arguments, "-e -f --regexp --file --files", index);
                let here = [Word::known(".")];
                self.touch_all(Read, if files.is_empty() && recursive { &here } else { files }, recursive, index);
            }
            "sed" | "perl" | "awk" | "gawk" | "jq" | "yq" => {
                let valued = if name.ends_with('q') { "-f --indent" } else { "-e -f -F -v --expression --file" };
                let arguments = Arguments::parse(words, valued);
                let files = self.after_script(
                    &arguments,
                    if name.ends_with('q') { "-f" } else { "-e -f --expression --file" },
                    index,
                );
                self.touch_all(Read, files, false, index);
                if arguments.has("-i --in-place --inplace") {
                    self.touch_all(Write, files, false, index);
                }
            }
            "dd" => {
                for word in words {
                    match word.text.split_once('=') {
                        Some(("if", file)) => {
                            self.touch(Read, &Word { text: file.into(), ..*word }, false, Some(index))
                        }
                        Some(("of", file)) => {
                            self.touch(Write, &Word { text: file.into(), ..*word }, false, Some(index))
                        }
                        _ => {}
                    }
                }
            }
            "source" | "." => words.iter().take(1).for_each(|file| self.script_file(file, index)),
            "curl" | "wget" | "sort" => {
                let output = if name == "wget" { "-O --output-document" } else { "-o --output" };
                let written: Vec<Word> = Arguments::parse(words, output).values(output).cloned().collect();
                self.touch_all(Write, &written, false, index);
                self.mentioned(words.iter().filter(|word| !written.contains(word)), false, index);
            }
            "tar" | "zip" | "diff" => self.mentioned(words.iter(), true, index),
            "git" => self.subshell(|this| this.git(words, index)),
            _ if is_among(PATHLESS, name) => {}
            _ => match UNIFORM.iter().find(|(names, ..)| is_among(names, name)) {
                Some(&(_, valued, action)) => {
                    self.touch_all(action, &Arguments::parse(words, valued).operands, false, index)
                }
                None => self.mentioned(words.iter(), false, index),
            },
        }
    }

    fn touch_all(&mut self, action: Action, files: &[Word], recursive: bool, index: usize) {
        files.iter().for_each(|file| self.touch(action, file, recursive, Some(index)));
    }

    /// The operands that are files: all of them if one of `script_options` gave the script, else all but the first.
    fn after_script<'a>(&mut self, arguments: &'a Arguments, script_options: &str, index: usize) -> &'a [Word] {
        arguments.values("-f --file").for_each(|file| self.touch(Read, file, false, Some(index)));
        arguments.operands.get(usize::from(!arguments.has(script_options))..).unwrap_or_default()
    }

    /// For a program that we know nothing about, any argument that names an existing file counts as a read.
    fn mentioned<'a>(&mut self, words: impl Iterator<Item = &'a Word>, recursive: bool, index: usize) {
        for word in words.filter(|word| word.known && !word.text.starts_with("--exclude")) {
            // `--config=FILE` and curl's `@FILE` count too.
            let tail = word.text.rsplit(['=', '@']).next().filter(|tail| tail.len() < word.text.len());
            for file in [word.text.as_str()].into_iter().chain(tail).map(Word::known) {
                if self.locate(&file).is_some_and(|path| path.exists()) {
                    self.touch(Read, &file, recursive, Some(index));
                }
            }
        }
    }

    fn copy(&mut self, name: &str, words: &[Word], index: usize) {
        let valued = match name {
            "rsync" => "-e -f --exclude --include --filter",
            "scp" => "-i -P -o -F",
            _ => "-t -S -m -o -g --target-directory",
        };
        let arguments = Arguments::parse(words, valued);
        let (target, sources) = match (arguments.value("-t --target-directory"), arguments.operands.split_last()) {
            (Some(target), _) => (target, arguments.operands.as_slice()),
            (None, Some(split)) => split,
            (None, None) => return,
        };
        let is_local = |word: &Word| {
            !["rsync", "scp"].contains(&name) || !word.text.split('/').next().is_some_and(|host| host.contains(':'))
        };
        let recursive = name == "mv" || arguments.has("-r -R -a --recursive --archive");
        let into_folder =
            self.locate(target).is_some_and(|path| path.is_dir()) && !arguments.has("-T --no-target-directory");
        for source in sources {
            if is_local(source) {
                self.touch(if name == "ln" { List } else { Read }, source, recursive, Some(index));
            }
            // A move takes the name away, but destroys nothing beneath it.
            if name == "mv" || arguments.has("--remove-source-files") {
                self.touch(Delete, source, false, Some(index));
            }
            let written = match Path::new(&source.text).file_name().filter(|_| into_folder && source.known) {
                Some(file) => Word::known(Path::new(&target.text).join(file).display().to_string()),
                None => target.clone(),
            };
            if is_local(target) {
                self.touch(Write, &written, false, Some(index));
            }
        }
        if name == "rsync" && is_local(target) && words.iter().any(|word| word.text.starts_with("--del")) {
            self.touch(Delete, target, true, Some(index));
        }
    }

    fn git(&mut self, words: &[Word], index: usize) {
        let global = Arguments::leading(words, "-C -c --git-dir --work-tree --namespace");
        global.values("-C").for_each(|folder| self.change_folder(Some(folder)));
        let Some((verb, rest)) = global.operands.split_first() else { return };
        let arguments = Arguments::parse(rest, "-m -F -b -B -s --message --source");
        match verb.text.as_str() {
            "rm" if !arguments.has("--cached -n --dry-run") => {
                self.touch_all(Delete, &arguments.operands, false, index)
            }
            "mv" => self.copy("mv", rest, index),
            "diff" | "show" | "blame" | "grep" | "apply" | "hash-object" => {
                self.mentioned(arguments.operands.iter(), false, index)
            }
            _ => {}
        }
    }
}
