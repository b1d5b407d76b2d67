//! Word expansion: braces, tildes, variables, substitutions, splitting and globs.

use std::path::Path;

use super::pieces::{self, Piece, Quoting, name_length, unescape};
use super::{ANYWHERE, Analysis, Setting, Word, globs, size};
use crate::effects::DoubtKind;
use crate::policy::literal_pattern;

/// Stands for a number that differs from run to run, such as `$$`. It can name no path that matters.
pub(super) const SOME_NUMBER: &str = "00";
const MAX_TRIMMED_BYTES: usize = 512;

/// A word being put together.
#[derive(Default)]
struct Field {
    text: String,
    /// `text` with its quoted wildcards escaped.
    pattern: String,
    has_wildcard: bool,
    unknown: bool,
    /// Quotes keep an empty word alive.
    quoted: bool,
}

/// The words that one word turns into.
#[derive(Default)]
struct Fields {
    finished: Vec<Field>,
    current: Field,
    /// Whether unquoted values are split at spaces.
    splits: bool,
}

impl Fields {
    fn next(&mut self) {
        self.finished.push(std::mem::take(&mut self.current));
    }

    fn push_quoted(&mut self, text: &str) {
        self.current.text += text;
        self.current.pattern += &literal_pattern(text);
        self.current.quoted = true;
    }

    fn push_bare(&mut self, text: &str) {
        self.current.text += text;
        self.current.pattern += &text.replace('{', "[{]").replace('}', "[}]");
        self.current.has_wildcard |= text.contains(['*', '?', '[']);
    }

    fn push_value(&mut self, value: &[Word], quoting: Quoting) {
        for (position, word) in value.iter().enumerate() {
            match position {
                0 => {}
                _ if self.splits => self.next(),
                _ => self.push_quoted(" "),
            }
            if word.known && self.splits && quoting == Quoting::None {
                for (position, part) in word.text.split([' ', '\t', '\n']).enumerate() {
                    if position > 0 {
                        self.next();
                    }
                    self.push_bare(part);
                }
            } else {
                self.push_quoted(&word.text);
                self.current.unknown |= !word.known;
            }
        }
    }
}

