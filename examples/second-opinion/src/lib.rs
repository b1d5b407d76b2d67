//! A model call made by the host, argument completion, and a message of the plugin's own.
//!
//! `/second-opinion [MODEL]` shows the last exchange to a model that has not seen the rest. Its criticism joins the
//! conversation.

use pihost_sdk::commands::{self, Suggestion};
use pihost_sdk::conversation::{self, Role};
use pihost_sdk::steer::{Delivery, Message};
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::view::{border, line, markdown, row, spinner};
use pihost_sdk::{Context, Result, models};

pihost_sdk::plugin!(init);

const NAME: &str = "second-opinion";
const INSTRUCTIONS: &str =
    "You review another assistant's answer. Name its most serious flaw, or say that it has none.";

fn init() -> Result {
    commands::add(NAME, "Have a model criticise the last reply", async |model| review(model.trim()).await)?;
    commands::on_completion(&format!("/{NAME}"), async |typed| {
        let matching = models::available()?.into_iter().filter(|model| model.contains(&typed));
        Ok(matching.map(|model| Suggestion::new(model, "")).collect())
    })?;
    ui::on_render_message(NAME, |text, _| Ok(border("Second opinion", [markdown(text)])));
    Ok(())
}

async fn review(model: &str) -> Result {
    let exchange = last_exchange()?;
    ui::show(Slot::AboveEditor, NAME, row([spinner(), line(" Asking for a second opinion")]))?;
    let _progress = HideOnDrop;
    let opinion = match model {
        "" => models::complete(INSTRUCTIONS, &exchange).await?,
        model => models::complete_with(model, INSTRUCTIONS, &exchange).await?,
    };
    Message::new(NAME, format!("A reviewer says: {opinion}")).send(Delivery::Quiet)
}

/// Takes the spinner down however the task ends, cancellation included.
struct HideOnDrop;

impl Drop for HideOnDrop {
    fn drop(&mut self) {
        ui::hide(Slot::AboveEditor, NAME);
    }
}

fn last_exchange() -> Result<String> {
    let history = conversation::history(None)?;
    let mut newest_first = history.iter().rev().filter(|message| !message.text.is_empty());
    let mut previous = |role| newest_first.find(|message| message.role == role).context("There is no reply to review.");
    let (answer, question) = (previous(Role::Assistant)?, previous(Role::User)?);
    Ok(format!("Question:\n{}\n\nAnswer:\n{}", question.text, answer.text))
}
