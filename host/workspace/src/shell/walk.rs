//! Walks a script's syntax tree.

use brush_parser::ast::{
    self, AndOr, AssignmentName, AssignmentValue, CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList,
    ExtendedTestExpr, IoFileRedirectKind, IoFileRedirectTarget, IoRedirect,
};
use brush_parser::{Token, parse_tokens, uncached_tokenize_str};

use super::{Analysis, Input, MAX_DEPTH, MAX_SCRIPT_BYTES, Word};
use crate::effects::{Action, DoubtKind};

/// A `for` loop over more values than this is walked once, with its variable unknown.
const MAX_UNROLLED: usize = 200;

impl Analysis<'_> {
    pub(super) fn script(&mut self, script: &str) {
        self.depth += 1;
        match self.parse(script) {
            Ok(program) => program.complete_commands.iter().for_each(|list| self.list(list, &Input::default())),
            Err(why) => self.doubt(DoubtKind::Syntax, &why, None),
        }
        self.depth -= 1;
    }

    /// The parser recurses, so nesting is measured before each stage that it could overflow.
    fn parse(&self, script: &str) -> Result<ast::Program, String> {
        let too_deep = || Err("the script is nested too deeply to follow".to_owned());
        if script.len() > MAX_SCRIPT_BYTES {
            return Err("the script is larger than 1 MiB".into());
        }
        if self.depth > MAX_DEPTH || substitution_depth(script) > MAX_DEPTH {
            return too_deep();
        }
        let parse = || {
            let tokens =
                uncached_tokenize_str(script, &self.options.tokenizer_options()).map_err(|error| error.to_string())?;
            if block_depth(&tokens) > MAX_DEPTH {
                return too_deep();
            }
            parse_tokens(&tokens, &self.options).map_err(|error| error.to_string())
        };
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(parse))
            .unwrap_or_else(|_| Err("the shell parser failed".into()))
    }

    fn list(&mut self, list: &CompoundList, input: &Input) {
        for item in &list.0 {
            let before = matches!(item.1, ast::SeparatorOperator::Async).then(|| self.scope.clone());
            self.pipeline(&item.0.first, input);
            for next in &item.0.additional {
                match next {
                    AndOr::And(pipeline) => self.pipeline(pipeline, input),
                    AndOr::Or(pipeline) => self.maybe(|this| this.pipeline(pipeline, input)),
                }
            }
            if let Some(before) = before {
                self.scope = before;
            }
        }
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline, input: &Input) {
        if let [only] = pipeline.seq.as_slice() {
            return self.command(only, input.clone());
        }
        let mut input = input.clone();
        for command in &pipeline.seq {
            let first = self.effects.commands.len();
            let printed = self.subshell(|this| match command {
                ast::Command::Simple(simple) => this.simple(simple, input),
                other => {
                    this.command(other, input);
                    None
                }
            });
            let piped_from = self.effects.commands.len().checked_sub(1).filter(|last| *last >= first);
            input = Input { opaque: printed.is_none(), text: printed, piped_from };
        }
    }

    fn command(&mut self, command: &ast::Command, mut input: Input) {
        let mut redirect = |this: &mut Self, redirects: &Option<ast::RedirectList>| {
            let mut files = Vec::new();
            redirects
                .iter()
                .flat_map(|list| &list.0)
                .for_each(|redirect| this.redirect(redirect, &mut input, &mut files));
            files.iter().for_each(|(action, word)| this.touch(*action, word, false, None));
        };
        match command {
            _ if !self.step() => {}
            ast::Command::Simple(simple) => _ = self.simple(simple, input),
            ast::Command::Compound(compound, redirects) => {
                redirect(self, redirects);
                self.compound(compound, &input);
            }
            // A body is judged where it is defined, with its arguments unknown.
            ast::Command::Function(function) => {
                redirect(self, &function.body.1);
                self.maybe(|this| this.compound(&function.body.0, &input));
            }
            ast::Command::ExtendedTest(test, redirects) => {
                redirect(self, redirects);
                self.test(&test.expr);
            }
        }
    }

    fn compound(&mut self, compound: &CompoundCommand, input: &Input) {
        match compound {
            CompoundCommand::BraceGroup(group) => self.list(&group.list, input),
            CompoundCommand::Subshell(group) => self.subshell(|this| this.list(&group.list, input)),
            CompoundCommand::Coprocess(coprocess) => {
                self.subshell(|this| this.command(&coprocess.body, Input::default()))
            }
            CompoundCommand::Arithmetic(arithmetic) => _ = self.expand_document(&arithmetic.expr.value),
            CompoundCommand::ArithmeticForClause(clause) => {
                for part in [&clause.initializer, &clause.condition, &clause.updater].into_iter().flatten() {
                    self.expand_document(&part.value);
                }
                self.repeatedly(|this| this.list(&clause.body.list, input));
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => self.repeatedly(|this| {
                this.list(&clause.0, input);
                this.list(&clause.1.list, input);
            }),
            CompoundCommand::ForClause(clause) => self.for_loop(clause, input),
            CompoundCommand::IfClause(clause) => {
                self.list(&clause.condition, input);
                self.maybe(|this| this.list(&clause.then, input));
                for branch in clause.elses.iter().flatten() {
                    self.maybe(|this| {
                        branch.condition.iter().chain([&branch.body]).for_each(|list| this.list(list, input))
                    });
                }
            }
            CompoundCommand::CaseClause(clause) => {
                self.expand_one(&clause.value.value);
                for case in &clause.cases {
                    case.patterns.iter().for_each(|pattern| _ = self.expand_one(&pattern.value));
                    self.maybe(|this| case.cmd.iter().for_each(|list| this.list(list, input)));
                }
            }
        }
    }

    /// A second pass sees what the first one left unknown, if it changed anything.
    fn repeatedly(&mut self, body: impl Fn(&mut Self)) {
        let before = self.scope.clone();
        self.maybe(&body);
        let lost = |(name, value): (&String, &Option<String>)| self.scope.variables.get(name) != Some(value);
        if before.cwd != self.scope.cwd || before.variables.iter().any(lost) {
            self.maybe(&body);
        }
    }

    fn for_loop(&mut self, clause: &ast::ForClauseCommand, input: &Input) {
        let mut values: Vec<Word> = clause.values.iter().flatten().flat_map(|word| self.expand(&word.value)).collect();
        if values.is_empty() || values.len() > MAX_UNROLLED {
            values = vec![Word::unknown("")];
        }
        for value in values {
            self.scope.variables.insert(clause.variable_name.clone(), value.known.then_some(value.text));
            self.list(&clause.body.list, input);
        }
    }

    fn test(&mut self, test: &ExtendedTestExpr) {
        let mut pending = vec![test];
        while let Some(test) = pending.pop() {
            match test {
                ExtendedTestExpr::And(left, right) | ExtendedTestExpr::Or(left, right) => {
                    pending.extend([&**left, &**right])
                }
                ExtendedTestExpr::Not(inner) | ExtendedTestExpr::Parenthesized(inner) => pending.push(inner),
                ExtendedTestExpr::UnaryTest(_, word) => _ = self.expand_one(&word.value),
                ExtendedTestExpr::BinaryTest(_, left, right) => {
                    _ = [left, right].map(|word| self.expand_one(&word.value))
                }
            }
        }
    }

    /// Gives what the command prints, where that is known.
    pub(super) fn simple(&mut self, command: &ast::SimpleCommand, mut input: Input) -> Option<String> {
        let (mut words, mut files, mut assigned) = (Vec::new(), Vec::new(), Vec::new());
        let prefix = command.prefix.iter().flat_map(|prefix| &prefix.0);
        let name = command.word_or_name.clone().map(Item::Word);
        for item in prefix.chain(&name).chain(command.suffix.iter().flat_map(|suffix| &suffix.0)) {
            match item {
                Item::Word(word) => words.extend(self.expand(&word.value)),
                Item::IoRedirect(redirect) => self.redirect(redirect, &mut input, &mut files),
                Item::AssignmentWord(assignment, _) => {
                    let (name, value) = self.assignment(assignment);
                    if words.is_empty() {
                        assigned.push((name, value.known.then_some(value.text)));
                    } else {
                        words.push(Word { text: format!("{name}={}", value.text), ..value });
                    }
                }
                Item::ProcessSubstitution(_, group) => {
                    self.subshell(|this| this.list(&group.list, &Input::default()));
                    words.push(Word::unknown("/dev/fd/63"));
                }
            }
        }

        let index = (!words.is_empty()).then_some(self.effects.commands.len());
        files.iter().for_each(|(action, word)| self.touch(*action, word, false, index));
        // Assignments before a command last only as long as it does.
        let earlier: Vec<_> = assigned
            .into_iter()
            .map(|(name, value)| (self.scope.variables.insert(name.clone(), value), name))
            .collect();
        if words.is_empty() {
            return None;
        }
        let printed = self.run(&words, &input);
        for (value, name) in earlier.into_iter().rev() {
            match value {
                Some(value) => self.scope.variables.insert(name, value),
                None => self.scope.variables.remove(&name),
            };
        }
        printed
    }

    fn assignment(&mut self, assignment: &ast::Assignment) -> (String, Word) {
        let (AssignmentName::VariableName(name) | AssignmentName::ArrayElementName(name, _)) = &assignment.name;
        let plain = !assignment.append && matches!(assignment.name, AssignmentName::VariableName(_));
        let value = match &assignment.value {
            AssignmentValue::Scalar(word) => self.expand_one(&word.value),
            AssignmentValue::Array(items) => {
                items.iter().for_each(|(_, word)| _ = self.expand(&word.value));
                Word::unknown("(...)")
            }
        };
        (name.clone(), Word { known: value.known && plain, ..value })
    }

    fn redirect(&mut self, redirect: &IoRedirect, input: &mut Input, files: &mut Vec<(Action, Word)>) {
        let spelled_out = |word: Word| Input { opaque: !word.known, text: Some(word.text), piped_from: None };
        match redirect {
            IoRedirect::HereString(_, word) => *input = spelled_out(self.expand_one(&word.value)),
            IoRedirect::HereDocument(_, document) if document.requires_expansion => {
                *input = spelled_out(self.expand_document(&document.doc.value));
            }
            IoRedirect::HereDocument(_, document) => *input = spelled_out(Word::known(&document.doc.value)),
            IoRedirect::OutputAndError(word, _) => {
                files.extend(self.expand(&word.value).into_iter().map(|file| (Action::Write, file)))
            }
            IoRedirect::File(_, kind, target) => {
                let reads = matches!(kind, IoFileRedirectKind::Read | IoFileRedirectKind::DuplicateInput);
                if reads {
                    *input = Input { opaque: true, ..Input::default() };
                }
                match target {
                    IoFileRedirectTarget::Fd(_) => {}
                    IoFileRedirectTarget::Duplicate(word)
                        if word.value.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') => {}
                    IoFileRedirectTarget::Filename(word) | IoFileRedirectTarget::Duplicate(word) => {
                        let action = if reads { Action::Read } else { Action::Write };
                        files.extend(self.expand(&word.value).into_iter().map(|file| (action, file)));
                    }
                    IoFileRedirectTarget::ProcessSubstitution(_, group) => {
                        self.subshell(|this| this.list(&group.list, &Input { opaque: !reads, ..Input::default() }));
                    }
                }
            }
        }
    }

    /// Walks a command substitution, and gives its output where that is known.
    pub(super) fn substitution(&mut self, script: &str) -> Option<String> {
        self.subshell(|this| {
            let program = this.parse(script).ok();
            let lone = match program.as_ref().map(|program| program.complete_commands.as_slice()) {
                Some([CompoundList(items)]) if items.len() == 1 && items[0].0.additional.is_empty() => {
                    items[0].0.first.seq.as_slice()
                }
                _ => &[],
            };
            let [ast::Command::Simple(simple)] = lone else {
                this.script(script);
                return None;
            };
            this.depth += 1;
            let printed = this.simple(simple, Input::default());
            this.depth -= 1;
            printed.map(|text| text.trim_end_matches('\n').to_owned())
        })
    }
}

