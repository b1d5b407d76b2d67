//! Walks a script's syntax tree.

use std::rc::Rc;

use brush_parser::ast::{
    self, AndOr, AssignmentName, AssignmentValue, CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList,
    ExtendedTestExpr, IoFileRedirectKind, IoFileRedirectTarget, IoRedirect,
};

use super::parse::parse;
use super::{Analysis, Extent, Function, Input, Printed, STEP, Word};
use crate::effects::{Action, DoubtKind};

/// A loop over more values than this is walked once, with its variable unknown.
const MAX_UNROLLED: usize = 500;

/// What a command's redirections do.
struct Streams {
    input: Input,
    files: Vec<(Action, Word)>,
    /// The file that takes its standard output, and whether that is appended.
    output: Option<(Word, bool)>,
}

impl From<Input> for Streams {
    fn from(input: Input) -> Self {
        Self { input, files: Vec::new(), output: None }
    }
}

impl Analysis<'_> {
    pub(super) fn script(&mut self, script: &str) -> Printed {
        self.nested(|this| match parse(script, |work| this.afford(work)) {
            Ok(program) => {
                let mut printed = Some(String::new());
                for list in &program.complete_commands {
                    printed = append(printed, this.list(list, &Input::default()));
                }
                printed
            }
            Err(why) => {
                this.doubt(DoubtKind::Syntax, &why, None);
                None
            }
        })
    }

    /// Walks a command substitution.
    pub(super) fn substitution(&mut self, script: &str) -> Printed {
        self.subshell(|this| this.script(script)).map(|text| text.trim_end_matches('\n').to_owned())
    }

    fn list(&mut self, list: &CompoundList, input: &Input) -> Printed {
        let mut printed = Some(String::new());
        for item in &list.0 {
            let chain = |this: &mut Self| this.chain(&item.0, input);
            let in_background = matches!(item.1, ast::SeparatorOperator::Async);
            printed = append(printed, if in_background { self.subshell(chain) } else { chain(self) });
        }
        printed
    }

    fn chain(&mut self, chain: &ast::AndOrList, input: &Input) -> Printed {
        let mut printed = self.pipeline(&chain.first, input);
        for next in &chain.additional {
            match next {
                AndOr::And(pipeline) => printed = append(printed, self.pipeline(pipeline, input)),
                AndOr::Or(pipeline) => {
                    let failed_cd = self.failed_cd.take();
                    // Either of `which a || which b` is taken to be the first.
                    let first = self.effects.commands.last().and_then(|command| command.words.first());
                    printed = printed.filter(|_| first.is_some_and(|first| first == "which" || first == "command"));
                    self.maybe(|this| _ = this.pipeline(pipeline, input));
                    let last = self.effects.commands.last().and_then(|command| command.words.first());
                    self.failed_cd = failed_cd.filter(|_| last.is_none_or(|last| last != "exit" && last != "return"));
                }
            }
        }
        // What follows `cd missing;` runs where the shell already was.
        if let Some(folder) = self.failed_cd.take() {
            self.scope.cwd = Some(folder);
        }
        printed
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline, input: &Input) -> Printed {
        if let [only] = pipeline.seq.as_slice() {
            return self.command(only, input);
        }
        let mut piped = None;
        for command in &pipeline.seq {
            let first = self.effects.commands.len();
            let printed = self.subshell(|this| this.command(command, piped.as_ref().unwrap_or(input)));
            let is_piped = self.effects.commands.len() > first;
            piped = Some(Input { opaque: printed.is_none(), text: printed, is_piped });
        }
        piped?.text
    }

    pub(super) fn command(&mut self, command: &ast::Command, input: &Input) -> Printed {
        self.afford(STEP + input.text.as_ref().map_or(0, String::len)).then_some(())?;
        let mut streams = Streams::from(input.clone());
        let mut redirect = |this: &mut Self, redirects: &Option<ast::RedirectList>| {
            redirects.iter().flat_map(|list| &list.0).for_each(|redirect| this.redirect(redirect, &mut streams));
            streams.files.iter().for_each(|(action, word)| this.access(*action, word, Extent::Itself, None));
        };
        let printed = match command {
            ast::Command::Simple(simple) => self.simple(simple, &mut streams),
            ast::Command::Compound(compound, redirects) => {
                redirect(self, redirects);
                self.nested(|this| this.compound(compound, &streams.input))
            }
            ast::Command::Function(function) => {
                let body = Rc::new(ast::Command::Compound(function.body.0.clone(), function.body.1.clone()));
                self.afford(4 * body.to_string().len());
                self.functions.push(Function {
                    name: function.fname.value.clone(),
                    body,
                    called: false,
                    running: false,
                });
                Some(String::new())
            }
        };
        let Some((file, appends)) = streams.output else { return printed };
        let remember = if appends { Self::remember_more } else { Self::remember };
        remember(self, &file, printed);
        Some(String::new())
    }

    fn compound(&mut self, compound: &CompoundCommand, input: &Input) -> Printed {
        match compound {
            CompoundCommand::BraceGroup(group) => return self.list(&group.list, input),
            CompoundCommand::Subshell(group) => return self.subshell(|this| this.list(&group.list, input)),
            CompoundCommand::Coprocess(coprocess) => {
                _ = self.subshell(|this| this.command(&coprocess.body, &Input::default()))
            }
            CompoundCommand::ExtendedTest(test) => self.test(&test.expr),
            CompoundCommand::Arithmetic(arithmetic) => self.arithmetic(&arithmetic.expr.value),
            CompoundCommand::ArithmeticForClause(clause) => {
                for part in [&clause.initializer, &clause.condition, &clause.updater].into_iter().flatten() {
                    self.expand_document(&part.value);
                }
                self.repeatedly(|this| _ = this.list(&clause.body.list, input));
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.while_loop(clause, input)
            }
            CompoundCommand::ForClause(clause) => self.for_loop(clause, input),
            CompoundCommand::IfClause(clause) => {
                self.list(&clause.condition, input);
                self.maybe(|this| _ = this.list(&clause.then, input));
                for branch in clause.elses.iter().flatten() {
                    self.maybe(|this| {
                        branch.condition.iter().chain([&branch.body]).for_each(|list| _ = this.list(list, input))
                    });
                }
            }
            CompoundCommand::CaseClause(clause) => {
                self.expand_one(&clause.value.value);
                for case in &clause.cases {
                    case.patterns.iter().for_each(|pattern| _ = self.expand_one(&pattern.value));
                    self.maybe(|this| case.cmd.iter().for_each(|list| _ = this.list(list, input)));
                }
            }
        }
        None
    }

    /// The grammar also reads `( (command) )` as arithmetic, so text that starts like a command is walked as one.
    fn arithmetic(&mut self, text: &str) {
        let mut words = text.trim_start_matches(['(', ' ']).split_whitespace();
        let is_name = |word: &str| word.bytes().all(|byte| byte.is_ascii_alphabetic() || b"/._-".contains(&byte));
        let is_argument = |word: &str| word == "." || word == "~" || word.contains(char::is_alphanumeric);
        if words.next().is_some_and(is_name) && words.next().is_some_and(is_argument) {
            self.subshell(|this| this.script(text));
        } else {
            self.expand_document(text);
        }
    }

    /// A second pass sees what the first one left unknown, if it changed anything.
    fn repeatedly(&mut self, body: impl Fn(&mut Self)) {
        let Some(before) = self.snapshot() else { return };
        self.maybe(&body);
        let lost = |(name, value): (&String, &Vec<Word>)| self.scope.variables.get(name) != Some(value);
        if before.cwd != self.scope.cwd || before.variables.iter().any(lost) {
            self.maybe(&body);
        }
    }

    fn while_loop(&mut self, clause: &ast::WhileOrUntilClauseCommand, input: &Input) {
        let lines = input.known_text().map(|text| text.lines().collect::<Vec<_>>());
        for line in lines.as_ref().filter(|lines| (1..=MAX_UNROLLED).contains(&lines.len())).into_iter().flatten() {
            self.list(&clause.0, &Input { text: Some((*line).into()), ..Input::default() });
            self.maybe(|this| _ = this.list(&clause.1.list, &Input::default()));
        }
        if lines.is_none_or(|lines| !(1..=MAX_UNROLLED).contains(&lines.len())) {
            self.repeatedly(|this| {
                this.list(&clause.0, input);
                this.list(&clause.1.list, input);
            });
        }
    }

    fn for_loop(&mut self, clause: &ast::ForClauseCommand, input: &Input) {
        let mut values: Vec<Word> = match &clause.values {
            Some(values) => values.iter().flat_map(|word| self.expand(&word.value)).collect(),
            None => self.expand("\"$@\""),
        };
        if values.is_empty() || values.len() > MAX_UNROLLED {
            values = vec![Word::unknown(format!("${}", clause.variable_name))];
        }
        for value in values {
            self.scope.set(&clause.variable_name, value);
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

    fn simple(&mut self, command: &ast::SimpleCommand, streams: &mut Streams) -> Printed {
        let (mut words, mut assigned) = (Vec::new(), Vec::new());
        let prefix = command.prefix.iter().flat_map(|prefix| &prefix.0);
        let name = command.word_or_name.clone().map(Item::Word);
        for item in prefix.chain(&name).chain(command.suffix.iter().flat_map(|suffix| &suffix.0)) {
            match item {
                Item::Word(word) => words.extend(self.expand(&word.value)),
                Item::IoRedirect(redirect) => self.redirect(redirect, streams),
                Item::AssignmentWord(assignment, _) => match self.assignment(assignment) {
                    (name, value) if lasts(command, &assignment.value, &words) => {
                        _ = self.scope.variables.insert(name, value)
                    }
                    (name, value) if words.is_empty() => assigned.push((name, value)),
                    (name, value) => {
                        let value = Word::joined(&value);
                        words.push(value.with(format!("{name}={}", value.text)));
                    }
                },
                Item::ProcessSubstitution(kind, group) => {
                    let opaque = matches!(kind, ast::ProcessSubstitutionKind::Write);
                    self.nested(|this| {
                        this.subshell(|this| this.list(&group.list, &Input { opaque, ..Input::default() }))
                    });
                    words.push(Word::unknown("/dev/fd/63"));
                }
            }
        }

        let index = (!words.is_empty()).then_some(self.effects.commands.len());
        // Assignments before a command last only as long as it does.
        let earlier: Vec<_> = assigned
            .into_iter()
            .map(|(name, value)| (self.scope.variables.insert(name.clone(), value), name))
            .collect();
        streams.files.iter().for_each(|(action, word)| self.access(*action, word, Extent::Itself, index));
        if words.is_empty() {
            return streams.files.is_empty().then(String::new);
        }
        let printed = self.run(&words, &streams.input);
        for (value, name) in earlier.into_iter().rev() {
            match value {
                Some(value) => self.scope.variables.insert(name, value),
                None => self.scope.variables.remove(&name),
            };
        }
        printed
    }

    fn assignment(&mut self, assignment: &ast::Assignment) -> (String, Vec<Word>) {
        let mut value = match &assignment.value {
            AssignmentValue::Scalar(word) => vec![self.expand_one(&word.value)],
            AssignmentValue::Array(items) => items.iter().flat_map(|(_, word)| self.expand(&word.value)).collect(),
        };
        let (name, is_whole) = match &assignment.name {
            AssignmentName::VariableName(name) => (name, !assignment.append),
            AssignmentName::ArrayElementName(name, subscript) => {
                self.expand_document(subscript);
                (name, false)
            }
        };
        if !is_whole {
            value.insert(0, Word::unknown(format!("${name}")));
        }
        (name.clone(), value)
    }

    fn redirect(&mut self, redirect: &IoRedirect, streams: &mut Streams) {
        let spelled_out = |word: Word| Input { opaque: !word.known, text: Some(word.text), is_piped: false };
        match redirect {
            IoRedirect::HereString(_, word) => streams.input = spelled_out(self.expand_one(&word.value)),
            IoRedirect::HereDocument(_, document) if document.requires_expansion => {
                streams.input = spelled_out(self.expand_document(&document.doc.value));
            }
            IoRedirect::HereDocument(_, document) => streams.input = spelled_out(Word::known(&document.doc.value)),
            IoRedirect::OutputAndError(word, _) => {
                streams.files.extend(self.expand(&word.value).into_iter().map(|file| (Action::Write, file)))
            }
            IoRedirect::File(descriptor, kind, target) => {
                let reads = matches!(kind, IoFileRedirectKind::Read | IoFileRedirectKind::DuplicateInput);
                if reads {
                    streams.input = Input { opaque: true, ..Input::default() };
                }
                match target {
                    IoFileRedirectTarget::Fd(_) => {}
                    IoFileRedirectTarget::Duplicate(word)
                        if word.value.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') => {}
                    IoFileRedirectTarget::Filename(word) | IoFileRedirectTarget::Duplicate(word) => {
                        for file in self.expand(&word.value) {
                            if !reads && matches!(descriptor, None | Some(1)) {
                                streams.output = Some((file.clone(), matches!(kind, IoFileRedirectKind::Append)));
                            }
                            streams.files.push((if reads { Action::Read } else { Action::Write }, file));
                        }
                    }
                    IoFileRedirectTarget::ProcessSubstitution(_, group) => {
                        let input = Input { opaque: !reads, ..Input::default() };
                        let printed = self.nested(|this| this.subshell(|this| this.list(&group.list, &input)));
                        if let Some(text) = printed.filter(|_| reads) {
                            streams.input = spelled_out(Word::known(text));
                        }
                    }
                }
            }
        }
    }
}

/// Whether an assignment takes effect at once: it stands alone, or it is an array given to `local` or its kin.
fn lasts(command: &ast::SimpleCommand, value: &AssignmentValue, words: &[Word]) -> bool {
    command.word_or_name.is_none() || !words.is_empty() && matches!(value, AssignmentValue::Array(_))
}

fn append(first: Printed, second: Printed) -> Printed {
    Some(first? + &second?)
}
