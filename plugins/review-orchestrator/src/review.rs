//! One review, from its options to its summary.

use std::rc::Rc;

use pihost_sdk::{Result, bail, json};

use crate::judgement::{Judgement, Verdict};
use crate::options::{Extent, Options};
use crate::packet::{self, Packet};
use crate::plan::Plan;
use crate::scope::Scope;
use crate::{briefing, panel, report};

pub struct Summary {
    pub text: String,
    /// Why a script should count it as failed.
    pub failure: Option<String>,
    /// Whether reviewers ran, which makes the text Markdown.
    pub is_review: bool,
}

impl Summary {
    fn unreviewed(text: String) -> Self {
        Self { text, failure: None, is_review: false }
    }
}

pub async fn review(options: &Options) -> Result<Summary> {
    let plan = Rc::new(Plan::make(Scope::resolve(options).await?).await?);
    if plan.changes.is_empty() {
        let is_committed = options.pull.is_none() && plan.scope.head.is_some();
        let hint = if is_committed { ". For uncommitted work, use --head working-tree" } else { "" };
        bail!("there is nothing to review in {}{hint}", plan.scope.label);
    }
    if options.extent == Extent::Plan {
        return Ok(Summary::unreviewed(format!("A dry run, which wrote nothing.\n{}", plan.describe())));
    }
    let earlier = packet::earlier_findings(&plan.scope.topic)?;
    let context = briefing::shared_context(&plan, &earlier);
    let briefs = briefing::briefs(&plan, &context)?;
    let mut packet = Packet::create(&plan, &context, &earlier)?;
    if options.extent == Extent::Packet {
        packet.leave_unreviewed()?;
        return Ok(Summary::unreviewed(format!("The packet is in {}.\n{}", packet.folder, plan.describe())));
    }

    let outcomes = panel::convene(&plan, briefs, &packet, options).await?;
    let judgement = Judgement::of(plan.tier.reviewers(), &outcomes, plan.gaps().collect());
    let body = report::report(&plan, &outcomes, &judgement);
    let whole = body.clone() + &report::telemetry(packet.id(), packet.seconds(), &outcomes);
    let path = packet.finish(&outcomes, &judgement, &whole)?;
    let mut summary = Summary {
        text: format!("{}\n- Report: `{path}`", report::summary(&plan, &judgement)),
        failure: (judgement.verdict == Verdict::Fail).then(|| format!("the verdict is {}", judgement.verdict.word())),
        is_review: true,
    };
    if let Some(pull) = plan.scope.pull.as_ref().filter(|_| options.post) {
        let said = match pull.post(&judgement, &body).await {
            Ok(posted) => format!("Posted {posted}"),
            Err(why) => summary.failure.insert(format!("Nothing was posted, since {why}")).clone(),
        };
        packet.note("post", json!({"result": said}));
        summary.text += &format!("\n- {said}");
    }
    Ok(summary)
}
