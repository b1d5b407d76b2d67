//! `tool_search`: finds deferred tools by their words, and makes them the model's.

use std::collections::BTreeSet;

use bm25::{Corpus, Occurrences, Tally};
use pihost_sdk::tools::Tool;
use pihost_sdk::{Result, schema, task};
use serde::Deserialize;

use crate::catalogue::{Catalogue, active_tools};
use crate::first_line;
use crate::source::Source;

pub const TOOL: &str = "tool_search";
const USUAL_LIMIT: usize = 8;
const MAX_LIMIT: usize = 25;
/// A word in a tool's name, or its server's, counts as this many in its description.
const NAME_WEIGHT: f32 = 3.0;
const MAX_TERMS: usize = 32;

#[derive(Deserialize)]
struct Arguments {
    query: String,
    limit: Option<f64>,
}

struct Candidate {
    name: String,
    summary: String,
    name_words: Vec<String>,
    other_words: Vec<String>,
}

pub fn offer(catalogue: Catalogue) -> Result {
    let line = |source: &Source| match &source.settings.description {
        Some(description) => format!("\n- {}: {}", source.name(), first_line(description)),
        None => format!("\n- {}", source.name()),
    };
    let description = format!(
        "Finds tools that you do not have yet, by what they do. You can call the matches from your next reply on. They \
         come from these MCP servers:{}",
        catalogue.shown().map(line).collect::<String>()
    );
    Tool::new(TOOL, description)
        .required("query", schema::string("A few words about the task, or a tool's or a server's name"))
        .optional("limit", schema::integer("The most tools to load. The default is 8"))
        .dormant()
        .add(async move |arguments, _| search(catalogue, arguments).await)
        .map(drop)
}

async fn search(catalogue: Catalogue, Arguments { query, limit }: Arguments) -> Result<String> {
    task::join_all(catalogue.shown().map(async |source| {
        source.settled().await;
        source.refresh_if_stale(catalogue).await
    }))
    .await;
    let all: Vec<_> = catalogue.shown().flat_map(candidates).collect();
    let mut best = rank(&query, &all);
    best.truncate(limit.map_or(USUAL_LIMIT, |limit| (limit as usize).clamp(1, MAX_LIMIT)));
    catalogue.note_found(best.iter().map(|tool| tool.name.clone()).collect())?;

    // The user, a guard or a persona may have ruled some out.
    let active = active_tools();
    let found = best.iter().filter(|tool| active.contains(&tool.name));
    let mut text = match found.map(|tool| format!("\n- {}: {}", tool.name, tool.summary)).collect::<String>() {
        none if none.is_empty() => {
            format!("None of the {} tools matches. Try other words, or a server's name.", all.len())
        }
        lines => format!("You can now call these tools:{lines}"),
    };
    for source in catalogue.shown() {
        text.extend(source.trouble().map(|why| format!("\nThe MCP server {} is not available: {why}", source.name())));
    }
    Ok(text)
}

fn candidates(source: &Source) -> Vec<Candidate> {
    let about_server = source.settings.description.as_deref().unwrap_or_default();
    source.state.with(|state| {
        let tools = state.tools.iter().map(|tool| {
            let (definition, name) = (&tool.definition, tool.name.clone());
            let parameters = definition.input_schema["properties"].as_object().into_iter().flatten();
            let parameters = parameters.map(|(name, _)| name.as_str());
            Candidate {
                name,
                summary: first_line(definition.description()).into(),
                name_words: [source.name(), &definition.name].into_iter().flat_map(words).collect(),
                other_words: [definition.description(), about_server]
                    .into_iter()
                    .chain(parameters)
                    .flat_map(words)
                    .collect(),
            }
        });
        tools.collect()
    })
}

/// In lower case and the singular. `camelCase` is two words, and so are two letters of a script that has no spaces.
fn words(text: &str) -> Vec<String> {
    let (mut spaced, mut last) = (String::new(), ' ');
    for letter in text.chars() {
        if letter.is_uppercase() && last.is_lowercase() || letter.max(last) >= '\u{2e80}' {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
        last = letter;
    }
    let singular = |word: &str| match word.strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None => word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word).into(),
    };
    spaced.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).map(singular).collect()
}

/// Those that match, best first. A tool's full name finds that tool alone.
fn rank<'a>(query: &str, all: &'a [Candidate]) -> Vec<&'a Candidate> {
    let named: Vec<_> = all.iter().filter(|tool| query.split([' ', ',', ':']).any(|word| word == tool.name)).collect();
    if !named.is_empty() {
        return named;
    }
    let terms: BTreeSet<_> = words(query).into_iter().take(MAX_TERMS).collect();
    let count = |words: &[String]| Occurrences {
        counts: terms.iter().map(|term| words.iter().filter(|word| *word == term).count() as u32).collect(),
        words: words.len(),
    };
    let (mut corpus, mut tallies) = (Corpus::new(terms.len()), Vec::new());
    for tool in all {
        let mut tally = Tally::new(terms.len());
        tally.add_label(count(&tool.name_words), NAME_WEIGHT);
        tally.add_text(count(&tool.other_words));
        corpus.add(&tally);
        tallies.push(tally);
    }
    let scores = tallies.iter().map(|tally| corpus.score(tally));
    let mut matching: Vec<_> = scores.zip(all).filter(|(score, _)| *score > 0.0).collect();
    matching.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    matching.into_iter().map(|(_, tool)| tool).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rare_words_count_most_in_any_spelling() {
        let all = [
            ("a", "listIssues of a repository"),
            ("b", "Create an issue"),
            ("c", "List repositories"),
            ("d", "文書を検索"),
        ]
        .map(|(name, text)| Candidate {
            name: name.into(),
            summary: String::new(),
            name_words: Vec::new(),
            other_words: words(text),
        });
        let found = |query| rank(query, &all).iter().map(|tool| tool.name.as_str()).collect::<String>();
        assert_eq!(
            ["create ISSUES", "list repository", "検索", "c,b", "weather", ""].map(found),
            ["ba", "ca", "d", "bc", "", ""]
        );
    }
}
