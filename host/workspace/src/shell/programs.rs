//! What common programs do to the paths that they are given.

use std::path::Path;

use super::Extent::{self, Beneath};
use super::operands::Arguments;
use super::{ANYWHERE, Analysis, Input, STEP, Word, is_among};
use crate::effects::Action::{self, Delete, List, Read, Write};

/// Programs that treat every operand alike: their names, their options that take a value, and what they do.
const UNIFORM: &[(&str, &str, Action)] = &[
    ("cat tac nl less more bat strings od hexdump rev cmp comm paste zcat md5sum sha1sum sha256sum", "", Read),
    ("head tail", "-n -c --lines --bytes", Read),
    ("cut", "-d -f -c -b", Read),
    ("ls wc file realpath readlink", "-I --ignore", List),
    ("stat du", "-c -d --format --exclude", List),
    ("touch mkfifo", "-d -t -r", Write),
    ("sponge ed ex vi vim nano dos2unix unix2dos", "-c", Write),
    ("mkdir", "-m --mode", Write),
    ("unlink rmdir", "", Delete),
    ("shred", "-n -s", Delete),
];
/// Programs whose arguments are never opened.
const PATHLESS: &str = "true false : test [ [[ sleep which type basename dirname seq expr kill exit return alias date \
                        printenv tr yes wait hash umask echo printf pwd mktemp";
const SEARCH_VALUED: &str = "-e -f -m -A -B -C -g -t -T -d --regexp --file --glob --iglob --type --max-count \
                             --context --include --exclude --exclude-dir";
const TAR_VALUED: &str = "-f -C -T -X --file --directory --exclude";

