//! Programs that are told which file to put their output in.

use std::path::Path;

use super::operands::Arguments;
use super::{Analysis, Word, is_among};
use crate::effects::Action::{Delete, Read, Write};

/// How a program spells its options.
#[derive(Clone, Copy)]
enum Spelling {
    /// Letters may share a dash. With its other options that take a value, so that a value is not taken for letters.
    Letters(&'static str),
    /// One dash starts one option.
    Words,
}
use Spelling::{Letters, Words};

/// Names, the options that name a file or a folder to write, and how options are spelt.
const BY_OPTION: &[(&str, &str, Spelling)] = &[
    (
        "curl",
        "-o -D -c --output --dump-header --cookie-jar --trace --trace-ascii --stderr",
        Letters("-A -b -C -d -E -e -F -H -K -m -r -T -U -u -w -X -x -z --output-dir"),
    ),
    (
        "wget",
        "-O -o -a -P --output-document --output-file --append-output --directory-prefix --save-cookies",
        Letters("-A -D -e -I -i -l -n -R -T -t -U -w -X"),
    ),
    ("sort", "-o --output", Letters("-k -S -T -t")),
    ("shuf", "-o --output", Letters("-i -n")),
    ("iconv", "-o --output", Letters("-f -t")),
    ("pandoc", "-o --output", Letters("-A -B -c -d -F -f -H -L -M -r -t -V -w")),
    ("gpg gpg2 age", "-o --output", Letters("-i -R -r -u")),
    ("dot neato", "-o", Letters("-E -G -K -N -T")),
    ("psql", "-o -L --output --log-file", Letters("-c -d -F -f -h -P -p -U -v")),
    ("pg_dump pg_dumpall pg_restore", "-f --file", Letters("-d -F -h -N -n -p -T -t -U")),
    ("mysqldump mariadb-dump", "-r --result-file", Letters("-h -P -p -S -u -w")),
    ("unzip", "-d", Letters("-P")),
    ("openssl", "-out -keyout", Words),
];
const COMPILERS: &str = "cc c++ gcc g++ clang clang++ as ld nasm rustc go swiftc";
/// What a compiler puts in one of these is a build like any other, and builds are not described.
const BUILD_FOLDERS: &str = "build target dist out obj";
/// Names, their options that take a value, and the position of the operand that is written, if they get so many.
const BY_OPERAND: &[(&str, &str, usize)] = &[
    ("uniq", "-f -s -w --skip-fields --skip-chars --check-chars", 1),
    ("xxd", "-c -g -l -n -o -R -s -cols -len -seek", 1),
    ("json.tool", "--indent", 1),
];
/// The names of those that pack, of those that unpack, and the ending of a packed file.
const COMPRESSORS: &[(&str, &str, &str)] =
    &[("gzip pigz", "gunzip", ".gz"), ("bzip2", "bunzip2", ".bz2"), ("xz", "unxz", ".xz"), ("zstd", "unzstd", ".zst")];

impl Analysis<'_> {
    /// Whether `name` is such a program.
    pub(super) fn with_output(&mut self, name: &str, words: &[Word], index: usize) -> bool {
        if let Some(&(_, options, spelling)) = BY_OPTION.iter().find(|(names, ..)| is_among(names, name)) {
            let arguments = match spelling {
                Letters(others) => Arguments::parse(words, &format!("{options} {others}")),
                Words => Arguments::unclustered(words, options),
            };
            let mut written: Vec<Word> = arguments.values(options).cloned().collect();
            written.extend(downloads(name, &arguments));
            self.produce_from(&written, words, &arguments, index);
        } else if let Some(&(_, valued, at)) = BY_OPERAND.iter().find(|(names, ..)| is_among(names, name)) {
            let operands = Arguments::parse(words, valued).operands;
            let (read, written) = operands.split_at(at.min(operands.len()));
            self.touch_all(Read, read, index);
            self.produce(written, index);
        } else if let Some(&(_, unpacker, ending)) =
            COMPRESSORS.iter().find(|(packers, unpacker, _)| is_among(packers, name) || *unpacker == name)
        {
            self.compress(name, unpacker, ending, words, index);
        } else {
            match name {
                _ if is_among(COMPILERS, name) => self.compile(words, index),
                "split" | "csplit" => self.split(name, words, index),
                "patch" => self.subshell(|this| this.patch(words, index)),
                // The output is the last word, whatever options come before it.
                "ffmpeg" | "convert" | "magick" => {
                    let is_file = |word: &Word| !word.text.starts_with('-') && word.text.contains(['.', '/']);
                    let only_tells = words.iter().any(|word| word.is("identify"));
                    let is_output = matches!(words, [.., before, last] if !before.is("-i") && is_file(last));
                    let (read, written) = words.split_at(words.len() - usize::from(is_output && !only_tells));
                    self.mentioned(read, index);
                    self.produce(written, index);
                }
                _ => return false,
            }
        }
        true
    }

