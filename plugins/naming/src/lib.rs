//! Names for files and branches, from text and from the time.

use chrono::{DateTime, NaiveDateTime};
use pihost_sdk::{ErrorKind, Result, files, time};

/// Lower-case letters and digits, joined by hyphens. It is empty if the text has none.
pub fn slug(text: &str, most_chars: usize) -> String {
    let text = text.to_lowercase();
    let words: Vec<_> = text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("-").chars().take(most_chars).collect::<String>().trim_end_matches('-').into()
}

/// `stem`, `stem-2` or the like: the first that names no file when `ending` is added. It needs `files.read` for those.
pub fn unused(stem: &str, ending: &str) -> Result<String> {
    let (mut name, mut number) = (stem.to_owned(), 1);
    loop {
        match files::read(&format!("{name}{ending}")) {
            Err(error) if error.kind == ErrorKind::NotFound => return Ok(name),
            taken => drop(taken?),
        }
        number += 1;
        name = format!("{stem}-{number}");
    }
}

/// A moment on the user's clock, to the second.
#[derive(Clone, Copy, Debug)]
pub struct Stamp(NaiveDateTime);

impl Stamp {
    pub fn now() -> Self {
        Self::at(time::now())
    }

    /// `at` is in milliseconds since 1970.
    pub fn at(at: u64) -> Self {
        Self::of((at / 1000) as i64 + i64::from(time::utc_offset(at)))
    }

    fn of(local_seconds: i64) -> Self {
        Self(DateTime::from_timestamp(local_seconds, 0).unwrap_or_default().naive_utc())
    }

    /// `2027-01-04`.
    pub fn date(self) -> String {
        self.0.date().to_string()
    }

    /// `20270104-171215`.
    pub fn compact(self) -> String {
        self.readable().replace(['-', ':'], "").replace(' ', "-")
    }

    /// `2027-01-04 17:12:15`.
    pub fn readable(self) -> String {
        self.0.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slug_is_only_ever_words() {
        let slugs =
            ["Fix \"it\" $(rm -rf) ../x", "Größe: 語", "--", "one two three four five"].map(|text| slug(text, 19));
        assert_eq!(slugs, ["fix-it-rm-rf-x", "größe-語", "", "one-two-three-four"]);
    }

    #[test]
    fn a_stamp_has_three_forms() {
        let stamp = Stamp::of(1_709_168_523);
        assert_eq!(
            [stamp.date(), stamp.compact(), stamp.readable()],
            ["2024-02-29", "20240229-010203", "2024-02-29 01:02:03"]
        );
    }
}
