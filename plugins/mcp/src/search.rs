//! `tool_search`: finds deferred tools by their words, and makes them the model's.

use std::collections::BTreeSet;

use pihost_sdk::tools::{self, Tool};
use pihost_sdk::{Result, schema, task};
use serde::Deserialize;

use crate::catalogue::Catalogue;
use crate::first_line;
use crate::source::Source;

pub const TOOL: &str = "tool_search";
const USUAL_LIMIT: usize = 8;
const MAX_LIMIT: usize = 25;
/// A word in a tool's name counts as this many in its description.
const NAME_WEIGHT: usize = 3;
/// BM25's usual constants.
const SATURATION: f64 = 1.2;
const LENGTH_EFFECT: f64 = 0.75;

#[derive(Deserialize)]
struct Arguments {
    query: String,
    limit: Option<f64>,
}

struct Candidate {
    name: String,
    summary: String,
    words: Vec<String>,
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
    let active: BTreeSet<_> = tools::all().into_iter().filter(|tool| tool.active).map(|tool| tool.name).collect();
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
            let titles = [source.name(), &definition.name].repeat(NAME_WEIGHT);
            let texts = titles.into_iter().chain([definition.description(), about_server]).chain(parameters);
            Candidate {
                name,
                summary: first_line(definition.description()).into(),
                words: texts.flat_map(words).collect(),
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
    let (total, mut scores) = (all.len() as f64, vec![0.0; all.len()]);
    let mean_length = all.iter().map(|tool| tool.words.len()).sum::<usize>() as f64 / total;
    for term in words(query).into_iter().take(32).collect::<BTreeSet<_>>() {
        let counts: Vec<_> =
            all.iter().map(|tool| tool.words.iter().filter(|word| **word == term).count() as f64).collect();
        let holders = counts.iter().filter(|count| **count > 0.0).count() as f64;
        let rarity = ((total - holders + 0.5) / (holders + 0.5)).ln_1p();
        for ((score, count), tool) in scores.iter_mut().zip(counts).zip(all) {
            let length = 1.0 - LENGTH_EFFECT + LENGTH_EFFECT * tool.words.len() as f64 / mean_length;
            *score += rarity * count * (SATURATION + 1.0) / (count + SATURATION * length);
        }
    }
    let mut matching: Vec<_> = scores.into_iter().zip(all).filter(|(score, _)| *score > 0.0).collect();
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
        .map(|(name, text)| Candidate { name: name.into(), summary: String::new(), words: words(text) });
        let found = |query| rank(query, &all).iter().map(|tool| tool.name.as_str()).collect::<String>();
        assert_eq!(
            ["create ISSUES", "list repository", "検索", "c,b", "weather", ""].map(found),
            ["ba", "ca", "d", "bc", "", ""]
        );
    }
}
