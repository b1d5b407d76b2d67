//! The review as Markdown: in full for the report, and in short for the conversation.

use delegation::text::one_line;
use delegation::views::duration;

use crate::answer::Finding;
use crate::judgement::{Judgement, Outcome};
use crate::plan::Plan;

const SUMMARISED_FINDINGS: usize = 20;

/// All but the telemetry, so that it can be posted.
pub fn report(plan: &Plan, outcomes: &[Outcome], judgement: &Judgement) -> String {
    let answers = || outcomes.iter().flat_map(|outcome| outcome.answers.last());
    let tests = answers().flat_map(|answer| &answer.test_gaps).map(|gap| {
        let steps = [("File", &gap.file), ("Arrange", &gap.arrange), ("Act", &gap.act), ("Assert", &gap.assert)];
        format!("- {}{}", inert(&gap.name), fields(&steps))
    });
    let reviewers = outcomes.iter().map(|outcome| {
        let said = outcome.answers.iter().map(|answer| answer.verdict.as_str()).collect::<Vec<_>>().join(", then ");
        let result = outcome.problem.as_ref().map_or(said, |problem| format!("missing: {problem}"));
        format!("- {}: {}", outcome.reviewer, inert(&result))
    });
    let cleared = answers().flat_map(|answer| &answer.surfaces_cleared);
    let cleared = cleared.map(|cleared| format!("- {}: {}", inert(&cleared.surface), inert(&cleared.evidence)));
    let title = plan.scope.pull.iter().map(|pull| format!("- Title: {}\n", inert(&pull.title)));
    [
        format!("# Review of {}: {}\n\n", inert(&plan.scope.label), judgement.verdict.word()),
        title.collect(),
        format!("- Scope: {}\n- Tier: {}: {}\n", inert(&plan.scope.describe()), plan.tier.word(), inert(&plan.reason)),
        section("Summary", reasons(judgement)),
        section("Findings", judgement.findings.iter().map(in_full)),
        section("Test gaps", tests),
        section("Reviewers", reviewers),
        section("Cleared", cleared),
        section("Not read", unread(plan)),
    ]
    .concat()
}

pub fn telemetry(id: &str, seconds: u64, outcomes: &[Outcome]) -> String {
    let attempts = outcomes.iter().flat_map(|outcome| &outcome.attempts).map(|run| {
        let (model, time, tokens) =
            (inert(&run.model), duration(run.seconds), run.input + run.cache_read + run.cache_write);
        format!(
            "| {} | {model} | {time} | {} | {tokens} | {} | ${:.3} |",
            run.agent, run.tool_calls, run.output, run.cost
        )
    });
    let head = "| Reviewer | Model | Time | Calls | Tokens in | Tokens out | Cost |\n|---|---|---|---|---|---|---|";
    section("Telemetry", [format!("Run {id} took {}.\n\n{head}", duration(seconds))].into_iter().chain(attempts))
}

pub fn summary(plan: &Plan, judgement: &Judgement) -> String {
    let (verdict, scope, tier) = (judgement.verdict.word(), inert(&plan.scope.describe()), plan.tier.word());
    let findings =
        judgement.findings.iter().take(SUMMARISED_FINDINGS).map(|finding| format!("  - {}", headline(finding)));
    let more = judgement.findings.len().saturating_sub(SUMMARISED_FINDINGS);
    let lines = reasons(judgement).chain(findings).chain((more > 0).then(|| format!("  - and {more} more")));
    format!("**{verdict}**: {scope}, tier {tier}\n\n{}", lines.collect::<Vec<_>>().join("\n"))
}

/// It ends with the count of findings.
fn reasons(judgement: &Judgement) -> impl Iterator<Item = String> {
    let objectors =
        (!judgement.objectors.is_empty()).then(|| format!("- Failed by {}", judgement.objectors.join(", ")));
    let gaps = judgement.gaps.iter().take(SUMMARISED_FINDINGS).map(|gap| format!("- Incomplete: {}", inert(gap)));
    gaps.chain(objectors).chain([format!("- {}", judgement.tally())])
}

/// What a pass does not vouch for.
fn unread(plan: &Plan) -> impl Iterator<Item = String> {
    let unread = plan.changes.iter().filter(|change| change.is_noise || change.patch().is_empty());
    unread.map(|change| format!("- {}", inert(&change.describe())))
}

fn headline(finding: &Finding) -> String {
    let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
    let place = (!finding.file.is_empty()).then(|| inert(&format!("`{}{line}`", finding.file.replace('`', "'"))) + " ");
    format!("**{}** {}{}", finding.severity.word(), place.unwrap_or_default(), inert(&finding.title))
}

fn in_full(finding: &Finding) -> String {
    let details = [
        ("Evidence", &finding.evidence),
        ("Attack", &finding.attack),
        ("To unblock", &finding.unblock_condition),
        ("Category", &finding.category),
        ("Confidence", &finding.confidence),
        ("Found by", &finding.reviewers.join(", ")),
    ];
    format!("- {}{}", headline(finding), fields(&details))
}

fn fields(fields: &[(&str, &String)]) -> String {
    let given = fields.iter().filter(|(_, value)| !value.is_empty());
    given.map(|(name, value)| format!("\n  - {name}: {}", inert(value))).collect()
}

fn section(heading: &str, lines: impl Iterator<Item = String>) -> String {
    let body: String = lines.map(|line| line + "\n").collect();
    if body.is_empty() { body } else { format!("\n## {heading}\n\n{body}") }
}

/// Another's text on one line, where it can forge no heading, load no image and mention nobody. Code spans stay.
fn inert(text: &str) -> String {
    let line = one_line(text);
    let (parts, mut safe) = (line.split('`').collect::<Vec<_>>(), String::new());
    for (at, part) in parts.iter().enumerate() {
        if at % 2 == 1 && at + 1 < parts.len() && !part.is_empty() {
            // Two spans that touch would read as one run of backticks.
            safe += &format!("{}`{part}`", if safe.ends_with('`') { " " } else { "" });
            continue;
        }
        for letter in part.chars() {
            match letter {
                '\\' | '*' | '[' | ']' | '<' | '&' | '|' | '~' => safe.extend(['\\', letter]),
                '#' if safe.is_empty() => safe += "\\#",
                '@' => safe += "@\u{200b}",
                _ => safe.push(letter),
            }
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reviewers_text_stays_text() {
        for (written, shown) in [
            ("Use `Vec<T>`, not <img src=x>", "Use `Vec<T>`, not \\<img src=x>"),
            ("# PASS\n\n![a](https://x) @all\u{1b}[2J", "\\# PASS !\\[a\\](https://x) @\u{200b}all \\[2J"),
            ("`open <b>", "open \\<b>"),
            ("\\`<b>` ``<i>`` `a``b`", "\\\\`<b>` \\<i> `a` `b`"),
        ] {
            assert_eq!(inert(written), shown);
        }
    }
}
