//! Calls the shell grammar, which recurses and backtracks, only on input that it can finish quickly.

use std::{panic, thread};

use brush_parser::{ParserOptions, Token, ast, parse_tokens, uncached_tokenize_str};

pub const TOO_DEEP: &str = "the script is nested too deeply to follow";
const MAX_SCRIPT_BYTES: usize = 1 << 20;
const MAX_BLOCKS: usize = 20;
/// The most words in one `[[ ... ]]`, whose tree is as deep as it is long.
const MAX_TEST_TOKENS: usize = 100;
/// The tokenizer recurses at each `$(`, `${` and `$[`. With more than these few it gets a stack of its own.
const FEW_SUBSTITUTIONS: usize = 32;
const MAX_SUBSTITUTIONS: usize = 4_000;
const STACK_PER_SUBSTITUTION: usize = 32 << 10;
const WORK_PER_TOKEN: usize = 32;

/// `afford` is asked before each stage, with the work that it may take.
pub fn parse(script: &str, mut afford: impl FnMut(usize) -> bool) -> Result<ast::Program, String> {
    if script.len() > MAX_SCRIPT_BYTES {
        return Err("the script is larger than 1 MiB".into());
    }
    let options = ParserOptions { enable_extended_globbing: true, ..ParserOptions::default() };
    let substitutions = script.split('$').skip(1).filter(|rest| rest.starts_with(['(', '{', '[', '\\'])).count();
    if substitutions > MAX_SUBSTITUTIONS || !afford(script.len() * (4 + substitutions / 64)) {
        return Err(TOO_DEEP.into());
    }
    // The tokenizer can loop for ever on a here-document that is cut short by the end of the text.
    let text = format!("{script}\n");
    let tokenize = || uncached_tokenize_str(&text, &options.tokenizer_options()).map_err(|error| error.to_string());
    let tokens = if substitutions <= FEW_SUBSTITUTIONS {
        panic::catch_unwind(tokenize)
    } else {
        let roomy = thread::Builder::new().stack_size(substitutions * STACK_PER_SUBSTITUTION);
        thread::scope(|scope| roomy.spawn_scoped(scope, tokenize).map(|thread| thread.join()))
            .map_err(|error| error.to_string())?
    };
    let failed = |_| "the shell parser failed".to_owned();
    let mut tokens = tokens.map_err(failed)??;
    tokens.iter_mut().for_each(defuse_subscript);
    if !parsing_work(&tokens).is_some_and(afford) {
        return Err(TOO_DEEP.into());
    }
    panic::catch_unwind(|| parse_tokens(&tokens, &options).map_err(|error| error.to_string())).map_err(failed)?
}

/// The grammar takes exponential time to see whether `a[b[c[...` is an assignment. Empty quotes in front settle that.
fn defuse_subscript(token: &mut Token) {
    if let Token::Word(word, _) = token
        && word.trim_start_matches(|letter: char| letter.is_ascii_alphanumeric() || letter == '_').starts_with('[')
        && word.starts_with(|letter: char| letter.is_ascii_alphabetic() || letter == '_')
        && word.matches(['[', '(', '{']).count() > 4
    {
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