impl Analysis<'_> {
    /// The arguments that `source` becomes.
    pub(super) fn expand(&mut self, source: &str) -> Vec<Word> {
        if !self.afford(source.len() + size_of::<Word>()) {
            return Vec::new();
        }
        if !source.contains(['$', '`', '"', '\'', '\\', '~', '{', '*', '?', '[', '(']) {
            return vec![Word::known(source)];
        }
        let Some(alternatives) = globs::braces(source, |work| self.afford(work)) else {
            return vec![Word { known: false, ..self.expand_one(source) }];
        };
        let mut fields = Fields { splits: true, ..Fields::default() };
        for alternative in alternatives {
            self.assemble(&alternative, Quoting::None, &mut fields);
            fields.next();
        }
        let alive = fields.finished.into_iter().filter(|field| field.quoted || !field.text.is_empty());
        alive.flat_map(|field| self.glob(field)).collect()
    }

    /// `source` as one word, as on the right of an assignment.
    pub(super) fn expand_one(&mut self, source: &str) -> Word {
        self.expand_unsplit(source, Quoting::None)
    }

    /// The body of a here-document, or an arithmetic expression.
    pub(super) fn expand_document(&mut self, source: &str) -> Word {
        self.expand_unsplit(source, Quoting::Document)
    }

    fn expand_unsplit(&mut self, source: &str, quoting: Quoting) -> Word {
        let mut fields = Fields::default();
        self.assemble(source, quoting, &mut fields);
        Word { known: !fields.current.unknown, ..Word::known(fields.current.text) }
    }

    fn assemble(&mut self, source: &str, quoting: Quoting, fields: &mut Fields) {
        let finished = self.afford(source.len()) && self.nested(|this| this.pieces(source, quoting, fields)).is_some();
        if !finished {
            self.doubt(DoubtKind::Syntax, source, None);
            fields.current.unknown = true;
        }
    }

    fn pieces(&mut self, source: &str, quoting: Quoting, fields: &mut Fields) -> Option<()> {
        let mut rest = source;
        if quoting == Quoting::None && source.starts_with('~') {
            let tilde = source.split('/').next()?;
            if name_length(&tilde[1..]) + 1 == tilde.len() || ["~+", "~-"].contains(&tilde) {
                let folder = self.tilde(&tilde[1..]).map_or_else(|| Word::unknown(tilde), Word::known);
                fields.push_value(&[folder], Quoting::Double);
                rest = &source[tilde.len()..];
            }
        }
        while !rest.is_empty() {
            let (piece, length) = pieces::first(rest, quoting)?;
            let written = &rest[..length];
            rest = &rest[length..];
            let one = |text: Option<String>| text.map(|text| vec![Word::known(text)]);
            let (value, quoting) = match piece {
                Piece::Bare(text) => {
                    fields.push_bare(text);
                    // Extended globs such as `!(keep)` are not expanded here.
                    fields.current.unknown |= text.contains('(') && fields.splits;
                    continue;
                }
                Piece::Quoted(inside) => {
                    // An empty list in quotes is no word at all.
                    fields.current.quoted |= inside != "$@" && !inside.ends_with("[@]}");
                    self.pieces(inside, Quoting::Double, fields)?;
                    continue;
                }
                Piece::Literal(text) => (one(Some(text.into())), Quoting::Double),
                Piece::Escaped(text) => (one(unescape(text)), Quoting::Double),
                Piece::Parameter(expression) => (self.parameter(expression), quoting),
                Piece::Command(script) => (one(self.substitution(script)), quoting),
                Piece::Backquoted(script) => {
                    (one(self.substitution(&script.replace("\\`", "`").replace("\\$", "$"))), quoting)
                }
                Piece::Arithmetic(expression) => {
                    self.expand_document(expression);
                    (one(Some(SOME_NUMBER.into())), quoting)
                }
            };
            let value = value.unwrap_or_else(|| vec![Word::unknown(written)]);
            self.afford(2 * size(&value)).then(|| fields.push_value(&value, quoting))?;
        }
        Some(())
    }

    fn tilde(&self, user: &str) -> Option<String> {
        match user {
            "+" => self.variable("PWD"),
            _ if user.is_empty() || self.variable("USER").is_some_and(|name| name == user) => self.variable("HOME"),
            _ => None,
        }
    }

    /// The variable's text, if it is set and known.
    pub(super) fn variable(&self, name: &str) -> Option<String> {
        self.lookup(name)?.into_iter().next().filter(|word| word.known).map(|word| word.text)
    }

    /// `None` if it is not set.
    fn lookup(&self, name: &str) -> Option<Vec<Word>> {
        if let Some(value) = self.scope.variables.get(name) {
            return Some(value.clone());
        }
        let text = match name {
            "$" | "!" | "?" | "#" | "RANDOM" | "BASHPID" | "PPID" | "EPOCHSECONDS" => Some(SOME_NUMBER.into()),
            _ if self.scope.setting == Setting::Remote => None,
            "PWD" => self.scope.cwd.as_ref().map(|cwd| cwd.display().to_string()),
            "HOME" => Some(self.places.home.display().to_string()),
            "OLDPWD" | "_" | "-" | "@" => None,
            _ => match name.parse::<usize>().ok().zip(self.scope.variables.get("@")) {
                Some((position @ 1.., all)) if all.iter().take(position).all(|word| word.known) => {
                    return all.get(position - 1).map(|word| vec![word.clone()]);
                }
                Some((1, all)) => return Some(all[..1].to_vec()),
                Some(_) => None,
                None => Some((self.environment)(name)?),
            },
        };
        Some(vec![text.map_or_else(|| Word::unknown(format!("${name}")), Word::known)])
    }

    /// The value of `${expression}`. An unset variable counts as unknown, since `rm -r "$UNSET"/*` is rarely what its
    /// author meant. A saved script has no author to ask, so there it is what it would be: empty.
    fn parameter(&mut self, expression: &str) -> Option<Vec<Word>> {
        let (name, operation) = expression.split_at(expression.ceil_char_boundary(name_length(expression).max(1)));
        let mut value = self.lookup(if name == "*" { "@" } else { name });
        self.afford(size(value.iter().flatten())).then_some(())?;
        let operation = match operation.strip_prefix("[@]").or_else(|| operation.strip_prefix("[*]")) {
            Some(operation) => operation,
            None if ["@", "*"].contains(&name) => operation,
            None => {
                value.iter_mut().for_each(|words| words.truncate(1));
                operation.strip_prefix("[0]").unwrap_or(operation)
            }
        };
        let operators = [":-", ":=", ":?", ":+", "-", "=", "?", "+", "%%", "%", "##", "#", "//", "/"];
        let operator = operators.into_iter().find(|operator| operation.starts_with(operator)).unwrap_or_default();
        // Any operand may hold a substitution, and that runs.
        let operand = self.expand_one(&operation[operator.len()..]);
        let is_empty =
            value.as_ref().is_none_or(|words| operator.starts_with(':') && Word::joined(words).text.is_empty());
        match operator.trim_start_matches(':') {
            "" if !operation.is_empty() => None,
            "" if value.is_none() && self.scope.setting == Setting::SavedScript => Some(Vec::new()),
            "-" if is_empty => Some(vec![operand]),
            "=" if is_empty => {
                self.scope.set(name, operand.clone());
                Some(vec![operand])
            }
            "?" if is_empty => None,
            "+" if is_empty => Some(Vec::new()),
            "+" => value?.iter().all(|word| word.known).then(|| vec![operand]),
            "" | "-" | "=" | "?" => value,
            _ => value?.iter().map(|word| self.edited(word, operator, &operand)).collect(),
        }
    }

    /// `${word%pattern}` and its kin.
    fn edited(&mut self, word: &Word, operator: &str, operand: &Word) -> Option<Word> {
        let text = word.text.as_str();
        (word.known
            && operand.known
            && text.len() <= MAX_TRIMMED_BYTES
            && self.afford(text.len() * operand.text.len()))
        .then_some(())?;
        if operator.starts_with('/') {
            let (old, new) = operand.text.split_once('/').unwrap_or((&operand.text, ""));
            let is_plain = !old.is_empty() && !old.contains(['*', '?', '[', '#', '%']);
            return is_plain
                .then(|| Word::known(text.replacen(old, new, if operator == "/" { 1 } else { usize::MAX })));
        }
        let matcher = globs::matcher(&operand.text, &mut |work| self.afford(work + text.len() * text.len() / 8))?;
        let cuts = (0..=text.len()).filter(|at| text.is_char_boundary(*at)).map(|at| text.split_at(at));
        let sides = cuts.map(|(start, end)| if operator.starts_with('#') { (start, end) } else { (end, start) });
        let left = sides.filter(|(removed, _)| matcher.is_match(removed)).map(|(_, left)| left);
        let left =
            if operator.len() == 2 { left.min_by_key(|left| left.len()) } else { left.max_by_key(|left| left.len()) };
        Some(Word::known(left.unwrap_or(text)))
    }

    fn glob(&mut self, field: Field) -> Vec<Word> {
        if field.unknown
            || !field.has_wildcard
            || field.text.contains(ANYWHERE)
            || self.scope.setting == Setting::Remote
        {
            return vec![Word { known: !field.unknown, ..Word::known(field.text) }];
        }
        let start = if field.text.starts_with('/') { Some(Path::new("/").to_owned()) } else { self.scope.cwd.clone() };
        let name = field.pattern.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let swept = ["*", "**", ".*", "*.*", "?*"].contains(&name);
        let paths = match start.and_then(|start| globs::matching(&start, &field.pattern, |work| self.afford(work))) {
            Some(paths) if !paths.is_empty() => paths,
            // With no match the shell passes the pattern itself. With too many, it stands for them all.
            matches if matches.is_some() || swept && !field.text[..field.text.len() - 1].contains(['*', '?', '[']) => {
                vec![field.text]
            }
            _ => return vec![Word::unknown(field.text)],
        };
        paths.into_iter().map(|path| Word { swept, ..Word::known(path) }).collect()
    }
}