/// How deeply `$(` and `${` nest, erring high.
fn substitution_depth(script: &str) -> usize {
    let (mut closers, mut deepest, mut previous) = (Vec::new(), 0, 0);
    for byte in script.bytes() {
        match byte {
            b'(' | b'{' | b'[' if previous == b'$' => closers.push(if byte == b'(' { b')' } else { byte + 2 }),
            _ if closers.last() == Some(&byte) && previous != b'\\' => _ = closers.pop(),
            _ => {}
        }
        (deepest, previous) = (deepest.max(closers.len()), byte);
    }
    deepest
}

/// How deeply groups, loops and conditions nest. A keyword counts only where a command could start.
fn block_depth(tokens: &[Token]) -> usize {
    let (mut depth, mut deepest, mut negations, mut at_start) = (0usize, 0, 0, true);
    for token in tokens {
        let is_operator = matches!(token, Token::Operator(..));
        let text = if is_operator || at_start { token.to_str() } else { "" };
        match text {
            "(" | "{" | "if" | "do" | "case" => depth += 1,
            ")" | "}" | "fi" | "done" | "esac" => depth = depth.saturating_sub(1),
            _ => {}
        }
        negations = if ["!", "coproc", "while", "until"].contains(&token.to_str()) { negations + 1 } else { 0 };
        at_start =
            is_operator || ["{", "if", "then", "else", "elif", "do", "while", "until", "!", "time"].contains(&text);
        deepest = deepest.max(depth + negations);
    }
    deepest
}
