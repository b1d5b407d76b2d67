//! Ranks notes by BM25, with words in titles, tags and headings counting for more.

use crate::note::{About, Section};
use crate::words::Query;

const SATURATION: f32 = 1.2;
const LENGTH_EFFECT: f32 = 0.75;
const TITLE_WEIGHT: f32 = 4.0;
const LABEL_WEIGHT: f32 = 2.0;
const EXCERPT_LINES: usize = 8;
const EXCERPT_CHARS: usize = 600;
const LEAD_CHARS: usize = 120;

pub struct Hit {
    pub about: About,
    /// The share of the query's terms that it has.
    pub coverage: f32,
    sections: Vec<Section>,
    /// For each term: its weighted count in titles, tags and headings, and its count in the text.
    counts: Vec<(f32, f32)>,
    length: usize,
    score: f32,
}

pub struct Ranking<'a> {
    query: &'a Query,
    hits: Vec<Hit>,
    pub notes: usize,
    words: usize,
    /// For each term, how many notes have it.
    holders: Vec<usize>,
}

pub struct Excerpt {
    pub heading: String,
    pub line: usize,
    pub text: String,
}

impl<'a> Ranking<'a> {
    pub fn new(query: &'a Query) -> Self {
        Self { query, hits: Vec::new(), notes: 0, words: 0, holders: vec![0; query.terms.len()] }
    }

    /// A note that `is_wanted` turns down still tells how rare each word is.
    pub fn add(&mut self, about: About, sections: Vec<Section>, is_wanted: impl Fn(&About, &[Section]) -> bool) {
        let (mut counts, mut length) = (vec![(0.0, 0.0); self.query.terms.len()], 0);
        let tags = about.tags.join(" ");
        let labels = [&tags, &about.other_names].into_iter().chain(sections.iter().map(|section| &section.heading));
        for (text, weight) in labels.map(|label| (label, LABEL_WEIGHT)).chain([(&about.title, TITLE_WEIGHT)]) {
            counts.iter_mut().zip(self.query.count(text).0).for_each(|(count, found)| count.0 += weight * found as f32);
        }
        for section in &sections {
            let (found, words) = self.query.count(&section.text);
            counts.iter_mut().zip(found).for_each(|(count, found)| count.1 += found as f32);
            length += words;
        }
        let held = || counts.iter().map(|(labelled, written)| usize::from(labelled + written > 0.0));
        self.holders.iter_mut().zip(held()).for_each(|(holders, is_held)| *holders += is_held);
        (self.notes, self.words) = (self.notes + 1, self.words + length);
        let coverage = if counts.is_empty() { 1.0 } else { held().sum::<usize>() as f32 / counts.len() as f32 };
        if coverage > 0.0 && is_wanted(&about, &sections) {
            self.hits.push(Hit { about, coverage, sections, counts, length, score: 0.0 });
        }
    }

    /// How many match, and the best of them. Of equals, the newest comes first.
    pub fn best(mut self, limit: usize) -> (usize, Vec<(Hit, Excerpt)>) {
        let (notes, usual_length) = (self.notes as f32, (self.words as f32 / self.notes as f32).max(1.0));
        let rarity = |holders: &usize| (1.0 + (notes - *holders as f32 + 0.5) / (*holders as f32 + 0.5)).ln();
        let rarities: Vec<_> = self.holders.iter().map(rarity).collect();
        for hit in &mut self.hits {
            let dilution = 1.0 - LENGTH_EFFECT + LENGTH_EFFECT * hit.length as f32 / usual_length;
            let frequencies = hit.counts.iter().map(|(labelled, written)| labelled + written / dilution);
            let sum: f32 =
                frequencies.zip(&rarities).map(|(often, rarity)| rarity * often / (often + SATURATION)).sum();
            hit.score = sum * hit.coverage;
        }
        self.hits.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.about.date.cmp(&a.about.date)));
        let with_excerpt = |hit: Hit| {
            let excerpt = excerpt(&hit.sections, self.query, &rarities);
            (hit, excerpt)
        };
        (self.hits.len(), self.hits.into_iter().take(limit).map(with_excerpt).collect())
    }
}

/// From the line that has most of the query, in the section that has most of it.
fn excerpt(sections: &[Section], query: &Query, rarities: &[f32]) -> Excerpt {
    let worth = |text: &str| -> f32 {
        query.count(text).0.iter().zip(rarities).map(|(count, rarity)| rarity * (*count).min(1) as f32).sum()
    };
    let written = sections.iter().filter(|section| !section.text.trim().is_empty());
    let Some(section) = first_best(written, |section| worth(&format!("{}\n{}", section.heading, section.text))) else {
        return Excerpt { heading: String::new(), line: 1, text: String::new() };
    };
    let lines = || (section.line..).zip(section.text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let (line, best) = first_best(lines(), |(_, line)| worth(line)).unwrap_or((section.line, ""));
    // A whole paragraph may be one line.
    let pieces = best
        .split_inclusive([' ', '。'])
        .scan(0, |end, piece| Some((std::mem::replace(end, *end + piece.len()), piece)));
    let found = first_best(pieces, |(_, piece)| worth(piece)).map_or(0, |(at, _)| at);
    let lead = best.floor_char_boundary(if best.len() > EXCERPT_CHARS { found.saturating_sub(LEAD_CHARS) } else { 0 });
    let following = lines().skip_while(|(number, _)| *number <= line).take(EXCERPT_LINES - 1).map(|(_, line)| line);
    let whole = [&best[lead..]].into_iter().chain(following).collect::<Vec<_>>().join("\n");
    let text: String = whole.chars().take(EXCERPT_CHARS).collect();
    let [before, after] = [lead > 0, text.len() < whole.len()].map(|is_cut| if is_cut { "…" } else { "" });
    Excerpt { heading: section.heading.clone(), line, text: format!("{before}{text}{after}") }
}

fn first_best<T>(items: impl Iterator<Item = T>, worth: impl Fn(&T) -> f32) -> Option<T> {
    items
        .map(|item| (worth(&item), item))
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map(|(_, item)| item)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::note;

    fn ranked(query: &str, notes: &[(&str, &str)]) -> Vec<(Hit, Excerpt)> {
        let query = Query::new(query);
        let mut ranking = Ranking::new(&query);
        for (about, sections) in notes.iter().map(|(path, text)| note::parse(path, text)) {
            ranking.add(about, sections, |_, _| true);
        }
        ranking.best(9).1
    }

    #[test]
    fn titles_rare_words_and_whole_queries_come_first() {
        let long = format!("A pool. {}", "Other words. ".repeat(50));
        let notes = [
            ("long", &*long),
            ("short", "A pool."),
            ("titled", "# Pools\nText."),
            ("both", "The pool leaks."),
            ("spam", &"pool ".repeat(99)),
            ("rare", "It leaks."),
            ("none", "Text."),
        ];
        let order = |query| ranked(query, &notes).into_iter().map(|(hit, _)| hit.about.path).collect::<Vec<_>>();
        assert_eq!(order("leaking pool"), ["both", "rare", "spam", "titled", "short", "long"]);
    }

    #[test]
    fn an_excerpt_shows_the_match_even_deep_in_a_long_line() {
        let text = format!("# T\nIntro\n## Cause\n\nFirst\n{}needle {}", "hay ".repeat(500), "語 ".repeat(500));
        let (_, excerpt) = ranked("needle", &[("n", &text)]).remove(0);
        assert_eq!((&*excerpt.heading, excerpt.line, excerpt.text.chars().count()), ("Cause", 6, EXCERPT_CHARS + 2));
        assert!(excerpt.text.contains("hay needle 語"));
    }
}
