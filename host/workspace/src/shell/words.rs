//! Word expansion: braces, tildes, variables, substitutions, splitting and globs.

use std::fs;
use std::path::Path;

use brush_parser::word::{
    self, BraceExpressionMember, BraceExpressionOrText, Parameter, ParameterExpr, TildeExpr, WordPiece,
    WordPieceWithSource,
};

use super::{Analysis, MAX_DEPTH, Word};
use crate::effects::DoubtKind;

const MAX_EXPANSIONS: usize = 5_000;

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

#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    None,
    Double,
}

impl Field {
    fn push_quoted(&mut self, text: &str) {
        self.text += text;
        self.pattern += &globset::escape(text).replace('\\', "\\\\");
        self.quoted = true;
    }

    fn push_bare(&mut self, text: &str) {
        self.text += text;
        self.pattern += &text.replace('{', "[{]").replace('}', "[}]");
        self.has_wildcard |= text.contains(['*', '?', '[']);
        // Extended globs such as `!(keep)` are not expanded here.
        self.unknown |= text.contains('(');
    }
}

impl Analysis<'_> {
    /// The arguments that `source` becomes.
    pub(super) fn expand(&mut self, source: &str) -> Vec<Word> {
        if !source.contains(['$', '`', '"', '\'', '\\', '~', '{', '*', '?', '[', '(']) {
            return vec![Word::known(source)];
        }
        let Some(alternatives) = self.braces(source) else {
            return vec![Word { known: false, ..self.expand_one(source) }];
        };
        let fields: Vec<Field> =
            alternatives.iter().flat_map(|alternative| self.fields(alternative, Quoting::None)).collect();
        let alive = fields.into_iter().filter(|field| field.quoted || !field.text.is_empty());
        alive.flat_map(|field| self.glob(field)).collect()
    }

    /// `source` as one word, as on the right of an assignment.
    pub(super) fn expand_one(&mut self, source: &str) -> Word {
        let field = self.fields(source, Quoting::Double).pop().unwrap_or_default();
        Word { text: field.text, known: !field.unknown }
    }

    /// The body of a here-document, or an arithmetic expression.
    pub(super) fn expand_document(&mut self, source: &str) -> Word {
        let parsed = word::parse_heredoc(source, &self.options).ok();
        let field = self.assemble(source, parsed, Quoting::Double).pop().unwrap_or_default();
        Word { text: field.text, known: !field.unknown }
    }

    fn fields(&mut self, source: &str, quoting: Quoting) -> Vec<Field> {
        let parsed = word::parse(source, &self.options).ok();
        self.assemble(source, parsed, quoting)
    }

    fn assemble(&mut self, source: &str, parsed: Option<Vec<WordPieceWithSource>>, quoting: Quoting) -> Vec<Field> {
        let mut fields = vec![Field::default()];
        self.depth += 1;
        match parsed.filter(|_| self.depth <= MAX_DEPTH) {
            Some(pieces) => self.pieces(source, &pieces, quoting, &mut fields),
            None => {
                self.doubt(DoubtKind::Syntax, source, None);
                fields[0] = Field { text: source.into(), unknown: true, ..Field::default() };
            }
        }
        self.depth -= 1;
        fields
    }

    fn pieces(&mut self, source: &str, pieces: &[WordPieceWithSource], quoting: Quoting, fields: &mut Vec<Field>) {
        for piece in pieces {
            let written = source.get(piece.start_index..piece.end_index).unwrap_or("$");
            let (value, splits) = match &piece.piece {
                WordPiece::Text(text) if quoting == Quoting::None => {
                    last(fields).push_bare(text);
                    continue;
                }
                WordPiece::DoubleQuotedSequence(inner) | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    last(fields).quoted = true;
                    self.pieces(source, inner, Quoting::Double, fields);
                    continue;
                }
                WordPiece::Text(text) | WordPiece::SingleQuotedText(text) => (Some(text.clone()), false),
                WordPiece::EscapeSequence(escape) => (Some(escape[1..].replace('\n', "")), false),
                WordPiece::AnsiCQuotedText(text) => (unescape(text), false),
                WordPiece::TildeExpansion(TildeExpr::Home) => (self.variable("HOME"), false),
                WordPiece::TildeExpansion(TildeExpr::WorkingDir) => (self.variable("PWD"), false),
                WordPiece::TildeExpansion(_) => (None, false),
                WordPiece::ParameterExpansion(expression) => (self.parameter(expression, written), true),
                WordPiece::CommandSubstitution(script) | WordPiece::BackquotedCommandSubstitution(script) => {
                    (self.substitution(script), true)
                }
                WordPiece::ArithmeticExpression(expression) => {
                    self.expand_document(&expression.value);
                    (None, false)
                }
            };
            match value {
                None => {
                    last(fields).push_quoted(written);
                    last(fields).unknown = true;
                }
                Some(value) if splits && quoting == Quoting::None => {
                    for (position, part) in value.split([' ', '\t', '\n']).enumerate() {
                        fields.extend((position > 0).then(Field::default));
                        last(fields).push_bare(part);
                    }
                }
                Some(value) => last(fields).push_quoted(&value),
            }
        }
    }

    /// An unset variable counts as unknown: `rm -r "$UNSET"/*` is rarely what its author meant.
    pub(super) fn variable(&self, name: &str) -> Option<String> {
        match (self.scope.variables.get(name), name) {
            (Some(value), _) => value.clone(),
            (None, "PWD") => self.scope.cwd.as_ref().map(|cwd| cwd.display().to_string()),
            (None, "HOME") => Some(self.home.display().to_string()),
            (None, "OLDPWD" | "_") => None,
            (None, _) => (self.environment)(name),
        }
    }

    fn parameter(&mut self, expression: &ParameterExpr, written: &str) -> Option<String> {
        use ParameterExpr::{IndicateErrorIfNullOrUnset, UseDefaultValues};
        // Any operand may hold a substitution, and that runs.
        if written.len() > 2 && (written[2..].contains("$(") || written.contains('`')) {
            self.expand_document(&written[2..]);
            return None;
        }
        match expression {
            ParameterExpr::Parameter { parameter, indirect: false }
            | IndicateErrorIfNullOrUnset { parameter, indirect: false, .. } => match parameter {
                Parameter::Named(name) => self.variable(name),
                Parameter::Positional(position) => self.scope.variables.get(&position.to_string())?.clone(),
                _ => None,
            },
            UseDefaultValues { parameter: Parameter::Named(name), indirect: false, default_value, .. } => {
                if self.scope.variables.get(name) == Some(&None) {
                    return None;
                }
                self.variable(name).filter(|value| !value.is_empty()).or_else(|| {
                    let default = self.expand_one(default_value.as_deref()?);
                    default.known.then_some(default.text)
                })
            }
            _ => None,
        }
    }

    /// The alternatives of `a{b,c}`, still unexpanded. `None` if there are too many.
    fn braces(&self, source: &str) -> Option<Vec<String>> {
        if !source.contains('{') || !source.contains(',') && !source.contains("..") {
            return Some(vec![source.into()]);
        }
        if source.matches('{').count() > MAX_DEPTH / 2 {
            // Braces inside quotes, as in JSON, expand to nothing else.
            let is_quoted = word::parse(source, &self.options)
                .ok()?
                .iter()
                .all(|piece| !matches!(&piece.piece, WordPiece::Text(text) if text.contains('{')));
            return is_quoted.then(|| vec![source.into()]);
        }
        match word::parse_brace_expansions(source, &self.options) {
            Ok(Some(parts)) => alternatives(&parts),
            _ => Some(vec![source.into()]),
        }
    }

    fn glob(&self, field: Field) -> Vec<Word> {
        let start = if field.text.starts_with('/') { Some(Path::new("/")) } else { self.scope.cwd.as_deref() };
        let matches = match start {
            _ if field.unknown || !field.has_wildcard => Some(Vec::new()),
            Some(start) => matching(start, &field.pattern),
            None => None,
        };
        match matches {
            Some(paths) if !paths.is_empty() => paths.into_iter().map(Word::known).collect(),
            // With no match the shell passes the pattern itself.
            matches => vec![Word { text: field.text, known: matches.is_some() && !field.unknown }],
        }
    }
}

