//! Parses HTML in pieces, and bounds it. The host stops a plugin that computes for too long at once.

use std::iter::successors;

use html5ever::tendril::TendrilSink;
use html5ever::tree_builder::TreeBuilderOpts;
use html5ever::{ParseOpts, parse_document};
use markup5ever_rcdom::{Handle, NodeData, RcDom};
use pihost_sdk::time::{self, Duration};
use pihost_sdk::{Result, bail};

/// The converter recurses, and the parser's work on each tag grows with the depth.
pub const MAX_DEPTH: usize = 256;
/// Converting is one step, so it is bounded beforehand. This is the work for 400,000 nodes outside any list.
const MAX_WORK: usize = 40_000_000;
const PIECE_BYTES: usize = 16 << 10;

pub struct Document(Handle);

impl Document {
    pub async fn parse(mut html: &str) -> Result<Self> {
        // No script will run, so what `noscript` holds is part of the page.
        let tree_builder = TreeBuilderOpts { scripting_enabled: false, ..TreeBuilderOpts::default() };
        let dom = RcDom::default();
        let root = dom.document.clone();
        let mut parser = parse_document(dom, ParseOpts { tree_builder, ..ParseOpts::default() });
        while !html.is_empty() {
            let (piece, rest) = html.split_at(html.floor_char_boundary(PIECE_BYTES));
            parser.process(piece.into());
            if successors(Some(root.clone()), |node| node.children.borrow().last().cloned()).count() > MAX_DEPTH {
                bail!("its HTML is nested too deeply");
            }
            html = rest;
            time::sleep(Duration::ZERO).await;
        }
        Ok(Self(parser.finish().document))
    }

    pub fn root(&self) -> &Handle {
        &self.0
    }

    pub fn title(&self) -> Option<String> {
        match &self.in_head("title")?.children.borrow().first()?.data {
            NodeData::Text { contents } => Some(contents.borrow().to_string()),
            _ => None,
        }
    }

    /// The URL that its links start from, if it states one.
    pub fn base(&self) -> Option<String> {
        let NodeData::Element { attrs, .. } = &self.in_head("base")?.data else { return None };
        attrs.borrow().iter().find(|attribute| &attribute.name.local == "href").map(|href| href.value.to_string())
    }

    /// Takes out the elements with these tags, and all that is in them.
    pub fn remove(&self, tags: &[&str]) {
        let mut pending = vec![self.0.clone()];
        while let Some(node) = pending.pop() {
            node.children.borrow_mut().retain(|child| !tags.iter().any(|tag| has_tag(child, tag)));
            pending.extend(node.children.borrow().iter().cloned());
        }
    }

    /// Drops whatever comes after the most that can be converted in good time, and says whether there was any.
    pub fn shorten(&self) -> bool {
        let mut work = 0;
        keep_affordable(&self.0, 0, 0, &mut work);
        work > MAX_WORK
    }

    fn in_head(&self, tag: &str) -> Option<Handle> {
        ["html", "head", tag].into_iter().try_fold(self.0.clone(), |parent, tag| {
            parent.children.borrow().iter().find(|child| has_tag(child, tag)).cloned()
        })
    }
}

/// Each line is copied once for each list item or quotation around it, and grows as it goes.
fn keep_affordable(node: &Handle, depth: usize, indent: usize, work: &mut usize) {
    let lines = match &node.data {
        NodeData::Text { contents } => 1 + contents.borrow().matches('\n').count() / 4,
        _ => 1,
    };
    *work = work.saturating_add(lines.saturating_mul(100 + 30 * indent + indent * indent));
    let indent = indent + usize::from(has_tag(node, "li") || has_tag(node, "blockquote"));
    node.children.borrow_mut().retain(|child| {
        // The converter refuses what is deeper.
        if *work <= MAX_WORK && depth <= MAX_DEPTH {
            keep_affordable(child, depth + 1, indent, work);
            return *work <= MAX_WORK || !child.children.borrow().is_empty();
        }
        *work <= MAX_WORK
    });
}

fn has_tag(node: &Handle, tag: &str) -> bool {
    matches!(&node.data, NodeData::Element { name, .. } if &name.local == tag)
}
