//! Builders for views. The host lays them out, clips and animates them.
//!
//! ```
//! use pihost_sdk::view::{border, line, meter, row, span};
//!
//! let card = border("Build", [row([line([span("tests ").bold(), span("12/20").color("muted")]).grow(), meter(0.6, 10)])]);
//! assert_eq!(card.plain_text(), "Build\ntests 12/20");
//! ```

use crate::raw::ui::{Choices, Gauge, TextField};
pub use crate::raw::ui::{Element, Node, Span};

/// Text with no style yet.
pub fn span(text: impl Into<String>) -> Span {
    Span { text: text.into(), color: None, background: None, bold: false, italic: false, inverse: false }
}

impl Span {
    /// Takes a theme token such as "accent", "success", "warning", "error", "muted" or "dim".
    pub fn color(self, token: impl Into<String>) -> Self {
        Self { color: Some(token.into()), ..self }
    }

    /// Takes a theme token such as "selectedBg".
    pub fn background(self, token: impl Into<String>) -> Self {
        Self { background: Some(token.into()), ..self }
    }

    /// Makes it bold.
    pub fn bold(self) -> Self {
        Self { bold: true, ..self }
    }

    /// Makes it italic.
    pub fn italic(self) -> Self {
        Self { italic: true, ..self }
    }

    /// Swaps the colours, which makes a chip of any foreground token.
    pub fn inverse(self) -> Self {
        Self { inverse: true, ..self }
    }
}

/// Styled text. A string, a [`Span`], or an array or `Vec` of spans converts into it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spans(Vec<Span>);

impl From<&str> for Spans {
    fn from(text: &str) -> Self {
        span(text).into()
    }
}

impl From<&String> for Spans {
    fn from(text: &String) -> Self {
        span(text).into()
    }
}

impl From<String> for Spans {
    fn from(text: String) -> Self {
        span(text).into()
    }
}

impl From<Span> for Spans {
    fn from(span: Span) -> Self {
        Self(vec![span])
    }
}

impl<const N: usize> From<[Span; N]> for Spans {
    fn from(spans: [Span; N]) -> Self {
        Self(spans.into())
    }
}

impl From<Vec<Span>> for Spans {
    fn from(spans: Vec<Span>) -> Self {
        Self(spans)
    }
}

/// A tree of elements, with at most 2,000 nodes, 32 levels and 256 KiB of text. Anything that converts into [`Spans`]
/// converts into a [`line()`].
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct View(Vec<Node>);

impl View {
    fn leaf(element: Element) -> Self {
        Self(vec![Node { element, children: 0, grow: false, background: None }])
    }

    fn parent(element: Element, children: impl IntoIterator<Item = View>) -> Self {
        let mut view = Self::leaf(element);
        for child in children {
            view.0[0].children += 1;
            view.0.extend(child.0);
        }
        view
    }

    /// Makes it take a share of the spare width in a [`row`].
    pub fn grow(mut self) -> Self {
        self.0[0].grow = true;
        self
    }

    /// Fills its area with a theme token.
    pub fn background(mut self, token: impl Into<String>) -> Self {
        self.0[0].background = Some(token.into());
        self
    }

    /// The tree in pre-order, as the host takes it.
    pub fn nodes(&self) -> &[Node] {
        &self.0
    }

    /// The text of each element that has any, one to a line and without layout. It is meant for unit tests.
    pub fn plain_text(&self) -> String {
        let texts = self.0.iter().filter_map(|node| match &node.element {
            Element::Text(spans) | Element::Line(spans) => Some(spans.iter().map(|span| span.text.as_str()).collect()),
            Element::Border(text) | Element::Markdown(text) => Some(text.clone()),
            Element::Items(choices) | Element::Tabs(choices) => Some(choices.items.join("\n")),
            Element::Field(field) => Some(field.initial.clone()),
            _ => None,
        });
        texts.collect::<Vec<String>>().join("\n")
    }
}

impl<T: Into<Spans>> From<T> for View {
    fn from(spans: T) -> Self {
        line(spans)
    }
}

/// Nothing. It takes no rows.
pub fn empty() -> View {
    column([])
}

/// Stacks its children.
pub fn column(children: impl IntoIterator<Item = View>) -> View {
    View::parent(Element::Column, children)
}

/// Sets its children side by side. Those that [`grow`](View::grow) share the spare width.
pub fn row(children: impl IntoIterator<Item = View>) -> View {
    View::parent(Element::Row, children)
}

/// One view at each edge. Where both do not fit, `left` is cut.
pub fn spread(left: impl Into<View>, right: impl Into<View>) -> View {
    row([left.into().grow(), line(" "), right.into()])
}

/// Sets its children in up to this many equal columns, or fewer on a narrow screen.
pub fn grid(columns: u8, children: impl IntoIterator<Item = View>) -> View {
    View::parent(Element::Grid(columns), children)
}

/// Draws a frame around its children.
pub fn border(title: impl Into<String>, children: impl IntoIterator<Item = View>) -> View {
    View::parent(Element::Border(title.into()), children)
}

/// Text that wraps.
pub fn text(spans: impl Into<Spans>) -> View {
    View::leaf(Element::Text(spans.into().0))
}

/// One row, cut with an ellipsis.
pub fn line(spans: impl Into<Spans>) -> View {
    View::leaf(Element::Line(spans.into().0))
}

/// Rendered Markdown.
pub fn markdown(source: impl Into<String>) -> View {
    View::leaf(Element::Markdown(source.into()))
}

/// A horizontal rule.
pub fn rule() -> View {
    View::leaf(Element::Rule)
}

/// A bar of `cells` cells, filled to a `fraction` from 0 to 1.
pub fn meter(fraction: f32, cells: u8) -> View {
    View::leaf(Element::Meter(Gauge { fraction, cells }))
}

/// A spinner that the host animates.
pub fn spinner() -> View {
    View::leaf(Element::Spinner)
}

/// The time since a moment from [`time::now`](crate::time::now), which the host keeps up to date.
pub fn elapsed(since: u64) -> View {
    View::leaf(Element::Elapsed(since))
}

/// One item to a row. It scrolls to keep the selected one in sight.
pub fn items(items: impl IntoIterator<Item = impl Into<String>>, selected: Option<usize>) -> View {
    View::leaf(Element::Items(choices(crate::strings(items), selected)))
}

/// A row of tabs.
pub fn tabs(names: impl IntoIterator<Item = impl Into<String>>, selected: Option<usize>) -> View {
    View::leaf(Element::Tabs(choices(crate::strings(names), selected)))
}

fn choices(items: Vec<String>, selected: Option<usize>) -> Choices {
    Choices { items, selected: selected.and_then(|index| index.try_into().ok()) }
}

/// A text field in an overlay. The host does the editing, and keeps the text while the view has a field with this id.
pub fn field(id: impl Into<String>, initial: impl Into<String>, placeholder: impl Into<String>) -> View {
    View::leaf(Element::Field(TextField { id: id.into(), initial: initial.into(), placeholder: placeholder.into() }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_is_flattened_in_pre_order() {
        let view = column([row([spinner(), rule().grow()]), empty()]);
        let shape: Vec<_> = view.nodes().iter().map(|node| (node.element.clone(), node.children, node.grow)).collect();
        let expected = [
            (Element::Column, 2, false),
            (Element::Row, 2, false),
            (Element::Spinner, 0, false),
            (Element::Rule, 0, true),
            (Element::Column, 0, false),
        ];
        assert_eq!(shape, expected);
    }
}