fn last(fields: &mut [Field]) -> &mut Field {
    fields.last_mut().expect("a word starts with one field")
}

fn alternatives(parts: &[BraceExpressionOrText]) -> Option<Vec<String>> {
    let mut words = vec![String::new()];
    for part in parts {
        let mut endings = Vec::new();
        match part {
            BraceExpressionOrText::Text(text) => endings.push(text.clone()),
            BraceExpressionOrText::Expr(members) => {
                for member in members {
                    match *member {
                        BraceExpressionMember::Child(ref inner) => endings.extend(alternatives(inner)?),
                        BraceExpressionMember::NumberSequence { start, end, .. } => {
                            endings.extend(
                                (start.min(end)..=start.max(end)).take(MAX_EXPANSIONS + 1).map(|n| n.to_string()),
                            );
                        }
                        BraceExpressionMember::CharSequence { start, end, .. } => {
                            endings.extend((start.min(end)..=start.max(end)).map(String::from));
                        }
                    }
                }
            }
        }
        if words.len() * endings.len() > MAX_EXPANSIONS {
            return None;
        }
        words = words.iter().flat_map(|start| endings.iter().map(move |ending| format!("{start}{ending}"))).collect();
    }
    Some(words)
}

/// The paths that `pattern` matches, as the shell would spell them. `None` if there are too many.
fn matching(start: &Path, pattern: &str) -> Option<Vec<String>> {
    let mut found = vec![String::new()];
    for part in pattern.split_inclusive('/') {
        let (name, slash) = part.strip_suffix('/').map_or((part, ""), |name| (name, "/"));
        let glob = globset::Glob::new(&name.replace("**", "*")).ok().filter(|_| name.contains(['*', '?', '[', '\\']));
        let Some(matcher) = glob.map(|glob| glob.compile_matcher()) else {
            found.iter_mut().for_each(|path| *path += part);
            continue;
        };
        let mut deeper = Vec::new();
        for folder in &found {
            let entries = fs::read_dir(start.join(folder)).into_iter().flatten().flatten();
            let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
            let visible =
                names.filter(|entry| (name.starts_with('.') || !entry.starts_with('.')) && matcher.is_match(entry));
            deeper.extend(visible.take(MAX_EXPANSIONS + 1).map(|entry| format!("{folder}{entry}{slash}")));
            if deeper.len() > MAX_EXPANSIONS {
                return None;
            }
        }
        found = deeper;
    }
    found.retain(|path| start.join(path).symlink_metadata().is_ok());
    found.sort();
    Some(found)
}

/// Backslash escapes, as in `$'...'` and `printf`. `None` for one that we do not know.
pub(super) fn unescape(text: &str) -> Option<String> {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some((before, escape)) = rest.split_once('\\') {
        plain += before;
        let (skip, radix, most) = match escape.chars().next()? {
            'x' => (1, 16, 2),
            'u' => (1, 16, 4),
            '0'..='7' => (0, 8, 3),
            letter => {
                plain.push("\n\t\r\x1b\\'\"".chars().nth("ntre\\'\"".find(letter)?)?);
                rest = &escape[1..];
                continue;
            }
        };
        let digits = escape[skip..].chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
        plain.push(char::from_u32(u32::from_str_radix(&escape[skip..skip + digits], radix).ok()?)?);
        rest = &escape[skip + digits..];
    }
    Some(plain + rest)
}
