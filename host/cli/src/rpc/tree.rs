//! A session's entries as JSON text, exactly as they are stored.

use std::collections::HashMap;

use anyhow::Result;
use pihost_session::{Entry, Record, Session};
use serde_json::json;

fn stored(session: &Session, entry: &Entry) -> Result<String> {
    Ok(String::from_utf8_lossy(&session.line(entry)?).into())
}

fn with_leaf(session: &Session, name: &str, list: &str) -> String {
    format!("{{\"{name}\":[{list}],\"leafId\":{}}}", json!(session.leaf().map(|at| &session.entries()[at].id)))
}

pub fn entries(session: &Session, since: Option<&str>) -> Result<String> {
    let start = since.map_or(Ok(0), |id| session.position(id).map(|at| at + 1))?;
    let lines = session.entries()[start..].iter().map(|entry| stored(session, entry));
    Ok(with_leaf(session, "entries", &lines.collect::<Result<Vec<_>>>()?.join(",")))
}

/// It is as deep as the session is long, so it is written without recursion.
pub fn tree(session: &Session) -> Result<String> {
    let (entries, labels, mut text) = (session.entries(), session.labels(), String::new());
    let labelled_by: HashMap<_, _> = (entries.iter())
        .filter_map(|entry| if let Record::Label { target, .. } = &entry.record { Some((target, entry)) } else { None })
        .collect();
    let (roots, children) = session.children();
    // `None` closes a node.
    let mut pending: Vec<_> = roots.into_iter().rev().map(Some).collect();
    while let Some(step) = pending.pop() {
        let Some(at) = step else {
            text += "]}";
            continue;
        };
        text += if text.ends_with('}') { ",{\"entry\":" } else { "{\"entry\":" };
        text += &stored(session, &entries[at])?;
        if let Some((label, by)) = labels.get(entries[at].id.as_str()).zip(labelled_by.get(&entries[at].id)) {
            text += &format!(",\"label\":{},\"labelTimestamp\":{}", json!(label), session.json(by)?["timestamp"]);
        }
        text += ",\"children\":[";
        pending.extend([None].into_iter().chain(children[at].iter().rev().copied().map(Some)));
    }
    Ok(with_leaf(session, "tree", &text))
}
