//! What common programs do to the paths that they are given.

use std::path::Path;

use super::operands::Arguments;
use super::{ANYWHERE, Analysis, Input, STEP, Word, is_among};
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
    ("ls wc file realpath readlink", "-I --ignore", List),
    ("stat du tree", "-c -d -I -L --format --exclude", List),
    ("touch mkfifo", "-d -t -r", Write),
    ("sponge ed ex vi vim nano", "-c", Write),
    ("mkdir", "-m --mode", Write),
    ("unlink rmdir", "", Delete),
    ("shred", "-n -s", Delete),
];
/// Programs whose arguments are never opened.
const PATHLESS: &str = "true false : test [ [[ sleep which type basename dirname seq expr kill exit return alias date \
                        printenv tr yes wait hash umask echo printf pwd mktemp";
const SEARCH_VALUED: &str = "-e -f -m -A -B -C -g -t -T -d --regexp --file --glob --iglob --type --max-count \
                             --context --include --exclude --exclude-dir";

impl Analysis<'_> {
    pub(super) fn program(&mut self, name: &str, words: &[Word], input: &Input, index: usize) {
        match name {
            "rm" | "trash" | "trash-put" | "rimraf" | "del-cli" => self.remove(name, words, index),
            "cp" | "mv" | "ln" | "install" | "rsync" | "scp" => self.copy(name, words, index),
            "chmod" | "chown" | "chgrp" => {
                let arguments = Arguments::parse(words, "");
                // In `chmod -x FILE` the mode looks like an option.
                let files = &arguments.operands[usize::from(arguments.operands.len() > 1)..];
                self.touch_all(Write, files, arguments.has("-R --recursive"), index);
            }
            "tee" => {
                let arguments = Arguments::parse(words, "");
                self.touch_all(Write, &arguments.operands, false, index);
                for file in &arguments.operands {
                    self.remember(file, input.known_text().map(Into::into), arguments.has("-a --append"));
                }
            }
            "truncate" => {
                for file in &Arguments::parse(words, "-s -r --size").operands {
                    // Emptying every file that a search finds loses as much as deleting them.
                    self.touch(if file.text.contains(ANYWHERE) { Delete } else { Write }, file, false, Some(index));
                }
            }
            "grep" | "egrep" | "fgrep" | "rg" | "ag" | "ack" => self.search(name, words, input, index),
            "sed" | "gsed" | "awk" | "gawk" | "jq" | "yq" => self.filter(name, words, index),
            "dd" => {
                for word in words {
                    match word.text.split_once('=') {
                        Some(("if", file)) => self.touch(Read, &word.with(file), false, Some(index)),
                        Some(("of", file)) => self.touch(Write, &word.with(file), false, Some(index)),
                        _ => {}
                    }
                }
            }
            "curl" | "wget" | "sort" => {
                let output = if name == "wget" { "-O --output-document" } else { "-o --output" };
                let written = Arguments::parse(words, output).value(output).cloned();
                self.touch_all(Write, written.as_slice(), false, index);
                written.iter().for_each(|file| self.remember(file, None, false));
                let others: Vec<Word> = words.iter().filter(|word| Some(*word) != written.as_ref()).cloned().collect();
                self.mentioned(&others, false, index);
            }
            "tar" => self.subshell(|this| this.tar(words, index)),
            "zip" => {
                let arguments =
                    Arguments::parse(words.split(|word| word.is("-x --exclude")).next().unwrap_or_default(), "-P");
                let Some((archive, files)) = arguments.operands.split_first() else { return };
                self.touch(Write, archive, false, Some(index));
                self.touch_all(Read, files, arguments.has("-r"), index);
            }
            "diff" => self.touch_all(Read, &Arguments::parse(words, "-x -U -I --exclude").operands, true, index),
            _ if is_among(PATHLESS, name) => {}
            _ => match UNIFORM.iter().find(|(names, ..)| is_among(names, name)) {
                Some(&(_, valued, action)) => {
                    self.touch_all(action, &Arguments::parse(words, valued).operands, false, index)
                }
                None => self.mentioned(words, false, index),
            },
        }
    }

    fn remove(&mut self, name: &str, words: &[Word], index: usize) {
        let arguments = Arguments::parse(words, "");
        // An unknown word may turn out to be `-r`, but it is a doubt in any case.
        let recursive = name != "rm" || arguments.has("-r -R --recursive");
        for file in &arguments.operands {
            // A pattern such as `*.js` that matched nothing is about files, whatever the options say.
            let is_kind = file.known && !file.swept && !file.text.contains(ANYWHERE) && file.text.contains("*.");
            self.touch(Delete, file, recursive && !is_kind, Some(index));
        }
        // Deleting all that is in a folder loses as much as deleting the folder.
        let swept =
            arguments.operands.iter().filter(|file| file.swept).filter_map(|file| Path::new(&file.text).parent());
        let mut folders: Vec<Word> =
            swept.map(|folder| Word::known(Path::new(".").join(folder).join("").display().to_string())).collect();
        folders.dedup();
        self.touch_all(Delete, &folders, true, index);
    }

    fn search(&mut self, name: &str, words: &[Word], input: &Input, index: usize) {
        let arguments = Arguments::parse(words, SEARCH_VALUED);
        let asked = arguments.has("-r -R --recursive --dereference-recursive");
        let recursive = asked || !name.ends_with("grep");
        let files = self.after_script(&arguments, "-e -f --regexp --file --files", index);
        let searches_here = files.is_empty() && (asked || recursive && input.piped_from.is_none());
        let files = if searches_here { &[Word::known(".")] } else { files };
        self.touch_all(Read, files, recursive, index);
        for glob in
            arguments.values("-g --glob --iglob --include").filter(|glob| recursive && !glob.text.starts_with('!'))
        {
            if self.afford(STEP * files.len()) {
                let named = files.iter().map(|folder| folder.with(format!("{}/{}", folder.text, glob.text)));
                self.touch_all(Read, &named.collect::<Vec<_>>(), false, index);
            }
        }
    }

    fn filter(&mut self, name: &str, words: &[Word], index: usize) {
        let is_jq = name.ends_with('q');
        let (mut kept, mut words) = (Vec::new(), words.iter());
        while let Some(word) = words.next() {
            match word.text.as_str() {
                "--arg" | "--argjson" if is_jq => _ = words.nth(1),
                "--rawfile" | "--slurpfile" if is_jq => {
                    words.nth(1).into_iter().for_each(|file| self.touch(Read, file, false, Some(index)))
                }
                // BSD's `sed -i ''` takes an empty suffix.
                "" => {}
                _ => kept.push(word.clone()),
            }
        }
        let arguments = Arguments::parse(&kept, if is_jq { "-f --indent" } else { "-e -f -F -v --expression --file" });
        let files = self.after_script(&arguments, if is_jq { "-f" } else { "-e -f --expression --file" }, index);
        self.touch_all(Read, files, false, index);
        if name.ends_with("awk") {
            arguments.operands.iter().take(1).for_each(|code| self.inline(&code.text, index));
        }
        if arguments.has("-i --in-place --inplace") {
            self.touch_all(Write, files, false, index);
        }
    }

    /// The operands that are files: all of them if one of `script_options` gave the script, else all but the first.
    fn after_script<'a>(&mut self, arguments: &'a Arguments, script_options: &str, index: usize) -> &'a [Word] {
        arguments.values("-f --file").for_each(|file| self.touch(Read, file, false, Some(index)));
        arguments.operands.get(usize::from(!arguments.has(script_options))..).unwrap_or_default()
    }

    /// For a program that we know nothing about, any argument that names an existing file counts as a read. So does a
    /// path in the home folder, and curl's `@FILE`.
    pub(super) fn mentioned(&mut self, words: &[Word], recursive: bool, index: usize) {
        let mut previous = "";
        for word in words {
            let is_left_out =
                is_among("--exclude --ignore", word.text.split_once('=').map_or(previous, |(name, _)| name));
            previous = &word.text;
            // `--config=FILE` counts too.
            let tail = word.text.rsplit(['=', '@']).next().filter(|tail| tail.len() < word.text.len());
            for file in [word.text.as_str()].into_iter().chain(tail).filter(|file| !is_left_out && file.len() < 4096) {
                let is_upload = word.text.strip_suffix(file).is_some_and(|lead| lead == "@" || lead.ends_with("=@"));
                let is_path = Path::new(file).starts_with(&self.places.home) || file.contains(ANYWHERE) || is_upload;
                let file = word.with(file);
                if self.afford(STEP / 4) && self.locate(&file).is_some_and(|path| is_path || path.exists()) {
                    self.touch(Read, &file, recursive, Some(index));
                }
            }
        }
    }

    fn tar(&mut self, words: &[Word], index: usize) {
        // The first argument's dash is optional.
        let mut words = words.to_vec();
        words.iter_mut().take(1).filter(|word| !word.text.starts_with('-')).for_each(|word| word.text.insert(0, '-'));
        let arguments = Arguments::parse(&words, "-f -C -T -X --file --directory --exclude");
        let packs = arguments.has("-c -r -u --create --append");
        arguments
            .values("-f --file")
            .for_each(|archive| self.touch(if packs { Write } else { Read }, archive, false, Some(index)));
        arguments.values("-C --directory").for_each(|folder| self.change_folder(Some(folder)));
        if packs {
            self.touch_all(Read, &arguments.operands, true, index);
            self.touch_all(
                Delete,
                if arguments.has("--remove-files") { &arguments.operands } else { &[] },
                false,
                index,
            );
        } else if arguments.has("-x --extract") {
            self.touch(Write, &Word::known("."), false, Some(index));
        }
    }

    pub(super) fn copy(&mut self, name: &str, words: &[Word], index: usize) {
        let valued = match name {
            "rsync" => "-e -f --exclude --include --filter",
            "scp" => "-i -P -o -F",
            "install" => "-t -m -o -g --target-directory",
            _ => "-t -S --target-directory",
        };
        let arguments = Arguments::parse(words, valued);
        let (target, sources) = match (arguments.value("-t --target-directory"), arguments.operands.split_last()) {
            _ if name == "rsync" && arguments.has("-n --dry-run") => return,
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
            if !self.afford(target.text.len()) {
                return;
            }
            if is_local(source) {
                self.touch(Read, source, recursive, Some(index));
            }
            // A move takes the name away, but destroys nothing beneath it.
            if name == "mv" || arguments.has("--remove-source-files") {
                self.touch(Delete, &source.with(source.text.replace(ANYWHERE, "")), false, Some(index));
            }
            let is_contents = source.text.ends_with("/.") || name == "rsync" && source.text.ends_with('/');
            let written =
                match Path::new(&source.text).file_name().filter(|_| into_folder && source.known && !is_contents) {
                    Some(file) => Word::known(Path::new(&target.text).join(file).display().to_string()),
                    None => target.clone(),
                };
            let is_file = self.locate(source).is_none_or(|path| path.is_file());
            if is_local(target) {
                self.touch(Write, &written, (recursive || name == "ln") && !is_file, Some(index));
                if name == "rsync"
                    && arguments.has("--del --delete --delete-after --delete-before --delete-during --delete-excluded")
                {
                    self.touch(Delete, &written, true, Some(index));
                }
            }
        }
    }
}
