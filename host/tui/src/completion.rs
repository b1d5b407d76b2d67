//! The menu under the editor: commands and their arguments, files, and whatever plugins suggest.

mod files;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use pihost_agent::{Agent, Suggestion};
use tokio_util::task::AbortOnDropHandle;

use crate::app::Jobs;
use crate::bindings::Way;
use crate::commands;
use crate::editor::Editor;
use crate::fuzzy::{Matching, narrow};
use crate::text::{Pen, Row, clip, width};
use crate::views::{choice, window};

/// Only the end of a longer line is looked at.
const MAX_TYPED_BYTES: usize = 2000;

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    Command,
    Argument,
    /// A plugin's, for a word that starts with its character.
    #[default]
    Word,
    File,
}

#[derive(Default)]
pub struct Menu {
    /// The text before the cursor that this menu is for, and how many bytes of it a choice replaces.
    typed: String,
    replaces: usize,
    kind: Kind,
    items: Vec<Suggestion>,
    selected: usize,
    has_moved: bool,
    /// Counts the menus, so that a late answer cannot land in the wrong one.
    number: u32,
    /// Suggestions on their way. The next key cancels them.
    pending: Option<AbortOnDropHandle<()>>,
    /// Whether the items are for text that has changed since.
    is_outdated: bool,
    index: files::Index,
}

/// What may take the place of the last `replaces` bytes: `items` now, and then each list that comes `later`.
struct Offer {
    kind: Kind,
    replaces: usize,
    items: Vec<Suggestion>,
    later: Option<BoxStream<'static, Vec<Suggestion>>>,
}

fn last_word(text: &str) -> &str {
    text.rsplit(char::is_whitespace).next().unwrap_or_default()
}

impl Menu {
    pub fn is_open(&self) -> bool {
        !self.items.is_empty()
    }

    pub fn close(&mut self) {
        (self.items, self.pending, self.number) = (Vec::new(), None, self.number + 1);
    }

    fn typed(editor: &Editor) -> &str {
        pihost_agent::text::tail(editor.before_cursor(), MAX_TYPED_BYTES)
    }

    /// Takes the editor's text as it is, and offers nothing for it.
    pub fn ignore(&mut self, editor: &Editor) {
        self.close();
        self.typed = Self::typed(editor).into();
    }

    /// For when something other than a key may have changed the text.
    pub fn close_if_stale(&mut self, editor: &Editor) {
        if Self::typed(editor) != self.typed {
            self.ignore(editor);
        }
    }

    fn offer_for(&mut self, editor: &Editor, agent: &Agent) -> Offer {
        let typed = Self::typed(editor);
        let (word, places) = (last_word(typed), &agent.workspace.dirs.places);
        let command =
            typed.strip_prefix('/').filter(|_| typed == editor.before_cursor() && !editor.shown().contains('\n'));
        let of_plugin = |trigger: &str, prefix: &str| {
            Some(stream::once((agent.offers().completer(trigger)?.complete)(prefix.into())).boxed())
        };
        let offer = |kind, replaced: &str, items| Offer { kind, replaces: replaced.len(), items, later: None };
        if let Some(name) = command.filter(|command| !command.contains([' ', '/'])) {
            offer(Kind::Command, typed, commands(name, agent))
        } else if let Some(query) = word.strip_prefix('@').filter(|_| agent.offers().completer("@").is_none()) {
            if ["/", "~", "./", "../"].iter().any(|start| query.starts_with(start)) {
                return offer(Kind::File, word, files::paths(query, places));
            }
            // What was there stays until the search answers, so the menu does not flicker.
            let earlier = if self.kind == Kind::File { std::mem::take(&mut self.items) } else { Vec::new() };
            Offer { later: Some(self.index.search(query, &places.cwd)), ..offer(Kind::File, word, earlier) }
        } else if let Some((name, argument)) = command.and_then(|command| command.split_once(' ')) {
            let own = best(argument, commands::arguments(name, agent));
            Offer { later: of_plugin(&format!("/{name}"), argument), ..offer(Kind::Argument, argument, own) }
        } else {
            let later = word.split_at_checked(1).and_then(|(mark, rest)| of_plugin(mark, rest));
            Offer { later, ..offer(Kind::Word, word, Vec::new()) }
        }
    }

    pub fn refresh(&mut self, editor: &Editor, agent: &Agent, jobs: &Jobs) {
        if Self::typed(editor) == self.typed {
            return;
        }
        let Offer { kind, replaces, items, later } = self.offer_for(editor, agent);
        self.ignore(editor);
        (self.kind, self.replaces, self.items, self.selected, self.has_moved) = (kind, replaces, items, 0, false);
        self.is_outdated = later.is_some();
        let (number, jobs) = (self.number, jobs.clone());
        let deliver = move |items| {
            jobs.send(move |app| app.menu.receive(number, items));
            async {}
        };
        self.pending = later.map(|later| AbortOnDropHandle::new(tokio::spawn(later.for_each(deliver))));
    }

