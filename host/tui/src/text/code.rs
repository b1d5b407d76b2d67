//! Highlighted code.
//!
//! Code is laid out plain. A thread of its own colours the lines that have come into sight, so neither loading the
//! grammars nor a long block ever holds up a frame.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};
use tokio::sync::Notify;
use unicode_segmentation::UnicodeSegmentation;

use super::{Pen, Role, Row, Span, printable, width};

/// A longer line is minified or generated, and a grammar can take seconds over it.
const MAX_LINE_BYTES: usize = 1000;
const RECENT_BLOCKS: usize = 256;
const PARSERS_KEPT: usize = 4;
/// The first that matches the innermost scope gives the theme's token.
const TOKENS: [(&str, &str); 24] = [
    ("comment", "syntaxComment"),
    ("punctuation.definition.comment", "syntaxComment"),
    ("string", "syntaxString"),
    ("punctuation.definition.string", "syntaxString"),
    ("constant", "syntaxNumber"),
    ("keyword.operator", "syntaxOperator"),
    ("keyword", "syntaxKeyword"),
    ("storage", "syntaxKeyword"),
    ("variable.language", "syntaxKeyword"),
    ("entity.name.tag", "syntaxKeyword"),
    ("entity.name.function", "syntaxFunction"),
    ("support.function", "syntaxFunction"),
    ("support.macro", "syntaxFunction"),
    ("variable.function", "syntaxFunction"),
    ("entity.other.attribute-name", "syntaxVariable"),
    ("entity", "syntaxType"),
    ("support", "syntaxType"),
    ("variable", "syntaxVariable"),
    ("markup.inserted", "toolDiffAdded"),
    ("punctuation.definition.inserted", "toolDiffAdded"),
    ("markup.deleted", "toolDiffRemoved"),
    ("punctuation.definition.deleted", "toolDiffRemoved"),
    ("markup.heading", "mdHeading"),
    ("punctuation", "syntaxPunctuation"),
];

/// Rings when colours that a frame wanted are ready.
pub static COLOURED: Notify = Notify::const_new();
static RECENT: Mutex<VecDeque<Arc<Code>>> = Mutex::new(VecDeque::new());
static WORKER: LazyLock<Sender<Job>> = LazyLock::new(|| {
    let (sender, jobs) = mpsc::channel::<Job>();
    std::thread::spawn(move || {
        let mut colourer = Colourer::new();
        for (code, _receipt) in jobs {
            colourer.catch_up(&code);
            COLOURED.notify_one();
        }
    });
    sender
});

/// A block, and a channel that is closed once the block has been dealt with.
type Job = (Arc<Code>, Option<Sender<()>>);

