//! Calls the shell grammar, which recurses and backtracks, only on input that it can finish quickly.

use std::panic;

use brush_parser::{ParserOptions, Token, ast, parse_tokens, uncached_tokenize_str};

use super::pieces::{expansions, name_length};

pub(super) const TOO_DEEP: &str = "the script is nested too deeply to follow";
const MAX_SCRIPT_BYTES: usize = 1 << 20;
const MAX_BLOCKS: usize = 20;
/// The most words in one `[[ ... ]]`, whose tree is as deep as it is long.
const MAX_TEST_TOKENS: usize = 100;
/// Encloses the number of a piece of text that the tokenizer is not shown.
const MASK: char = '\u{e000}';
const WORK_PER_TOKEN: usize = 32;

/// `afford` is asked before each stage, with the work that it may take.
pub(super) fn parse(script: &str, mut afford: impl FnMut(usize) -> bool) -> Result<ast::Program, String> {
    if script.len() > MAX_SCRIPT_BYTES {
        return Err("the script is larger than 1 MiB".into());
    }
    afford(4 * script.len()).then_some(()).ok_or(TOO_DEEP)?;
    let options = ParserOptions { enable_extended_globbing: true, ..ParserOptions::default() };
    let (text, hidden) = mask(script);
    let parse = || {
        let mut tokens =
            uncached_tokenize_str(&text, &options.tokenizer_options()).map_err(|error| error.to_string())?;
        for token in &mut tokens {
            unmask(token, &hidden);
            defuse(token);
        }
        parsing_work(&tokens).filter(|work| afford(*work)).ok_or(TOO_DEEP)?;
        parse_tokens(&tokens, &options).map_err(|error| error.to_string())
    };
    panic::catch_unwind(panic::AssertUnwindSafe(parse)).unwrap_or_else(|_| Err("the shell parser failed".into()))
}

/// Hides `$(...)` and `${...}` from the tokenizer. It would recurse into them, and it scrambles those that share a line
/// with the start of a here-document.
fn mask(script: &str) -> (String, Vec<&str>) {
    let (mut text, mut hidden, mut copied) = (String::new(), Vec::new(), 0);
    let mut whole = expansions(script).into_iter().peekable();
    for (at, mark) in script.match_indices(['$', MASK]) {
        let end = match whole.next_if(|span| span.start == at) {
            Some(span) => span.end,
            None if at < copied => continue,
            None if mark != "$" => at + mark.len(),
            // Inside quotes or a document, as far as we can tell. The tokenizer might see it otherwise.
            None if script[at + 1..].starts_with(['(', '{', '[']) => at + 2,
            None => continue,
        };
        text += &format!("{}{MASK}{}{MASK}", &script[copied..at], hidden.len());
        hidden.push(&script[at..end]);
        copied = end;
    }
    // The tokenizer loops for ever if the text ends on the line that opens a here-document with an empty tag. A last
    // backslash would swallow one newline.
    (text + &script[copied..] + "\n\n", hidden)
}

fn unmask(token: &mut Token, hidden: &[&str]) {
    if let Token::Word(word, _) = token
        && word.contains(MASK)
    {
        let original = |number: &str| number.parse().ok().and_then(|number: usize| hidden.get(number).copied());
        let parts = word.split(MASK).enumerate();
        *word = parts.map(|(at, part)| original(part).filter(|_| at % 2 == 1).unwrap_or(part)).collect();
    }
}

/// The grammar takes exponential time to see whether `a[b[c[...` is an assignment, and panics on a huge number before a
/// redirection. Empty quotes in front make either a plain word.
fn defuse(token: &mut Token) {
    let Token::Word(word, _) = token else { return };
    let name = name_length(word);
    let is_subscript = name > 0 && word[name..].starts_with('[') && word.matches(['[', '(', '{']).count() > 4;
    if is_subscript || word.len() > 9 && word.bytes().all(|byte| byte.is_ascii_digit()) {
        word.insert_str(0, "''");
    }
}

/// How much parsing could take, erring high: what is inside a parenthesis or a `case` may be read twice. `None` if
/// blocks nest too deeply.
fn parsing_work(tokens: &[Token]) -> Option<usize> {
    let (mut closers, mut work, mut at_start, mut in_test) = (Vec::new(), 0usize, true, 0);
    for token in tokens {
        let (text, is_operator) = (token.to_str(), matches!(token, Token::Operator(..)));
        let counts = is_operator || at_start || ["{", "]]"].contains(&text);
        match if counts { text } else { "" } {
            "(" => closers.push(")"),
            "{" => closers.push("}"),
            "[[" => closers.push("]]"),
            "if" => closers.push("fi"),
            "case" => closers.push("esac"),
            "for" | "while" | "until" => closers.push("done"),
            "coproc" => closers.push("never"),
            closer if closers.last() == Some(&closer) => _ = closers.pop(),
            _ => {}
        }
        in_test = if closers.contains(&"]]") { in_test + 1 } else { 0 };
        if closers.len() > MAX_BLOCKS || in_test > MAX_TEST_TOKENS {
            return None;
        }
        let rereadings = closers.iter().filter(|closer| [")", "esac"].contains(closer)).count();
        work = work.saturating_add((WORK_PER_TOKEN + text.len()) << rereadings);
        let keywords = "{ } if then else elif fi do done esac while until ! time -p coproc";
        at_start = if is_operator { !text.contains(['<', '>']) } else { counts && super::is_among(keywords, text) };
    }
    Some(work)
}