    fn receive(&mut self, number: u32, items: Vec<Suggestion>) {
        if number == self.number && !self.has_moved {
            (self.items, self.is_outdated) = (items, false);
        }
    }

    /// Tab with no menu: completes the word as a path, as far as its matches agree, and lists them if there are several.
    pub fn complete_path(&mut self, editor: &mut Editor, agent: &Agent) {
        let word = last_word(Self::typed(editor)).trim_start_matches('!');
        let (items, replaces) = (files::paths(word, &agent.workspace.dirs.places), word.len());
        (self.kind, self.replaces, self.items, self.selected, self.is_outdated) =
            (Kind::File, replaces, items, 0, false);
        let Some((first, others)) = self.items.split_first().filter(|(_, others)| !others.is_empty()) else {
            return self.accept(editor);
        };
        let agreed = |(at, letter): &(usize, char)| {
            others.iter().all(|other| other.value.get(*at..).is_some_and(|rest| rest.starts_with(*letter)))
        };
        let shared: String = first.value.char_indices().take_while(agreed).map(|(_, letter)| letter).collect();
        if shared.len() > replaces && !shared.contains(' ') {
            let end = editor.before_cursor().len();
            editor.replace(end - replaces..end, &shared);
            self.replaces = shared.len();
        }
        self.typed = Self::typed(editor).into();
    }

    pub fn step(&mut self, way: Way) {
        (self.selected, self.has_moved) = (way.around(self.selected, self.items.len()), true);
    }

    /// Whether Tab should wait for the search that is under way.
    pub fn is_searching(&self) -> bool {
        self.is_outdated && self.kind == Kind::File && self.pending.is_some() && !self.has_moved
    }

    /// Enter takes the chosen item if it is clearly meant. Gives whether the prompt should then be sent.
    pub fn enter(&mut self, editor: &mut Editor) -> bool {
        self.close_if_stale(editor);
        let Some(item) = self.items.get(self.selected) else { return true };
        let is_sent = matches!(self.kind, Kind::Command | Kind::Argument) || self.kind == Kind::Word && !self.has_moved;
        if self.has_moved
            || self.kind == Kind::File
            || self.kind == Kind::Command && item.value.starts_with(&self.typed)
        {
            self.accept(editor);
        }
        is_sent
    }

    pub fn accept(&mut self, editor: &mut Editor) {
        let Some(Suggestion { value, .. }) = self.items.get(self.selected) else { return };
        let text = match self.kind {
            Kind::File if value.contains(char::is_whitespace) => format!("\"{value}\" "),
            Kind::File if value.ends_with('/') => value.clone(),
            _ => format!("{value} "),
        };
        let end = editor.before_cursor().len();
        editor.replace(end.saturating_sub(self.replaces)..end, &text);
        self.close();
    }

    pub fn rows(&self, room: usize, height: usize, pen: &Pen) -> Vec<Row> {
        if self.items.is_empty() && self.kind == Kind::File && self.pending.is_some() && !self.is_outdated {
            return vec![clip([pen.span("dim", "  No file matches")], room)];
        }
        let listed = window(self.items.len(), self.selected, height);
        let described = self.items.iter().filter(|item| !item.description.is_empty());
        let column = described.map(|item| width(&item.value)).max().unwrap_or(0).min(32).min(room / 2);
        let row = |at: usize| {
            let Suggestion { value, description } = &self.items[at];
            let label = format!("{value}{}  ", " ".repeat(column.saturating_sub(width(value))));
            clip(
                [
                    choice(if description.is_empty() { value } else { &label }, at == self.selected, pen),
                    pen.span("muted", description),
                ],
                room,
            )
        };
        let count = (listed.len() < self.items.len())
            .then(|| pen.span("dim", format!("  {} of {}", self.selected + 1, self.items.len())));
        listed.map(row).chain(count.map(|count| clip([count], room))).collect()
    }
}

/// An exact match first, then those that start with `typed`, then the rest by how well they match.
fn best(typed: &str, all: Vec<Suggestion>) -> Vec<Suggestion> {
    let mut found = narrow(typed, all.iter().map(|item| item.value.as_str()), Matching::Fuzzy);
    found.sort_by_key(|at| (all[*at].value != typed, !all[*at].value.starts_with(typed)));
    found.into_iter().map(|at| all[at].clone()).collect()
}

fn commands(typed: &str, agent: &Agent) -> Vec<Suggestion> {
    let own = commands::COMMANDS
        .iter()
        .map(|(name, description)| Suggestion { value: (*name).into(), description: (*description).into() });
    let lists_skills = agent.settings().enable_skill_commands != Some(false);
    let all = own
        .chain(agent.offers().slash_commands())
        .filter(|command| lists_skills || !command.value.starts_with("skill:"));
    best(typed, all.collect())
        .into_iter()
        .map(|command| Suggestion { value: format!("/{}", command.value), ..command })
        .collect()
}
