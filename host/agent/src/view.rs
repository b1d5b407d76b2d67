//! What a plugin wants shown. `wit/ui.wit` describes each element.

#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub element: Element,
    pub children: Vec<View>,
    pub grow: bool,
    /// A theme token.
    pub background: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Element {
    Column,
    Row,
    Grid(u8),
    Border(String),
    Text(Vec<Span>),
    Line(Vec<Span>),
    Markdown(String),
    Rule,
    Meter { fraction: f32, cells: u8 },
    Spinner,
    Elapsed { since_ms: u64 },
    Items { items: Vec<String>, selected: Option<usize> },
    Tabs { items: Vec<String>, selected: Option<usize> },
    Field { id: String, initial: String, placeholder: String },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Span {
    pub text: String,
    pub color: Option<String>,
    pub background: Option<String>,
    pub bold: bool,
    pub italic: bool,
    pub inverse: bool,
}

impl View {
    /// The first element, in reading order, for which `pick` gives something.
    pub fn find<'a, T>(&'a self, pick: &impl Fn(&'a Element) -> Option<T>) -> Option<T> {
        pick(&self.element).or_else(|| self.children.iter().find_map(|child| child.find(pick)))
    }

    /// Whether it changes with time alone.
    pub fn is_animated(&self) -> bool {
        self.find(&|element| matches!(element, Element::Spinner | Element::Elapsed { .. }).then_some(())).is_some()
    }
}
