//! A guard that asks the user. The host has already parsed the script, so `cd app && sudo git push` is caught too.

use pihost_sdk::Result;
use pihost_sdk::guard::{self, Command, Verdict};

pihost_sdk::plugin!(init);

fn init() -> Result {
    guard::on_tool_call(async |call| {
        Ok(match call.effects.commands.iter().find(|command| is_push(command)) {
            Some(push) => Verdict::ask(format!("`{}` publishes commits", push.words.join(" "))),
            None => Verdict::Allow,
        })
    })?;
    Ok(())
}

fn is_push(command: &Command) -> bool {
    command.program() == "git" && command.arguments().iter().any(|word| word == "push")
}
