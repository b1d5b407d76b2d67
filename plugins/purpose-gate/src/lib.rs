//! No prompt runs until the session has a purpose, which then stays on the screen and in the system prompt.

use pihost_sdk::guard::{self, Verdict};
use pihost_sdk::session::{self, Moment};
use pihost_sdk::steer::{self, Hook};
use pihost_sdk::task::{self, Task};
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::view::{span, text};
use pihost_sdk::{Result, Shared, bail, commands, runtime};

pihost_sdk::plugin!(init);

const MISSING: &str = "this session has no purpose yet. Give one with /purpose TEXT or --purpose TEXT";

#[derive(Clone, Copy, Default)]
struct Gate {
    purpose: Shared<Option<String>>,
    /// The dialog that opens with the session.
    opening: Shared<Option<Task>>,
}

fn init() -> Result {
    let gate = Gate::default();
    session::on(Moment::SessionStart, async move |cause| gate.start(&cause));

    commands::add("purpose", "Set what this session is for", async move |typed| match typed.trim() {
        "" if runtime::about().has_ui => gate.ask_afresh().await,
        "" => bail!("usage: /purpose TEXT"),
        purpose => gate.declare(purpose),
    })?;

    guard::on_prompt(async move |_| {
        // Asking now saves the prompt from being lost. A program that drives pihost gets a refusal instead.
        if gate.purpose.get().is_none() && runtime::has_terminal() {
            gate.ask_afresh().await?;
        }
        Ok(gate.purpose.get().map_or(Verdict::block(MISSING), |_| Verdict::Allow))
    })?;

    steer::intercept(Hook::SystemPrompt, async move |draft| {
        let advice = "Keep to it. If a request strays from it, say so before you go on.";
        let amend =
            |purpose| format!("{}\n\n<purpose>\nThis session is for: {purpose}\n{advice}\n</purpose>", draft.value);
        Ok(gate.purpose.get().map(amend))
    })?;
    Ok(())
}

impl Gate {
    fn start(self, cause: &str) -> Result {
        self.close_dialog();
        let saved = session::last_saved::<String>("purpose")?;
        self.purpose.set(saved.clone());
        // The flag outranks a saved purpose only in the session that pihost was started on.
        let flag = runtime::flag("purpose").filter(|flag| !flag.trim().is_empty());
        if let Some(flag) = flag.filter(|_| cause == "startup" || saved.is_none()) {
            return self.declare(flag.trim());
        }
        if saved.is_none() {
            self.opening.set(Some(task::spawn(self.ask())));
        }
        self.draw()
    }

    fn close_dialog(self) {
        self.opening.replace(None).into_iter().for_each(Task::abort);
    }

    async fn ask_afresh(self) -> Result {
        self.close_dialog();
        self.ask().await
    }

    /// An empty answer asks again. Escape does not, or there would be no way to quit.
    async fn ask(self) -> Result {
        let hint = self.purpose.get().unwrap_or("such as: Fix the checkout totals".into());
        while let Some(answer) = ui::input("What is this session for?", &hint).await {
            if !answer.trim().is_empty() {
                return self.declare(answer.trim());
            }
        }
        Ok(())
    }

    fn declare(self, purpose: &str) -> Result {
        self.close_dialog();
        if self.purpose.replace(Some(purpose.into())).as_deref() != Some(purpose) {
            session::save("purpose", purpose)?;
        }
        self.draw()
    }

    fn draw(self) -> Result {
        let purpose = self.purpose.get().map_or(span("none yet (/purpose)").color("warning"), span);
        let banner = text([span("PURPOSE: ").color("accent").bold(), purpose]).background("selectedBg");
        ui::show(Slot::AboveEditor, "purpose", banner)
    }
}
