//! A list to choose from, in the editor's place. Each screen is a list and a function that answers its keys.

pub mod agents;
pub mod models;
pub mod sessions;
pub mod settings;
pub mod tree;

use anyhow::Result;

use crate::app::App;
use crate::bindings::{Bindings, Way};
use crate::editor::Editor;
use crate::fuzzy::{Matching, narrow};
use crate::text::{Pen, Row, Span, Style, clip, fill, inset, rule, spread, wrap};
use crate::views::window;

/// On a wide screen, a note any further from its label would be hard to follow.
const MAX_ROW_CELLS: usize = 100;
const USUAL_ROWS: usize = 12;

#[derive(Default)]
pub struct Item {
    /// How its screen knows it. The choice follows this when the list changes.
    pub id: String,
    /// Goes before the label, in the colour of this token.
    pub lead: (String, &'static str),
    pub label: String,
    /// Goes at the right edge.
    pub note: String,
    /// Can be searched for, besides all that is shown.
    pub keywords: String,
}

impl Item {
    pub fn new(id: impl Into<String>, label: impl Into<String>, note: impl Into<String>) -> Self {
        Self { id: id.into(), label: label.into(), note: note.into(), ..Self::default() }
    }

    pub fn marked(self, is_marked: bool) -> Self {
        Self { lead: (if is_marked { "✓ " } else { "  " }.into(), "success"), ..self }
    }
}

#[derive(Default)]
pub struct List {
    pub title: String,
    /// The screen's own actions: each one's id in keybindings.json, and what to call it, or "" to leave it unlisted.
    pub actions: &'static [(&'static str, &'static str)],
    pub matching: Matching,
    /// Whether it takes the whole height.
    pub is_tall: bool,
    /// Whether it is refreshed at every frame.
    pub is_live: bool,
    /// What Enter does, if that is not to choose.
    pub verb: Option<&'static str>,
    /// What to say when nothing is listed.
    pub if_empty: &'static str,
    /// The last thing that happened, or went wrong.
    pub message: String,
    pub field: Editor,
    /// With no items, it asks for a line of text.
    is_question: bool,
    items: Vec<(Item, String)>,
    shown: Vec<usize>,
    selected: usize,
    page: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Picked {
    Confirm,
    Cancel,
    Action(&'static str),
    /// The choice has moved.
    Move,
    /// It has just opened or come back into sight, or a task has news for it.
    Refresh,
}

pub enum Flow {
    Stay,
    Close,
    /// Opens another over this one.
    Open(Picker),
    /// Closes those beneath it too.
    CloseAll,
}

type Handler = Box<dyn FnMut(&mut App, &mut List, Picked) -> Result<Flow>>;

pub struct Picker {
    list: Box<List>,
    handler: Handler,
}

impl Picker {
    /// `Cancel` closes it, whatever `handler` says.
    pub fn new(list: List, handler: impl FnMut(&mut App, &mut List, Picked) -> Result<Flow> + 'static) -> Self {
        Self { list: list.into(), handler: Box::new(handler) }
    }

    /// One of a few options, by its position.
    pub fn menu(
        title: &str,
        options: &[&str],
        mut chosen: impl FnMut(&mut App, usize) -> Result<Flow> + 'static,
    ) -> Self {
        let mut list = List::titled(title);
        list.set(options.iter().enumerate().map(|(at, option)| Item::new(at.to_string(), *option, "")).collect());
        Self::new(list, move |app, list, picked| match (picked, list.chosen()) {
            (Picked::Confirm, Some(id)) => chosen(app, id.parse()?),
            _ => Ok(Flow::Stay),
        })
    }

    /// A line of text.
    pub fn question(
        title: &str,
        initial: &str,
        mut answered: impl FnMut(&mut App, &str) -> Result<Flow> + 'static,
    ) -> Self {
        let list = List { is_question: true, verb: Some("saves"), field: Editor::new(initial), ..List::titled(title) };
        Self::new(list, move |app, list, picked| {
            if picked == Picked::Confirm { answered(app, list.field.shown().trim()) } else { Ok(Flow::Stay) }
        })
    }

    pub fn rows(&mut self, width: usize, height: usize, keys: &Bindings, pen: &Pen) -> Vec<Row> {
        self.list.rows(width, height, keys, pen)
    }
}

impl List {
    pub fn titled(title: &str) -> Self {
        Self { title: title.into(), if_empty: "Nothing matches.", ..Self::default() }
    }

    /// The id of the chosen item.
    pub fn chosen(&self) -> Option<String> {
        self.shown.get(self.selected).map(|at| self.items[*at].0.id.clone())
    }

    /// The ids of the items that the search leaves.
    pub fn listed(&self) -> impl Iterator<Item = &str> {
        self.shown.iter().map(|at| self.items[*at].0.id.as_str())
    }

    /// False if it is not listed.
    pub fn choose(&mut self, id: &str) -> bool {
        let found = self.listed().position(|listed| listed == id);
        self.selected = found.unwrap_or(self.selected);
        found.is_some()
    }

    pub fn set(&mut self, items: Vec<Item>) {
        let (chosen, position) = (self.chosen(), self.selected);
        let searchable = |item: &Item| {
            format!(
                "{} {} {}",
                item.label,
                item.keywords,
                if self.matching == Matching::Words { &*item.lead.0 } else { "" }
            )
        };
        self.items = items.into_iter().map(|item| (searchable(&item), item)).map(|(text, item)| (item, text)).collect();
        self.filter();
        self.selected = position.min(self.shown.len().saturating_sub(1));
        chosen.into_iter().for_each(|id| _ = self.choose(&id));
    }

    fn filter(&mut self) {
        (self.shown, self.selected) =
            (narrow(self.field.shown(), self.items.iter().map(|(_, text)| text.as_str()), self.matching), 0);
    }

    fn key(&mut self, key: &str, keys: &Bindings) -> Option<Picked> {
        // A capital letter is an action only while nothing has been typed.
        let is_typing = !self.field.is_empty() && crate::terminal::input::typed(key).is_some();
        if let Some((id, _)) = self.actions.iter().find(|(id, _)| keys.is(key, id) && !is_typing) {
            return Some(Picked::Action(id));
        }
        let (count, before) = (self.shown.len().max(1), self.field.shown().to_owned());
        self.selected = match keys.modal_action(key, "tui.select.") {
            Some("confirm") => return Some(Picked::Confirm),
            Some("cancel") => return Some(Picked::Cancel),
            Some("up") => Way::Back.around(self.selected, count),
            Some("down") => Way::Forward.around(self.selected, count),
            Some("pageUp") => self.selected.saturating_sub(self.page),
            Some("pageDown") => (self.selected + self.page).min(count - 1),
            _ if self.field.key(key, keys) && self.field.shown() != before => {
                self.filter();
                0
            }
            _ => return None,
        };
        Some(Picked::Move)
    }

    /// The message, and at most `most` rows of hints.
    fn notes(&self, width: usize, most: usize, keys: &Bindings, pen: &Pen) -> Vec<Row> {
        let mut lines: Vec<String> = Vec::new();
        for (id, name) in self.actions.iter().filter(|(_, name)| !name.is_empty()) {
            let hint = format!("{} {name}", keys.hint(id));
            match lines.last_mut().filter(|line| crate::text::width(&format!("{line} · {hint}")) <= width) {
                Some(line) => *line += &format!(" · {hint}"),
                None => lines.push(hint),
            }
        }
        let mut rows = wrap([pen.span("warning", &self.message)], width);
        rows.retain(|row| row.width() > 0);
        rows.extend(lines.into_iter().take(most).map(|line| clip([pen.span("dim", line)], width)));
        rows
    }

    fn item_row(&self, at: usize, width: usize, pen: &Pen) -> Row {
        let (Item { lead, label, note, .. }, is_chosen) = (&self.items[self.shown[at]].0, at == self.selected);
        let (arrow, style) = if is_chosen { ("→ ", pen.fg("accent").bold()) } else { ("  ", Style::PLAIN) };
        let left = [style.span(arrow), pen.span(lead.1, &lead.0), style.span(label)];
        // The label comes first, so a note that would crowd it goes.
        let (inner, fifths) = (width.saturating_sub(2), if self.verb.is_some() { 1 } else { 3 });
        let needed = left.iter().map(Span::width).sum::<usize>().min(inner * fifths / 5) + 2;
        let note = clip([pen.span("muted", if needed + crate::text::width(note) <= inner { note } else { "" })], inner);
        let mut row = spread(left, note, if self.is_tall { inner } else { inner.min(MAX_ROW_CELLS) });
        row.spans.insert(0, Span::blank(1));
        if is_chosen { fill(row, width, pen.bg("selectedBg")) } else { row }
    }

    fn rows(&mut self, width: usize, height: usize, keys: &Bindings, pen: &Pen) -> Vec<Row> {
        let (inner, border) = (width.saturating_sub(2), pen.fg("border"));
        let notes = self.notes(inner, height / 6, keys, pen);
        let mut field = self.field.rows(inner.saturating_sub(2), 1, pen).remove(0);
        field.spans.insert(0, pen.span("accent", "> "));
        field.spans.extend((self.field.is_empty() && !self.is_question).then(|| pen.span("dim", "type to search")));
        self.page = height.saturating_sub(3 + notes.len()).clamp(1, if self.is_tall { usize::MAX } else { USUAL_ROWS });
        let listed = window(self.shown.len(), self.selected, self.page);
        let mut items: Vec<_> = listed.map(|at| self.item_row(at, width, pen)).collect();
        if !self.is_question {
            items.extend(items.is_empty().then(|| clip([pen.span("muted", format!("   {}", self.if_empty))], width)));
            // It keeps its height while a search narrows it.
            items.resize(self.items.len().clamp(1, self.page), Row::default());
        }
        let place = (self.shown.len() > self.page)
            .then(|| pen.span("dim", format!("  {} of {}", self.selected + 1, self.shown.len())));
        let top =
            rule("─", [pen.fg("accent").bold().span(&self.title)].into_iter().chain(place).collect(), width, border);
        let usual = format!(
            "{} {} · {} closes",
            keys.hint("tui.select.confirm"),
            self.verb.unwrap_or("chooses"),
            keys.hint("tui.select.cancel")
        );
        [
            vec![top],
            inset(vec![clip(field.spans, inner)]),
            items,
            inset(notes),
            vec![rule("─", vec![pen.span("dim", usual)], width, border)],
        ]
        .concat()
    }
}

impl App {
    pub fn open(&mut self, picker: Picker) {
        self.pickers.push(picker);
        self.tell_picker(Picked::Refresh);
    }

    pub fn refresh_live_picker(&mut self) {
        if self.pickers.last().is_some_and(|picker| picker.list.is_live) {
            self.tell_picker(Picked::Refresh);
        }
    }

    pub fn picker_key(&mut self, key: &str) {
        if let Some(picked) = self.pickers.last_mut().and_then(|picker| picker.list.key(key, &self.keys)) {
            self.pickers.last_mut().into_iter().for_each(|picker| picker.list.message.clear());
            self.tell_picker(picked);
        }
    }

    pub fn picker_paste(&mut self, text: &str) {
        if let Some(Picker { list, .. }) = self.pickers.last_mut() {
            list.field.paste_line(text);
            list.filter();
        }
    }

    pub fn tell_picker(&mut self, picked: Picked) {
        let Some(mut picker) = self.pickers.pop() else { return };
        let flow = (picker.handler)(self, &mut picker.list, picked).unwrap_or_else(|error| {
            picker.list.message = format!("{error:#}");
            Flow::Stay
        });
        match flow {
            Flow::CloseAll => self.pickers.clear(),
            Flow::Stay if picked != Picked::Cancel => self.pickers.push(picker),
            Flow::Close | Flow::Stay => self.tell_picker(Picked::Refresh),
            Flow::Open(next) => {
                self.pickers.push(picker);
                self.open(next);
            }
        }
    }
}
