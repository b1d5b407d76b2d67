//! The command shapes of the built-in rules. `defaults.rules` describes their notation.

use std::cell::RefCell;
use std::collections::BTreeMap;

use pihost_sdk::guard::{Access, Action};

use crate::line::{Line, Operand};
use crate::{sql, wildcard};

/// How far a verb is looked for.
const MAX_OPERANDS: usize = 64;

/// The whole text that a command is part of.
#[derive(Default)]
pub(crate) struct Script<'a> {
    pub text: &'a str,
    /// By program. A script may have thousands of `echo`s, and finding out reads all of it.
    prints_secret: RefCell<BTreeMap<String, bool>>,
}

impl<'a> Script<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, ..Self::default() }
    }

    fn prints_secret_with(&self, program: &str) -> bool {
        let find_out = || self.text.split(program).skip(1).any(prints_secret);
        *self.prints_secret.borrow_mut().entry(program.into()).or_insert_with(find_out)
    }
}

pub struct Shape {
    programs: Vec<&'static str>,
    /// Read only once the program has matched.
    conditions: &'static str,
}

impl Shape {
    pub fn new(written: &'static str) -> Self {
        let (programs, conditions) = written.split_once(' ').unwrap_or((written, ""));
        Self { programs: programs.split('|').collect(), conditions }
    }

    /// By its words alone.
    pub fn fits(&self, line: &Line) -> bool {
        self.fits_within(line, &[], &Script::default())
    }

    /// `paths` are those that this command touches.
    pub(crate) fn fits_within(&self, line: &Line, paths: &[&Access], script: &Script) -> bool {
        if !self.programs.iter().any(|program| wildcard::matches(program, line.program)) {
            return false;
        }
        let (others, verbs): (Vec<&str>, Vec<&str>) =
            self.conditions.split_ascii_whitespace().partition(|word| word.starts_with(['-', '!', '@', '~', '$']));
        in_order(&verbs, &line.operands)
            && others.iter().all(|condition| match condition.strip_prefix('!') {
                Some(unwanted) => !holds(unwanted, line, paths, script),
                None => holds(condition, line, paths, script),
            })
    }
}

fn holds(condition: &str, line: &Line, paths: &[&Access], script: &Script) -> bool {
    let texts = || line.arguments.iter().map(String::as_str).chain(line.input);
    condition.split('|').any(|choice| match choice {
        "@sql" => texts().any(sql::destroys),
        "@embedded-sql" => texts().flat_map(sql::embedded).any(sql::destroys),
        "@secret" => script.prints_secret_with(line.program),
        "@folder" => paths.iter().any(|access| access.action == Action::Write && access.recursive),
        _ if choice.starts_with('$') => script.text.contains(&choice[1..]),
        _ if choice.starts_with('-') => line.has(choice),
        _ => match choice.strip_prefix('~') {
            Some(fragment) => texts().any(|text| text.to_ascii_lowercase().replace(' ', "").contains(fragment)),
            None => line.operands.iter().any(|operand| wildcard::matches(choice, operand.text)),
        },
    })
}

/// This reads the script, since in the command's words the variable has become its value.
fn prints_secret(after_program: &str) -> bool {
    let is_secret = |after_dollar: &str| {
        let name = after_dollar.trim_start_matches('{');
        let (name, rest) =
            name.split_at(name.find(|letter: char| !letter.is_alphanumeric() && letter != '_').unwrap_or(name.len()));
        wildcard::is_among("*_API_KEY *_TOKEN *SECRET* *PASSWORD", name) && !rest.starts_with(":+")
    };
    let arguments = after_program.split([';', '&', '\n']).next().unwrap_or_default();
    let mut expanded = arguments.split('\'').step_by(2).flat_map(|unquoted| unquoted.split('$').skip(1));
    !arguments.contains(['|', '>']) && expanded.any(is_secret)
}

/// Whether the operands start with `verbs`, leaving aside any that could be an option's value.
fn in_order(verbs: &[&str], operands: &[Operand]) -> bool {
    let (anywhere, verbs) = verbs.strip_prefix(&["..."]).map_or((false, verbs), |rest| (true, rest));
    let Some((verb, later)) = verbs.split_first() else { return true };
    for (position, operand) in operands.iter().enumerate().take(MAX_OPERANDS) {
        let fits = verb.split('|').any(|choice| wildcard::matches(choice, operand.text));
        if fits && in_order(later, &operands[position + 1..]) {
            return true;
        }
        if !anywhere && operand.after.is_none() {
            break;
        }
    }
    false
}