impl Analysis<'_> {
    pub(super) fn program(&mut self, name: &str, words: &[Word], input: &Input, index: usize) {
        match name {
            "rm" | "trash" | "trash-put" | "rimraf" | "del-cli" => self.remove(name, words, index),
            "cp" | "mv" | "ln" | "install" | "rsync" | "scp" => self.copy(name, words, index),
            "chmod" | "chown" | "chgrp" => {
                let arguments = Arguments::parse(words, "");
                // In `chmod -x FILE` the mode looks like an option.
                let modes = usize::from(arguments.operands.len() > 1 && !arguments.has("-r -w -x --reference"));
                let files = arguments.operands.get(modes..).unwrap_or_default();
                self.reach(Write, files, Extent::of(arguments.has("-R --recursive")), index);
            }
            "tee" => {
                let arguments = Arguments::parse(words, "");
                self.touch_all(Write, &arguments.operands, index);
                let remember = if arguments.has("-a --append") { Self::remember_more } else { Self::remember };
                arguments.operands.iter().for_each(|file| remember(self, file, input.known_text().map(Into::into)));
            }
            "truncate" => {
                for file in &Arguments::parse(words, "-s -r --size").operands {
                    // Emptying every file that a search finds loses as much as deleting them.
                    self.touch(if file.text.contains(ANYWHERE) { Delete } else { Write }, file, index);
                }
            }
            "grep" | "egrep" | "fgrep" | "rg" | "ag" | "ack" => self.search(name, words, input, index),
            "sed" | "gsed" => self.sed(words, index),
            "awk" | "gawk" | "mawk" | "nawk" => self.awk(words, index),
            "jq" | "yq" => self.jq(words, index),
            "dd" => {
                for word in words {
                    match word.text.split_once('=') {
                        Some(("if", file)) => self.touch(Read, &word.with(file), index),
                        Some(("of", file)) => self.touch(Write, &word.with(file), index),
                        _ => {}
                    }
                }
            }
            "tree" | "base64" => {
                let arguments = Arguments::parse(words, if name == "tree" { "-o -H -I -L -P -T" } else { "-o -w" });
                self.touch_all(if name == "tree" { List } else { Read }, &arguments.operands, index);
                self.produce(arguments.values("-o"), index);
            }
            "tar" => self.subshell(|this| this.tar(words, index)),
            "zip" => {
                let arguments =
                    Arguments::parse(words.split(|word| word.is("-x --exclude")).next().unwrap_or_default(), "-P");
                let Some((archive, files)) = arguments.operands.split_first() else { return };
                self.touch(Write, archive, index);
                self.reach(Read, files, Extent::of(arguments.has("-r")), index);
            }
            "diff" => self.reach(Read, &Arguments::parse(words, "-x -U -I --exclude").operands, Beneath, index),
            _ if is_among(PATHLESS, name) || self.with_output(name, words, index) => {}
            _ => match UNIFORM.iter().find(|(names, ..)| is_among(names, name)) {
                Some(&(_, valued, action)) => self.touch_all(action, &Arguments::parse(words, valued).operands, index),
                None => self.mentioned(words, index),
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
            self.reach(Delete, [file], Extent::of(recursive && !is_kind), index);
        }
        // Deleting all that is in a folder loses as much as deleting the folder.
        let swept =
            arguments.operands.iter().filter(|file| file.swept).filter_map(|file| Path::new(&file.text).parent());
        let mut folders: Vec<Word> =
            swept.map(|folder| Word::known(Path::new(".").join(folder).join("").display().to_string())).collect();
        folders.dedup();
        self.reach(Delete, &folders, Beneath, index);
    }

    fn search(&mut self, name: &str, words: &[Word], input: &Input, index: usize) {
        let arguments = Arguments::parse(words, SEARCH_VALUED);
        let asked = arguments.has("-r -R --recursive --dereference-recursive");
        let recursive = asked || !name.ends_with("grep");
        arguments.values("-f --file").for_each(|file| self.touch(Read, file, index));
        let patterns = usize::from(!arguments.has("-e -f --regexp --file --files"));
        let files = arguments.operands.get(patterns..).unwrap_or_default();
        let searches_here = files.is_empty() && (asked || recursive && !input.is_piped);
        let files = if searches_here { &[Word::known(".")] } else { files };
        self.reach(Read, files, Extent::of(recursive), index);
        for glob in
            arguments.values("-g --glob --iglob --include").filter(|glob| recursive && !glob.text.starts_with('!'))
        {
            if self.afford(STEP * files.len()) {
                let named = files.iter().map(|folder| folder.join(&Word::known(&glob.text)));
                self.touch_all(Read, &named.collect::<Vec<_>>(), index);
            }
        }
    }

    /// For a program that we know nothing about, any argument that names an existing file counts as a read. So does a
    /// path in the home folder, and curl's `@FILE`.
    pub(super) fn mentioned(&mut self, words: &[Word], index: usize) {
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
                    self.touch(Read, &file, index);
                }
            }
        }
    }

    fn tar(&mut self, words: &[Word], index: usize) {
        let arguments = Arguments::parse(&with_dashes(words), TAR_VALUED);
        let packs = arguments.has("-c -r -u --create --append");
        arguments.values("-f --file").for_each(|archive| self.touch(if packs { Write } else { Read }, archive, index));
        arguments.values("-C --directory").for_each(|folder| self.change_folder(Some(folder)));
        if packs {
            self.reach(Read, &arguments.operands, Beneath, index);
            if arguments.has("--remove-files") {
                self.touch_all(Delete, &arguments.operands, index);
            }
        } else if arguments.has("-x --extract") {
            self.touch(Write, &Word::known("."), index);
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
            _ if name == "install" && arguments.has("-d --directory") => {
                return self.touch_all(Write, &arguments.operands, index);
            }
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
                self.reach(Read, [source], Extent::of(recursive), index);
            }
            // A move takes the name away, but destroys nothing beneath it.
            if name == "mv" || arguments.has("--remove-source-files") {
                self.touch(Delete, &source.with(source.text.replace(ANYWHERE, "")), index);
            }
            let is_contents = source.text.ends_with("/.") || name == "rsync" && source.text.ends_with('/');
            let written =
                match Path::new(&source.text).file_name().filter(|_| into_folder && source.known && !is_contents) {
                    Some(file) => Word::known(Path::new(&target.text).join(file).display().to_string()),
                    None => target.clone(),
                };
            let is_file = self.locate(source).is_none_or(|path| path.is_file());
            if is_local(target) {
                self.reach(Write, [&written], Extent::of((recursive || name == "ln") && !is_file), index);
                if name == "rsync"
                    && arguments.has("--del --delete --delete-after --delete-before --delete-during --delete-excluded")
                {
                    self.reach(Delete, [&written], Beneath, index);
                }
            }
        }
    }
}

/// tar's first word may be letters with no dash. Those that take a value then take the next words, in their order.
fn with_dashes(words: &[Word]) -> Vec<Word> {
    let Some((letters, rest)) = words.split_first().filter(|(first, _)| first.known && !first.text.starts_with('-'))
    else {
        return words.into();
    };
    let (mut spelt, mut rest) = (Vec::new(), rest.iter().cloned());
    for option in letters.text.chars().map(|letter| Word::known(format!("-{letter}"))) {
        let value = option.is(TAR_VALUED).then(|| rest.next()).flatten();
        spelt.extend([option].into_iter().chain(value));
    }
    spelt.into_iter().chain(rest).collect()
}
