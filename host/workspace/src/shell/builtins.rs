//! Commands that change the shell's state, and those whose output can be worked out.

use std::path::Path;

use super::operands::Arguments;
use super::pieces::unescape;
use super::words::SOME_NUMBER;
use super::{ANYWHERE, Analysis, Input, Printed, Word, is_among};
use crate::paths::lexical;

const MAX_FORMATTED_BYTES: usize = 1 << 20;

impl Analysis<'_> {
    /// Whether `name` is a builtin that changes the shell's state.
    pub(super) fn change_state(&mut self, name: &str, words: &[Word], input: &Input, index: usize) -> bool {
        match name {
            "cd" | "pushd" => self.cd(Arguments::parse(words, "").operands.first(), index),
            "popd" => self.cd(Some(&Word::known("-")), index),
            "export" | "local" | "declare" | "typeset" | "readonly" => self.declare(words),
            "read" => {
                let names = Arguments::parse(words, "-d -p -n -N -t -u").operands;
                match (names.as_slice(), input.known_text()) {
                    ([name], Some(line)) if !line.contains('\n') => self.scope.set(&name.text, Word::known(line)),
                    _ => names.iter().for_each(|name| self.scope.forget(&name.text)),
                }
            }
            "unset" | "mapfile" | "readarray" | "getopts" => {
                words.iter().for_each(|name| self.scope.forget(&name.text))
            }
            "printf" if words.first().is_some_and(|word| word.is("-v")) => {
                words.iter().skip(1).take(1).for_each(|name| self.scope.forget(&name.text));
            }
            "set" => {
                let arguments = Arguments::leading(words, "-o +o");
                if words.iter().any(|word| word.is("--"))
                    || arguments.operands.iter().any(|word| !word.text.starts_with('+'))
                {
                    self.scope.variables.insert("@".into(), arguments.operands);
                }
            }
            "shift" => match self.scope.variables.get_mut("@") {
                Some(all) if words.is_empty() && all.first().is_some_and(|word| word.known) => _ = all.remove(0),
                _ => self.scope.forget("@"),
            },
            "trap" => {
                self.traps.extend(Arguments::leading(words, "").operands.into_iter().take(1).map(|text| (text, index)))
            }
            _ => return false,
        }
        true
    }

    fn cd(&mut self, target: Option<&Word>, index: usize) {
        let before = self.scope.cwd.clone();
        self.change_folder(target);
        match &before {
            Some(before) => self.scope.set("OLDPWD", Word::known(before.display().to_string())),
            None => self.scope.forget("OLDPWD"),
        }
        let Some(folder) = self.scope.cwd.as_ref().filter(|folder| !folder.is_dir()) else { return };
        // An earlier command that names the folder has probably made it.
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let mut earlier = self.effects.commands[..index].iter().rev().take(100);
        if !earlier
            .any(|command| command.words[0] == "mktemp" || command.words.iter().any(|word| word.contains(&*name)))
        {
            self.failed_cd = self.failed_cd.take().or(before);
        }
    }

    pub(super) fn change_folder(&mut self, target: Option<&Word>) {
        self.scope.cwd = match target {
            Some(target) if target.text == "-" => self.variable("OLDPWD").map(Into::into),
            Some(target) => self.locate(target).map(|path| lexical(&path)).filter(|path| path.as_os_str().len() < 4096),
            None => self.variable("HOME").map(Into::into),
        };
    }

    pub(super) fn declare(&mut self, words: &[Word]) {
        for word in words {
            if let Some((name, value)) = word.text.split_once('=') {
                self.scope.set(name, word.with(value));
            }
        }
    }

    pub(super) fn printed_by(&self, name: &str, words: &[Word], input: &Input) -> Printed {
        let only = || match Arguments::parse(words, "").operands.as_slice() {
            [only] if only.known => Some(only.clone()),
            _ => None,
        };
        let line = match name {
            "echo" | "printf" => return spelled(name, words),
            "cat" if words.is_empty() => return input.known_text().map(Into::into),
            "cat" => return self.written.get(&lexical(&self.locate(&only()?)?))?.clone(),
            "tee" => return input.known_text().map(Into::into),
            // Whichever of `find`'s files get through, they are still among those that it stands for.
            "grep" | "sort" | "uniq" | "head" | "tail" => {
                return input.known_text().filter(|text| text.contains(ANYWHERE)).map(Into::into);
            }
            "pwd" => self.variable("PWD")?,
            "whoami" => self.variable("USER")?,
            "which" => only()?.text,
            "realpath" | "readlink" => crate::real_path(&self.locate(&only()?)?).display().to_string(),
            "basename" => Path::new(&only()?.text).file_name()?.to_str()?.into(),
            "dirname" => {
                Some(Path::new(&only()?.text).parent()?.to_str()?).filter(|path| !path.is_empty()).unwrap_or(".").into()
            }
            "mktemp" => self.temporary_name(words)?,
            "date" => only()?
                .text
                .strip_prefix("+%")
                .filter(|format| !format.contains(['/', ' ', 'D']))
                .map(|_| SOME_NUMBER)?
                .into(),
            "seq" | "nproc" | "uuidgen" if words.iter().all(|word| !word.text.starts_with('-')) => SOME_NUMBER.into(),
            _ => return is_among("true : mkdir touch chmod", name).then(String::new),
        };
        Some(line + "\n")
    }

    /// A stand-in for the name that `mktemp` would print, so that cleaning it up later is understood.
    fn temporary_name(&self, words: &[Word]) -> Option<String> {
        let arguments = Arguments::parse(words, "-p --suffix");
        let temp = self.variable("TMPDIR").unwrap_or_else(|| "/tmp".into());
        let name = match arguments.operands.first() {
            Some(template) if !arguments.has("-t -p --tmpdir") => return template.known.then(|| template.text.clone()),
            Some(template) => &template.text,
            None => "tmp.XXXXXXXXXX",
        };
        let folder = arguments.value("-p --tmpdir").map_or(Some(temp.into()), |folder| self.locate(folder))?;
        Some(Path::join(&folder, name).display().to_string())
    }
}

fn spelled(program: &str, words: &[Word]) -> Printed {
    let flags = words.iter().take_while(|word| word.is("-n -e -ne -en -E")).count();
    let has = |letter: char| words[..flags].iter().any(|flag| flag.text.contains(letter));
    let text = Some(Word::joined(&words[flags..])).filter(|text| text.known)?.text;
    match (program, words) {
        ("echo", _) => Some(if has('e') { unescape(&text)? } else { text } + if has('n') { "" } else { "\n" }),
        (_, [format, values @ ..]) => formatted(&unescape(&format.text)?, values),
        _ => None,
    }
}

/// `printf`, for a format with nothing but `%s`. It is used again until the values run out.
fn formatted(format: &str, values: &[Word]) -> Printed {
    let parts: Vec<&str> = format.split("%s").collect();
    if parts.iter().any(|part| part.contains('%')) || format.len() * values.len() > MAX_FORMATTED_BYTES {
        return None;
    }
    if parts.len() == 1 || values.is_empty() {
        return Some(parts.concat());
    }
    let fill = |values: &[Word]| {
        let filled =
            parts.iter().enumerate().flat_map(|(at, part)| [*part, values.get(at).map_or("", |value| &value.text)]);
        filled.collect::<String>()
    };
    Some(values.chunks(parts.len() - 1).map(fill).collect())
}