/// Where each run of one colour ends, and its token.
type Runs = Vec<(usize, Option<&'static str>)>;

/// A block, which only ever grows.
pub struct Code {
    language: String,
    lines: Mutex<Lines>,
}

#[derive(Default)]
struct Lines {
    texts: Vec<String>,
    /// For the lines that have been coloured so far.
    runs: Vec<Runs>,
    wanted: usize,
}

/// Where a span's text lies in its block.
#[derive(Clone)]
pub struct Place {
    code: Arc<Code>,
    line: usize,
    start: usize,
}

impl Code {
    /// `language` is a fence's information, or a file's name.
    pub fn new(language: &str) -> Arc<Self> {
        let word = language.trim().split([' ', ',', '{', ':']).next().unwrap_or_default();
        Arc::new(Self { language: word.rsplit(['/', '.']).next().unwrap_or(word).into(), lines: Mutex::default() })
    }

    /// The block for these lines. Text that is laid out again, or has grown, keeps the colours that it had.
    pub fn holding(language: &str, lines: &[&str]) -> Arc<Self> {
        let (fresh, mut recent) = (Self::new(language), RECENT.lock());
        let agrees = |code: &Arc<Self>| {
            code.language == fresh.language
                && code.lines.lock().texts.iter().zip(lines).all(|(held, line)| *held == printable(line))
        };
        let code = recent.iter().position(agrees).and_then(|at| recent.remove(at)).unwrap_or(fresh);
        let held = code.lines.lock().texts.len();
        lines.iter().skip(held).for_each(|line| _ = code.push(line));
        recent.push_front(code.clone());
        recent.truncate(RECENT_BLOCKS);
        code
    }

    /// Gives the line's number.
    pub fn push(&self, line: &str) -> usize {
        let texts = &mut self.lines.lock().texts;
        texts.push(printable(line));
        texts.len() - 1
    }

    /// `line`, which is number `number` if it is in the block, cut wherever it reaches `most` cells.
    pub fn rows(self: &Arc<Self>, number: Option<usize>, line: &str, most: usize, token: &str, pen: &Pen) -> Vec<Row> {
        let (line, mut starts, mut used) = (printable(line), vec![0], 0);
        for (at, grapheme) in if width(&line) > most { &line[..] } else { "" }.grapheme_indices(true) {
            if used + width(grapheme) > most && used > 0 {
                starts.push(at);
                used = 0;
            }
            used += width(grapheme);
        }
        let ends = starts.iter().skip(1).copied().chain([line.len()]);
        let row = |(&start, end): (&usize, usize)| {
            let place =
                number.filter(|_| !self.language.is_empty()).map(|line| Place { code: self.clone(), line, start });
            let span = pen.span(token, &line[start..end]).playing(place.map_or(Role::Text, Role::Code));
            Row { spans: vec![span], joint: (end < line.len()).then_some("") }
        };
        starts.iter().zip(ends).map(row).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    /// Use the colours that are there, and ask for none.
    None,
    /// Ask for the rest, for a later frame.
    Later,
    /// For rows that are printed once.
    Wait,
}

pub fn colour(rows: &mut [Row], pen: &Pen, patience: Patience) {
    // From the bottom, so that each block is asked for once.
    for row in rows.iter_mut().rev().filter(|row| row.spans.iter().any(|span| matches!(span.role, Role::Code(_)))) {
        row.spans = std::mem::take(&mut row.spans).into_iter().flat_map(|span| coloured(span, pen, patience)).collect();
    }
}

fn coloured(span: Span, pen: &Pen, patience: Patience) -> Vec<Span> {
    let Role::Code(Place { code, line, start }) = &span.role else { return vec![span] };
    let mut lines = code.lines.lock();
    if lines.runs.len() <= *line && (patience == Patience::Wait || patience == Patience::Later && lines.wanted <= *line)
    {
        lines.wanted = lines.wanted.max(line + 1);
        let (receipt, done) = (patience == Patience::Wait).then(mpsc::channel).unzip();
        let _ = WORKER.send((code.clone(), receipt));
        parking_lot::MutexGuard::unlocked(&mut lines, || done.map(|done| done.recv()));
    }
    let (mut pieces, mut taken) = (Vec::new(), 0);
    for (end, token) in lines.runs.get(*line).into_iter().flatten().chain([&(usize::MAX, None)]) {
        let end = span.text.floor_char_boundary(end.saturating_sub(*start));
        if end > taken {
            let style = token.map_or(span.style, |token| span.style.under(pen.fg(token)));
            pieces.push(style.span(&span.text[std::mem::replace(&mut taken, end)..end]));
        }
    }
    pieces
}

struct Colourer {
    grammars: SyntaxSet,
    tokens: Vec<(Scope, &'static str)>,
    /// The blocks last worked on, each with its parser at the first line that has no colours.
    parsers: VecDeque<(Arc<Code>, ParseState, ScopeStack)>,
}

impl Colourer {
    fn new() -> Self {
        let tokens = TOKENS.iter().filter_map(|(scope, token)| Some((Scope::new(scope).ok()?, *token))).collect();
        Self { grammars: two_face::syntax::extra_newlines(), tokens, parsers: VecDeque::new() }
    }

    fn catch_up(&mut self, code: &Arc<Code>) {
        let language = match code.language.as_str() {
            "shell" | "console" | "shellscript" => "bash",
            "jsx" => "tsx",
            "jsonc" | "jsonl" => "json",
            "golang" => "go",
            other => other,
        };
        let grammar = self.grammars.find_syntax_by_token(language).unwrap_or(self.grammars.find_syntax_plain_text());
        let kept =
            self.parsers.iter().position(|(held, ..)| Arc::ptr_eq(held, code)).and_then(|at| self.parsers.remove(at));
        let mut number = if kept.is_some() { code.lines.lock().runs.len() } else { 0 };
        let (_, mut parser, mut scopes) =
            kept.unwrap_or_else(|| (code.clone(), ParseState::new(grammar), ScopeStack::new()));
        let next =
            |number: usize| Some(code.lines.lock()).filter(|lines| number < lines.wanted)?.texts.get(number).cloned();
        while let Some(line) = next(number) {
            let runs = if line.len() > MAX_LINE_BYTES {
                Runs::new()
            } else {
                self.runs(&(line + "\n"), &mut parser, &mut scopes)
            };
            let all = &mut code.lines.lock().runs;
            all.extend((all.len() == number).then_some(runs));
            number += 1;
        }
        self.parsers.push_front((code.clone(), parser, scopes));
        self.parsers.truncate(PARSERS_KEPT);
    }

    fn runs(&self, line: &str, parser: &mut ParseState, scopes: &mut ScopeStack) -> Runs {
        let mut runs = Runs::new();
        let mut end_run = |end: usize, scopes: &ScopeStack| {
            let token_of = |scope: &Scope| self.tokens.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
            let token = scopes.as_slice().iter().rev().find_map(token_of).map(|(_, token)| *token);
            match runs.last_mut() {
                Some(last) if last.1 == token => last.0 = end,
                Some(last) if last.0 == end => {}
                _ => runs.push((end, token)),
            }
        };
        for (at, change) in parser.parse_line(line, &self.grammars).unwrap_or_default() {
            end_run(at, scopes);
            let _ = scopes.apply(&change);
        }
        end_run(line.len(), scopes);
        runs
    }
}
