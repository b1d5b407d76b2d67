//! What a review will do: its tier, and the diff cut into pages.

use pihost_sdk::Result;
use readouts::plural;

use crate::change::{self, Change, Content};
use crate::risk::Tier;
use crate::scope::Scope;

pub const PAGE_BYTES: usize = 48_000;
const LISTED_FILES: usize = 200;

pub struct Plan {
    pub scope: Scope,
    pub changes: Vec<Change>,
    pub tier: Tier,
    /// Why it has that tier.
    pub reason: String,
    /// Never empty.
    pub pages: Vec<String>,
    /// The pages after these hold only noise.
    pub required_pages: usize,
}

impl Plan {
    pub async fn make(scope: Scope) -> Result<Self> {
        let changes = change::collect(&scope).await?;
        let (tier, reason) = Tier::of(&changes);
        let mut pages = vec![String::new()];
        let mut required_pages = 1;
        for change in &changes {
            add_patch(&mut pages, change);
            required_pages = if change.is_noise { required_pages } else { pages.len() };
        }
        Ok(Self { scope, changes, tier, reason, pages, required_pages })
    }

    /// What no reviewer will have seen, though it counts.
    pub fn gaps(&self) -> impl Iterator<Item = String> {
        self.changes.iter().filter(|change| !change.is_noise).filter_map(|change| match &change.content {
            Content::Withheld(why) => Some(format!("{} was not reviewed, since {why}", change.name())),
            _ => None,
        })
    }

    /// A line for each.
    pub fn files(&self) -> String {
        let more = self.changes.len().saturating_sub(LISTED_FILES);
        let more = (more > 0).then(|| format!("and {more} more"));
        self.changes.iter().take(LISTED_FILES).map(Change::describe).chain(more).collect::<Vec<_>>().join("\n")
    }

    pub fn describe(&self) -> String {
        let (scope, tier, reviewers) = (self.scope.describe(), self.tier.word(), self.tier.reviewers().join(", "));
        let pages = plural(self.required_pages, "page");
        format!(
            "Scope: {scope}\nTier: {tier}: {}\nReviewers: {reviewers}\nDiff: {pages}\n{}",
            self.reason,
            self.files()
        )
    }
}

/// A patch that goes on to another page is cut at a line's end where it can be, and named again there.
fn add_patch(pages: &mut Vec<String>, change: &Change) {
    let mut rest = change.patch();
    while let Some(page) = pages.last_mut() {
        let room = rest.floor_char_boundary(PAGE_BYTES.saturating_sub(page.len()));
        if room == rest.len() {
            return page.push_str(rest);
        }
        let (fitting, left) = rest.split_at(rest[..room].rfind('\n').map_or(room, |at| at + 1));
        page.push_str(fitting);
        pages.push(format!("[{} goes on]\n", delegation::text::first_line(&change.name())));
        rest = left;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_lose_nothing() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..30 {
            let (mut pages, mut whole) = (vec![String::new()], String::new());
            for _ in 0..4 {
                let patch: String =
                    (0..random.usize(..4)).map(|_| "語".repeat(random.usize(..30_000)) + "\n").collect();
                whole += &patch;
                add_patch(&mut pages, &Change { content: Content::Text(patch), ..Change::new('M', "x", None) });
            }
            assert!(pages.iter().all(|page| page.len() <= PAGE_BYTES));
            assert_eq!(pages.concat().replace("[x goes on]\n", ""), whole);
        }
    }
}
