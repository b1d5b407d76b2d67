//! The questions as tabs in an overlay: what each key does, and how it looks.

use pihost_sdk::view::{View, column, field, items, line, span, tabs, text};

use crate::question::{Answer, Question};

/// A label that is longer may be cut in the list, so it is repeated beneath.
const LONG_LABEL_CHARS: usize = 24;

pub enum Outcome {
    Editing,
    Submitted,
    Cancelled,
}

pub struct Form<'a> {
    questions: &'a [Question],
    pub answers: Vec<Answer>,
    /// One past the last question is the Submit tab.
    tab: usize,
    row: usize,
    is_typing: bool,
    /// The child agent that asks.
    asker: Option<String>,
}

impl<'a> Form<'a> {
    pub fn new(questions: &'a [Question], asker: Option<String>) -> Self {
        let answers = vec![Answer::default(); questions.len()];
        let mut form = Self { questions, answers, tab: 0, row: 0, is_typing: false, asker };
        form.open(0);
        form
    }

    fn open(&mut self, tab: usize) {
        self.tab = if self.questions.len() == 1 { 0 } else { tab % (self.questions.len() + 1) };
        self.row = self.answers.get(self.tab).and_then(|answer| answer.chosen.first().copied()).unwrap_or(0);
        self.is_typing = self.questions.get(self.tab).is_some_and(|question| question.options.is_empty());
    }

    /// `typed` is the text in the field.
    pub fn press(&mut self, key: &str, typed: Option<String>) -> Outcome {
        let question = self.questions.get(self.tab);
        let typed = typed.filter(|_| self.is_typing && matches!(key, "enter" | "tab" | "shift+tab"));
        if let Some((question, typed)) = question.zip(typed) {
            question.write(&mut self.answers[self.tab], &typed);
        }
        match (key, question, self.is_typing) {
            ("tab", ..) | ("right", _, false) => self.open(self.tab + 1),
            ("shift+tab", ..) | ("left", _, false) => self.open(self.tab + self.questions.len()),
            ("escape", ..) if self.has_list_to_go_back_to() => self.is_typing = false,
            ("escape", ..) => return Outcome::Cancelled,
            ("enter", None, _) => match self.answers.iter().position(|answer| !answer.is_given()) {
                Some(unanswered) => self.open(unanswered),
                None => return Outcome::Submitted,
            },
            ("enter", Some(question), true) => {
                self.is_typing = question.options.is_empty();
                if self.answers[self.tab].typed.is_some() {
                    return self.advance();
                }
            }
            (_, Some(question), false) => return self.press_in_list(key, question),
            _ => {}
        }
        Outcome::Editing
    }

    fn press_in_list(&mut self, key: &str, question: &Question) -> Outcome {
        let rows = question.options.len() + usize::from(question.allow_other);
        let number = key.parse::<usize>().ok().filter(|number| (1..=rows).contains(number));
        self.row = number.map_or(self.row, |number| number - 1);
        let answer = &mut self.answers[self.tab];
        match key {
            "up" => self.row = (self.row + rows - 1) % rows,
            "down" => self.row = (self.row + 1) % rows,
            "enter" | "space" if self.row == question.options.len() => self.is_typing = true,
            "space" if question.multiple => question.choose(answer, self.row),
            "enter" => {
                if !question.multiple || !answer.is_given() {
                    question.choose(answer, self.row);
                }
                return self.advance();
            }
            _ => {}
        }
        Outcome::Editing
    }

    fn advance(&mut self) -> Outcome {
        if self.questions.len() == 1 {
            return Outcome::Submitted;
        }
        self.open(self.tab + 1);
        Outcome::Editing
    }

    fn name(&self, at: usize) -> String {
        let label = self.questions[at].label.clone().filter(|label| !label.trim().is_empty());
        label.unwrap_or_else(|| format!("Q{}", at + 1))
    }

    pub fn view(&self) -> View {
        let name = |at: usize| format!("{} {}", if self.answers[at].is_given() { '■' } else { '□' }, self.name(at));
        let names = (0..self.questions.len()).map(name).chain(["Submit".into()]);
        let bar = (self.questions.len() > 1).then(|| tabs(names, Some(self.tab)));
        let (body, keys) = self.questions.get(self.tab).map_or_else(|| self.review(), |question| self.page(question));
        let switching = if bar.is_some() { " · Tab switches" } else { "" };
        let escape = if self.has_list_to_go_back_to() { "goes back" } else { "cancels" };
        let hint = line(span(format!("{keys}{switching} · Esc {escape}")).color("dim"));
        let asker = self.asker.as_ref().map(|child| line(span(format!("Agent {child} asks")).color("accent")));
        column(asker.into_iter().chain(bar).chain(body).chain([hint]))
    }

    fn has_list_to_go_back_to(&self) -> bool {
        self.is_typing && !self.questions[self.tab].options.is_empty()
    }

    fn page(&self, question: &Question) -> (Vec<View>, &'static str) {
        let answer = &self.answers[self.tab];
        let mut body = vec![text(span(&question.prompt).bold())];
        if self.is_typing {
            body.push(field(&question.id, answer.typed.as_deref().unwrap_or_default(), "Your answer"));
            return (body, "Enter answers");
        }
        body.push(items(question.rows(answer), Some(self.row)));
        if let Some(option) = question.options.get(self.row) {
            let long_label = Some(&option.label).filter(|label| label.chars().count() > LONG_LABEL_CHARS);
            body.extend(long_label.into_iter().chain(&option.description).map(|note| text(span(note).color("muted"))));
        }
        (body, if question.multiple { "Space ticks · Enter answers" } else { "Enter answers" })
    }

    fn review(&self) -> (Vec<View>, &'static str) {
        let entry = |(at, answer): (usize, &Answer)| {
            let said = match answer.is_given() {
                true => span(self.questions[at].summary(answer)),
                false => span("not answered").color("warning"),
            };
            text([span(format!("{}: ", self.name(at))).color("muted"), said])
        };
        let is_complete = self.answers.iter().all(Answer::is_given);
        let keys = if is_complete { "Enter submits" } else { "Enter finds an open one" };
        (self.answers.iter().enumerate().map(entry).collect(), keys)
    }
}
