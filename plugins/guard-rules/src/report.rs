//! What the model, the user and the session are told about a verdict.

use pihost_sdk::guard::Then;

use crate::rule::{Severity, Source};
use crate::rulebook::Finding;

const MAX_LISTED: usize = 6;

/// Each broken rule, with its file.
pub fn rules(findings: &[Finding]) -> String {
    let line =
        |Finding { rule, .. }: &Finding| format!("Rule `{}` in {}: {}", rule.name, rule.source.file(), rule.reason);
    findings.iter().take(MAX_LISTED).map(line).collect::<Vec<_>>().join("\n")
}

pub fn refusal(tool: &str, findings: &[Finding], then: Then) -> String {
    let Finding { rule, attempt } = &findings[0];
    let outcome = if rule.severity == Severity::Ask { "blocked for want of the user's approval" } else { "blocked" };
    let advice = match then {
        Then::EndRun => "Tell the user about this block, and do not look for a way round it.",
        Then::GoOn => {
            "Do not repeat the call or reach the same end another way. If it was only a check, skip it: assume that the \
             value is there, or ask. If it would destroy something, put it to the user. Carry on with the rest."
        }
    };
    format!(
        "damage-control: this {tool} call was {outcome}, and nothing ran. It tried to {attempt}.\n{}\n{advice} \
         The user can list a rule under `relax` in {}.",
        rules(findings),
        Source::User.file()
    )
}

/// What `pihost damage-control check` prints. Its first line is the verdict alone.
pub fn check(findings: &[Finding]) -> String {
    let Some(Finding { rule, attempt }) = findings.first() else { return "allow\n".into() };
    let verdict = if rule.severity == Severity::Ask { "ask" } else { "block" };
    format!("{verdict}\nIt would {attempt}.\n{}\n", rules(findings))
}