    /// Writes files whose text is not known.
    pub(super) fn produce<'a>(&mut self, files: impl IntoIterator<Item = &'a Word>, index: usize) {
        for file in files {
            self.touch(Write, file, index);
            self.remember(file, None);
        }
    }

    /// As [`Self::produce`], and any other word may name a file that is read.
    pub(super) fn produce_from(&mut self, written: &[Word], words: &[Word], arguments: &Arguments, index: usize) {
        self.produce(written, index);
        if self.afford(written.len() * words.len()) {
            let is_only_written = |word: &&Word| written.contains(word) && !arguments.operands.contains(word);
            self.mentioned(&words.iter().filter(|word| !is_only_written(word)).cloned().collect::<Vec<_>>(), index);
        }
    }

    fn compile(&mut self, words: &[Word], index: usize) {
        let arguments = Arguments::unclustered(words, "-o");
        let is_build = |file: &&Word| {
            let folders = Path::new(&file.text).parent().filter(|folders| folders.is_relative());
            folders.is_some_and(|folders| folders.iter().any(|name| is_among(BUILD_FOLDERS, &name.to_string_lossy())))
        };
        let written: Vec<Word> = arguments.values("-o").filter(|file| !is_build(file)).cloned().collect();
        self.produce_from(&written, words, &arguments, index);
    }

    fn compress(&mut self, name: &str, unpacker: &str, ending: &str, words: &[Word], index: usize) {
        let arguments = Arguments::parse(words, "-o -S -T -p --suffix --threads");
        self.touch_all(Read, &arguments.operands, index);
        if arguments.has("-c -l -t --stdout --list --test") {
            return;
        }
        let ending = arguments.value("-S --suffix").map_or(ending, |suffix| &suffix.text);
        let unpacks = name == unpacker || arguments.has("-d --decompress");
        let keeps = if unpacker == "unzstd" { !arguments.has("--rm") } else { arguments.has("-k --keep") };
        for file in &arguments.operands {
            let usual =
                if unpacks { file.text.strip_suffix(ending).map(Into::into) } else { Some(file.text.clone() + ending) };
            let usual = usual.filter(|_| !file.is("-")).map(|name| file.with(name));
            self.produce(arguments.value("-o").or(usual.as_ref()), index);
            if !keeps && usual.is_some() {
                self.touch(Delete, file, index);
            }
        }
    }

    /// The first piece stands for them all.
    fn split(&mut self, name: &str, words: &[Word], index: usize) {
        let arguments = Arguments::parse(words, "-a -b -C -f -l -n -t --bytes --lines --number --prefix");
        let (prefix, usual, suffix) = match name {
            "split" => (arguments.operands.get(1), "x", "aa"),
            _ => (arguments.value("-f --prefix"), "xx", "00"),
        };
        let prefix = prefix.cloned().unwrap_or_else(|| Word::known(usual));
        self.touch_all(Read, arguments.operands.get(..1).unwrap_or_default(), index);
        self.produce([&prefix.with(prefix.text.clone() + suffix)], index);
    }

    /// The files that only the patch itself names are not seen.
    fn patch(&mut self, words: &[Word], index: usize) {
        let valued = "-B -D -d -F -i -o -p -r -z --directory --input --output --reject-file --strip";
        let arguments = Arguments::parse(words, valued);
        arguments.values("-d --directory").for_each(|folder| self.change_folder(Some(folder)));
        arguments.values("-i --input").chain(&arguments.operands).for_each(|file| self.touch(Read, file, index));
        if !arguments.has("--dry-run") {
            let patched = arguments.value("-o --output").or(arguments.operands.first());
            self.produce(patched.into_iter().chain(arguments.values("-r --reject-file")), index);
        }
    }
}

/// The files that take their names from addresses.
fn downloads(program: &str, arguments: &Arguments) -> Vec<Word> {
    let folder = match program {
        "curl" if arguments.has("-O --remote-name --remote-name-all") => arguments.value("--output-dir"),
        "wget" if !arguments.has("-O -r -m --output-document --recursive --mirror --spider") => {
            arguments.value("-P --directory-prefix")
        }
        _ => return Vec::new(),
    };
    let saved = |address: &Word| {
        let (_, name) = address.text.split_once("://")?.1.split(['?', '#']).next()?.rsplit_once('/')?;
        let file = address.with(name);
        (!name.is_empty()).then(|| folder.map_or(file.clone(), |folder| folder.join(&file)))
    };
    arguments.operands.iter().filter_map(saved).collect()
}
