//! Checks a plugin's flat list of nodes, and builds the tree that it stands for.

use std::sync::Arc;

use pihost_agent::text::without_controls;
use pihost_agent::view::{Element, Span, View};

use super::{Result, invalid};
use crate::bindings::wit::ui;

const MAX_NODES: usize = 2000;
const MAX_DEPTH: usize = 32;
const MAX_TEXT_BYTES: usize = 256 << 10;

struct Builder {
    nodes: std::vec::IntoIter<ui::Node>,
    text_bytes: usize,
}

/// An empty list is a view that takes no room.
pub(super) fn build(nodes: Vec<ui::Node>) -> Result<Arc<View>> {
    if nodes.len() > MAX_NODES {
        return Err(invalid(format!("the view has more than {MAX_NODES} nodes")));
    }
    if nodes.is_empty() {
        return Ok(View { element: Element::Column, children: Vec::new(), grow: false, background: None }.into());
    }
    let mut builder = Builder { nodes: nodes.into_iter(), text_bytes: 0 };
    let view = builder.tree(1)?;
    match builder.nodes.len() {
        _ if builder.text_bytes > MAX_TEXT_BYTES => Err(invalid("the view has more than 256 KiB of text")),
        0 => Ok(view.into()),
        _ => Err(invalid("the view has more than one root")),
    }
}

impl Builder {
    fn tree(&mut self, depth: usize) -> Result<View> {
        if depth > MAX_DEPTH {
            return Err(invalid(format!("the view is more than {MAX_DEPTH} levels deep")));
        }
        let node = self.nodes.next().ok_or_else(|| invalid("a node of the view has fewer children than it says"))?;
        let (element, background) = (self.element(node.element), node.background.map(|token| self.text(token)));
        let children = (0..node.children).map(|_| self.tree(depth + 1)).collect::<Result<_>>()?;
        Ok(View { element, children, grow: node.grow, background })
    }

    fn text(&mut self, text: String) -> String {
        // An empty string counts too, or a list of them would be free.
        self.text_bytes += text.len() + 1;
        if self.text_bytes > MAX_TEXT_BYTES { String::new() } else { without_controls(&text).into_owned() }
    }

    fn spans(&mut self, spans: Vec<ui::Span>) -> Vec<Span> {
        let span = |ui::Span { text, color, background, bold, italic, inverse }| Span {
            text: self.text(text),
            color: color.map(|token| self.text(token)),
            background: background.map(|token| self.text(token)),
            bold,
            italic,
            inverse,
        };
        spans.into_iter().map(span).collect()
    }

    fn choices(&mut self, choices: ui::Choices) -> (Vec<String>, Option<usize>) {
        (choices.items.into_iter().map(|item| self.text(item)).collect(), choices.selected.map(|at| at as usize))
    }

    fn element(&mut self, element: ui::Element) -> Element {
        match element {
            ui::Element::Column => Element::Column,
            ui::Element::Row => Element::Row,
            ui::Element::Grid(columns) => Element::Grid(columns.max(1)),
            ui::Element::Border(title) => Element::Border(self.text(title)),
            ui::Element::Text(spans) => Element::Text(self.spans(spans)),
            ui::Element::Line(spans) => Element::Line(self.spans(spans)),
            ui::Element::Markdown(text) => Element::Markdown(self.text(text)),
            ui::Element::Rule => Element::Rule,
            ui::Element::Meter(ui::Gauge { fraction, cells }) => Element::Meter { fraction, cells },
            ui::Element::Spinner => Element::Spinner,
            ui::Element::Elapsed(since_ms) => Element::Elapsed { since_ms },
            ui::Element::Items(choices) => {
                let (items, selected) = self.choices(choices);
                Element::Items { items, selected }
            }
            ui::Element::Tabs(choices) => {
                let (items, selected) = self.choices(choices);
                Element::Tabs { items, selected }
            }
            ui::Element::Field(field) => Element::Field {
                id: self.text(field.id),
                initial: self.text(field.initial),
                placeholder: self.text(field.placeholder),
            },
        }
    }
}
