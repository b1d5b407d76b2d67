//! One verdict from every reviewer's outcome. No model has a say in it.

use delegation::Run;
use readouts::plural;
use serde::{Deserialize, Serialize};

use crate::answer::{Answer, Finding, Severity};

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Verdict {
    #[serde(rename = "PASS")]
    Pass,
    #[serde(rename = "PASS-WITH-NITS")]
    PassWithNits,
    #[serde(rename = "FAIL/BLOCKED")]
    Fail,
}

impl Verdict {
    pub fn word(self) -> &'static str {
        match self {
            Self::Pass => "PASS",
            Self::PassWithNits => "PASS-WITH-NITS",
            Self::Fail => "FAIL/BLOCKED",
        }
    }
}

/// What came of one reviewer.
#[derive(Debug, Default, Serialize)]
pub struct Outcome {
    pub reviewer: String,
    /// One for each attempt that could be read. A second never takes back what the first found.
    pub answers: Vec<Answer>,
    /// Why it counts as missing.
    pub problem: Option<String>,
    #[serde(skip)]
    pub attempts: Vec<Run>,
}

#[derive(Debug, Serialize)]
pub struct Judgement {
    pub verdict: Verdict,
    /// The worst first.
    pub findings: Vec<Finding>,
    /// Reviewers whose own verdict is not a pass.
    pub objectors: Vec<String>,
    /// What makes the review incomplete.
    pub gaps: Vec<String>,
}

impl Judgement {
    pub fn of(reviewers: &[&str], outcomes: &[Outcome], mut gaps: Vec<String>) -> Self {
        for reviewer in reviewers {
            let outcome = outcomes.iter().find(|outcome| outcome.reviewer == *reviewer);
            match outcome.map(|outcome| (outcome.problem.as_deref(), outcome.answers.is_empty())) {
                Some((None, false)) => {}
                Some((Some(problem), _)) => gaps.push(format!("The reviewer {reviewer} is missing: {problem}")),
                _ => gaps.push(format!("The reviewer {reviewer} is missing")),
            }
        }
        let objecting = outcomes.iter().filter(|outcome| !outcome.answers.iter().all(Answer::passes));
        let objectors: Vec<_> = objecting.map(|outcome| outcome.reviewer.clone()).collect();
        let findings = merge(outcomes.iter().flat_map(|outcome| &outcome.answers).flat_map(|answer| &answer.findings));
        let verdict = match findings.first().map(|finding| finding.severity) {
            _ if !gaps.is_empty() || !objectors.is_empty() => Verdict::Fail,
            Some(Severity::Blocker | Severity::Major) => Verdict::Fail,
            Some(Severity::Minor | Severity::Nit) => Verdict::PassWithNits,
            None => Verdict::Pass,
        };
        Self { verdict, findings, objectors, gaps }
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    /// Such as `3 findings: 1 blocker, 2 nit`.
    pub fn tally(&self) -> String {
        let counts = Severity::WORST_FIRST.into_iter().filter(|severity| self.count(*severity) > 0);
        let counts: Vec<_> = counts.map(|severity| format!("{} {}", self.count(severity), severity.word())).collect();
        if counts.is_empty() {
            "No findings".into()
        } else {
            format!("{}: {}", plural(self.findings.len(), "finding"), counts.join(", "))
        }
    }
}

/// Of those with the same file, line and title, the most severe stays.
fn merge<'a>(all: impl Iterator<Item = &'a Finding>) -> Vec<Finding> {
    let place = |finding: &Finding| (finding.file.clone(), finding.line, finding.title.to_lowercase());
    let mut findings: Vec<_> = all.cloned().collect();
    findings.sort_by_cached_key(|finding| (place(finding), std::cmp::Reverse(finding.severity)));
    findings.dedup_by(|later, kept| {
        let is_same = place(later) == place(kept);
        if is_same && !kept.reviewers.contains(&later.reviewers[0]) {
            kept.reviewers.append(&mut later.reviewers);
        }
        is_same
    });
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    findings
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn it_passes_only_if_everyone_answered_and_nobody_saw_anything_serious() {
        let mut random = fastrand::Rng::with_seed(6);
        let mut verdicts = Vec::new();
        for _ in 0..3000 {
            let (mut is_bad, mut has_findings, mut outcomes) = (false, false, Vec::new());
            for reviewer in ["a", "b"] {
                let severities = Vec::from_iter(
                    (0..random.usize(..3)).map(|_| ["nit", "minor", "major", "critical"][random.usize(..4)]),
                );
                let findings: Vec<_> =
                    severities.iter().map(|severity| json!({"severity": severity, "title": "Same"})).collect();
                let trouble = random.u8(..12);
                let text =
                    json!({"verdict": if trouble == 0 { "FAIL" } else { "PASS" }, "findings": findings}).to_string();
                let answers = Answer::read(reviewer, &text).into_iter().filter(|_| trouble != 1).collect();
                let problem = (trouble == 2).then(|| "it was late".into());
                outcomes.extend((trouble != 3).then(|| Outcome {
                    reviewer: reviewer.into(),
                    answers,
                    problem,
                    attempts: Vec::new(),
                }));
                is_bad |= trouble < 4 || severities.iter().any(|severity| ["major", "critical"].contains(severity));
                has_findings |= !severities.is_empty();
            }
            let judgement = Judgement::of(&["a", "b"], &outcomes, Vec::new());
            let mild = if has_findings { Verdict::PassWithNits } else { Verdict::Pass };
            assert_eq!(judgement.verdict, if is_bad { Verdict::Fail } else { mild });
            assert!(judgement.findings.len() <= 1);
            verdicts.push(judgement.verdict);
        }
        assert!([Verdict::Pass, Verdict::PassWithNits, Verdict::Fail].iter().all(|verdict| verdicts.contains(verdict)));
    }
}
