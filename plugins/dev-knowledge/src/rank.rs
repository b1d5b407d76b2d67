//! Ranks notes by BM25, with words in titles, tags and headings counting for more.

use bm25::{Corpus, Tally};

use crate::excerpt::Excerpt;
use crate::note::{About, Section};
use crate::words::Query;

const TITLE_WEIGHT: f32 = 4.0;
const LABEL_WEIGHT: f32 = 2.0;

pub struct Hit {
    pub about: About,
    /// The share of the query's terms that it has.
    pub coverage: f32,
    pub excerpt: Excerpt,
}

struct Candidate {
    about: About,
    sections: Vec<Section>,
    tally: Tally,
}

pub struct Ranking<'a> {
    query: &'a Query,
    corpus: Corpus,
    candidates: Vec<Candidate>,
}

impl<'a> Ranking<'a> {
    pub fn new(query: &'a Query) -> Self {
        Self { query, corpus: Corpus::new(query.terms.len()), candidates: Vec::new() }
    }

    /// A note that `is_wanted` turns down still tells how rare each word is.
    pub fn add(&mut self, about: About, sections: Vec<Section>, is_wanted: impl Fn(&About, &[Section]) -> bool) {
        let (query, mut tally) = (self.query, Tally::new(self.query.terms.len()));
        tally.add_label(query.count(&about.title), TITLE_WEIGHT);
        for label in about.tags.iter().chain([&about.other_names]) {
            tally.add_label(query.count(label), LABEL_WEIGHT);
        }
        for section in &sections {
            tally.add_label(query.count(&section.heading), LABEL_WEIGHT);
            tally.add_text(query.count(&section.text));
        }
        self.corpus.add(&tally);
        if tally.coverage() > 0.0 && is_wanted(&about, &sections) {
            self.candidates.push(Candidate { about, sections, tally });
        }
    }

    pub fn notes(&self) -> usize {
        self.corpus.documents
    }

    pub fn matches(&self) -> usize {
        self.candidates.len()
    }

    /// Of equals, the newest comes first.
    pub fn best(self, limit: usize) -> Vec<Hit> {
        let Self { query, corpus, candidates } = self;
        let mut scored: Vec<_> =
            candidates.into_iter().map(|note| (corpus.score(&note.tally) * note.tally.coverage(), note)).collect();
        scored.sort_by(|(a_score, a), (b_score, b)| b_score.total_cmp(a_score).then(b.about.date.cmp(&a.about.date)));
        let worth = |text: &str| {
            let terms = query.count(text).counts.into_iter().zip(corpus.rarities());
            terms.filter(|(count, _)| *count > 0).map(|(_, rarity)| rarity).sum()
        };
        let hit = |(_, Candidate { about, sections, tally })| Hit {
            about,
            coverage: tally.coverage(),
            excerpt: Excerpt::of(&sections, worth),
        };
        scored.into_iter().take(limit).map(hit).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::note;

    fn ranked(query: &str, notes: &[(&str, &str)]) -> Vec<Hit> {
        let query = Query::new(query);
        let mut ranking = Ranking::new(&query);
        for (about, sections) in notes.iter().map(|(path, text)| note::parse(path, text)) {
            ranking.add(about, sections, |_, _| true);
        }
        ranking.best(9)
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
        let order = |query| ranked(query, &notes).into_iter().map(|hit| hit.about.path).collect::<Vec<_>>();
        assert_eq!(order("leaking pool"), ["both", "rare", "spam", "titled", "short", "long"]);
    }

    #[test]
    fn an_excerpt_shows_the_match_even_deep_in_a_long_line() {
        let text = format!("# T\nIntro\n## Cause\n\nFirst\n{}needle {}", "hay ".repeat(500), "語 ".repeat(500));
        let excerpt = ranked("needle", &[("n", &text)]).remove(0).excerpt;
        assert_eq!((&*excerpt.heading, excerpt.line, excerpt.text.chars().count()), ("Cause", 6, 602));
        assert!(excerpt.text.contains("hay needle 語"));
    }
}
