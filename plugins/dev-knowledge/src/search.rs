//! One search of one shelf, and its result in words.

use pihost_sdk::{Result, bail};
use serde::Deserialize;

use crate::note::{self, About, Section, starts_with_day};
use crate::rank::{Hit, Ranking};
use crate::shelf::{Shelf, Walk};
use crate::words::{Query, spaced};

const USUAL_LIMIT: usize = 5;
const MAX_LIMIT: usize = 20;
const MAX_TOTAL_BYTES: usize = 128 << 20;
const MAX_LABEL_CHARS: usize = 200;
const LISTED_SKIPS: usize = 5;

#[derive(Default, Deserialize)]
pub struct Request {
    pub query: String,
    pub limit: Option<usize>,
    pub tag: Option<String>,
    pub kind: Option<String>,
    pub project: Option<String>,
    pub since: Option<String>,
}

pub struct Found {
    pub best: Vec<Hit>,
    shelf: Shelf,
    notes: usize,
    matches: usize,
    walk: Walk,
}

/// Models fill in what they could leave out.
fn given(filter: &Option<String>) -> Option<String> {
    filter.as_deref().map(|text| text.trim().trim_start_matches('#').to_lowercase()).filter(|text| !text.is_empty())
}

pub async fn search(shelf: Shelf, request: &Request) -> Result<Found> {
    let [tag, kind, project, since] = [&request.tag, &request.kind, &request.project, &request.since].map(given);
    if let Some(since) = since.as_ref().filter(|since| since.len() != 10 || !starts_with_day(since)) {
        bail!("`since` is {since:?}, and must be a day such as 2027-01-31");
    }
    let query = Query::new(&request.query);
    if query.terms.is_empty() && !request.query.trim().is_empty() {
        bail!("the query has no letters or digits. An empty one lists the newest notes");
    }
    let fits =
        |wanted: &Option<String>, value: &String| wanted.as_ref().is_none_or(|wanted| *wanted == value.to_lowercase());
    let is_wanted = |about: &About, sections: &[Section]| {
        let texts = || sections.iter().flat_map(|section| [&section.heading, &section.text]).chain([&about.title]);
        (tag.is_none() || about.tags.iter().any(|own| fits(&tag, own)))
            && fits(&kind, &about.kind)
            && fits(&project, &about.project)
            && since.as_ref().is_none_or(|since| about.date >= *since)
            && query.phrases.iter().all(|phrase| texts().any(|text| spaced(text).contains(phrase)))
    };
    let (mut ranking, mut bytes) = (Ranking::new(&query), 0);
    let visit = |path: &str, text: &str| {
        bytes += text.len();
        if bytes > MAX_TOTAL_BYTES {
            bail!("the {} is over 128 MiB, which is the most that a search takes. Name smaller folders", shelf.name());
        }
        let (about, sections) = note::parse(path, text);
        ranking.add(about, sections, is_wanted);
        Ok(())
    };
    let walk = shelf.walk(visit).await?;
    let (notes, matches) = (ranking.notes(), ranking.matches());
    let best = ranking.best(request.limit.unwrap_or(USUAL_LIMIT).clamp(1, MAX_LIMIT));
    Ok(Found { best, shelf, notes, matches, walk })
}

impl Found {
    /// Each excerpt is cut to `most_chars`.
    pub fn describe(&self, most_chars: usize) -> String {
        let Self { best, shelf, notes, matches, walk } = self;
        let (name, folders) = (shelf.name(), walk.folders.join(", "));
        let mut text = match (notes, matches) {
            (0, _) => format!(
                "The {name} has no notes. It is the Markdown files in {folders}, and {} adds folders.",
                shelf.variable()
            ),
            (_, 0) => format!("Nothing matches in the {name}, which has {notes} in all. Try fewer or other words."),
            _ => format!("Best first, {} of {matches} matching in the {name}, which has {notes} in all:", best.len()),
        };
        for (number, hit) in (1..).zip(best) {
            let About { kind, date, project, tags, .. } = &hit.about;
            let tags = tags.iter().map(|tag| format!("#{tag}")).collect::<Vec<_>>().join(" ");
            let facts =
                [kind, date.get(..10).unwrap_or_default(), project, &tags].into_iter().filter(|fact| !fact.is_empty());
            let facts = label(&String::from_iter(facts.map(|fact| format!(" · {fact}"))));
            text += &format!("\n\n{number}. {}{facts}", place(hit));
            let shown: String = hit.excerpt.text.chars().take(most_chars).collect();
            text.extend(shown.lines().map(|line| format!("\n   > {line}")));
        }
        text.extend(walk.skipped.iter().take(LISTED_SKIPS).map(|why| format!("\n\nNot searched: {why}")));
        let more = walk.skipped.len().saturating_sub(LISTED_SKIPS);
        text.extend((more > 0).then(|| format!("\n\nNor were {more} more.")));
        text
    }
}

/// Such as `~/notes/db.md:12 Pools › Size`.
pub fn place(Hit { about: About { path, title, .. }, excerpt, .. }: &Hit) -> String {
    let heading = Some(&excerpt.heading).filter(|heading| !heading.is_empty() && *heading != title);
    let heading = heading.map(|heading| format!(" › {}", label(heading))).unwrap_or_default();
    format!("{path}:{} {}{heading}", excerpt.line, label(title))
}

fn label(text: &str) -> String {
    text.chars().take(MAX_LABEL_CHARS).collect()
}
