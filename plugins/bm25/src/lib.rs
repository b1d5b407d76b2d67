//! BM25, with labels such as titles counting for more than text. What a word is, is up to the caller.

const SATURATION: f32 = 1.2;
const LENGTH_EFFECT: f32 = 0.75;

/// What one piece of text has of a query.
pub struct Occurrences {
    /// One for each term, in the query's order.
    pub counts: Vec<u32>,
    /// The length of the text.
    pub words: usize,
}

/// What one document has of a query.
pub struct Tally {
    frequencies: Vec<Frequency>,
    words: usize,
}

#[derive(Clone, Copy, Default)]
struct Frequency {
    in_labels: f32,
    in_text: f32,
}

impl Tally {
    pub fn new(terms: usize) -> Self {
        Self { frequencies: vec![Frequency::default(); terms], words: 0 }
    }

    /// A term counts `weight` times here, however long the document is.
    pub fn add_label(&mut self, found: Occurrences, weight: f32) {
        for (frequency, count) in self.frequencies.iter_mut().zip(found.counts) {
            frequency.in_labels += weight * count as f32;
        }
    }

    pub fn add_text(&mut self, found: Occurrences) {
        for (frequency, count) in self.frequencies.iter_mut().zip(found.counts) {
            frequency.in_text += count as f32;
        }
        self.words += found.words;
    }

    /// The share of the terms that it has. Every document has all of an empty query.
    pub fn coverage(&self) -> f32 {
        match self.frequencies.len() {
            0 => 1.0,
            terms => self.holds().filter(|is_held| *is_held).count() as f32 / terms as f32,
        }
    }

    fn holds(&self) -> impl Iterator<Item = bool> {
        self.frequencies.iter().map(|frequency| frequency.in_labels + frequency.in_text > 0.0)
    }
}

/// All the documents that are searched, whether or not they match.
pub struct Corpus {
    pub documents: usize,
    words: usize,
    /// For each term, how many documents have it.
    holders: Vec<usize>,
}

impl Corpus {
    pub fn new(terms: usize) -> Self {
        Self { documents: 0, words: 0, holders: vec![0; terms] }
    }

    pub fn add(&mut self, tally: &Tally) {
        self.documents += 1;
        self.words += tally.words;
        for (holders, is_held) in self.holders.iter_mut().zip(tally.holds()) {
            *holders += usize::from(is_held);
        }
    }

    /// What each term is worth.
    pub fn rarities(&self) -> impl Iterator<Item = f32> {
        self.holders.iter().map(|holders| (((self.documents - holders) as f32 + 0.5) / (*holders as f32 + 0.5)).ln_1p())
    }

    /// Zero for a document that has none of the terms. Add every document first.
    pub fn score(&self, tally: &Tally) -> f32 {
        let usual_words = (self.words as f32 / self.documents as f32).max(1.0);
        let dilution = 1.0 - LENGTH_EFFECT + LENGTH_EFFECT * tally.words as f32 / usual_words;
        let frequencies = tally.frequencies.iter().map(|frequency| frequency.in_labels + frequency.in_text / dilution);
        frequencies.zip(self.rarities()).map(|(often, rarity)| rarity * often / (often + SATURATION)).sum()
    }
}
