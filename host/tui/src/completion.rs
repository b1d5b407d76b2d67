//! The menu under the editor: slash commands, and whatever plugins suggest.

use pihost_agent::{Agent, Suggestion};
use pihost_config::Theme;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::task::AbortOnDropHandle;

use crate::app::Update;
use crate::commands::COMMANDS;
use crate::editor::Editor;
use crate::paint::Paint;
use crate::views::{choice, window};
use crate::wrap::{Row, clip};

const MAX_ROWS: usize = 6;

#[derive(Default)]
pub(crate) struct Menu {
    /// The text before the cursor that this menu is for.
    typed: String,
    /// How many characters a choice replaces.
    replaces: usize,
    pub items: Vec<Suggestion>,
    selected: usize,
    /// A plugin's answer on its way. The next key cancels it.
    _pending: Option<AbortOnDropHandle<()>>,
}

impl Menu {
    pub fn refresh(&mut self, editor: &Editor, agent: &Agent, updates: &UnboundedSender<Update>) {
        let typed = editor.before_cursor();
        if typed == self.typed {
            return;
        }
        let command = typed.starts_with('/').then_some(typed.as_str()).filter(|_| editor.area.lines().len() == 1);
        let word = typed.rsplit(' ').next().unwrap_or_default();
        let (trigger, prefix, replaced) = match command.map(|command| command.split_once(' ')) {
            Some(None) => {
                return *self = Self {
                    replaces: typed.chars().count(),
                    items: commands(&typed[1..], agent),
                    typed,
                    ..Self::default()
                };
            }
            Some(Some((name, arguments))) => (name, arguments, arguments),
            None => word.split_at_checked(1).map_or(("", "", ""), |(mark, rest)| (mark, rest, word)),
        };
        let completer = agent.offers().completer(trigger);
        let pending = completer.map(|completer| {
            let (found, updates, typed) = ((completer.complete)(prefix.into()), updates.clone(), typed.clone());
            AbortOnDropHandle::new(tokio::spawn(async move {
                _ = updates.send(Update::Suggestions { typed, items: found.await })
            }))
        });
        *self = Self { replaces: replaced.chars().count(), typed, _pending: pending, ..Self::default() };
    }

    pub fn offer(&mut self, typed: &str, items: Vec<Suggestion>) {
        if typed == self.typed {
            self.items = items;
        }
    }

    pub fn step(&mut self, forward: bool) {
        let count = self.items.len().max(1);
        self.selected = (self.selected + if forward { 1 } else { count - 1 }) % count;
    }

    pub fn is_of_commands(&self) -> bool {
        self.typed.starts_with('/') && !self.typed.contains(' ')
    }

    pub fn accept(&mut self, editor: &mut Editor) {
        if let Some(item) = std::mem::take(&mut self.items).get(self.selected) {
            (0..self.replaces).for_each(|_| _ = editor.area.delete_char());
            editor.paste(&format!("{} ", item.value));
        }
    }

    pub fn rows(&self, width: usize, theme: &Theme) -> Vec<Row> {
        let column = self.items.iter().map(|item| item.value.chars().count()).max().unwrap_or(0).min(32);
        let row = |at: usize| {
            let Suggestion { value, description } = &self.items[at];
            clip(
                [choice(&format!("{value:column$}  "), at == self.selected, theme), theme.span("muted", description)],
                width,
            )
        };
        window(self.items.len(), self.selected, MAX_ROWS).map(row).collect()
    }
}

/// An exact name first, then those that start with `typed`, then those that contain it.
fn commands(typed: &str, agent: &Agent) -> Vec<Suggestion> {
    let own = COMMANDS
        .iter()
        .map(|(name, description)| Suggestion { value: (*name).into(), description: (*description).into() });
    let mut found: Vec<_> =
        own.chain(agent.offers().slash_commands()).filter(|command| command.value.contains(typed)).collect();
    found.sort_by_key(|command| (command.value != typed, !command.value.starts_with(typed)));
    found.into_iter().map(|command| Suggestion { value: format!("/{}", command.value), ..command }).collect()
}
