//! `/lsp`.

use pihost_sdk::commands::{self, Suggestion};
use pihost_sdk::servers::Standing;
use pihost_sdk::{Context, Result, bail, runtime, ui};

use crate::language::{Health, Language};
use crate::project::Project;

pub fn offer(project: Project) -> Result {
    commands::add("lsp", "Language servers: their state, and restarting one", async move |typed| {
        let chosen = match typed.split_whitespace().collect::<Vec<_>>()[..] {
            [] => return report(project),
            ["restart"] => project.languages,
            ["restart", name] => {
                let named = project.languages.iter().find(|language| language.name() == name);
                std::slice::from_ref(
                    named.context(format_args!("there is no language server \"{name}\". /lsp lists them"))?,
                )
            }
            _ => bail!("Use /lsp, or /lsp restart [NAME]."),
        };
        for language in chosen {
            language.server.stop().await?;
            language.health.set(Health::default());
        }
        ui::info("Stopped. A language server starts again when it is next needed.");
        Ok(())
    })?;
    commands::complete_from("/lsp", move || {
        project.languages.iter().map(|language| Suggestion::new(format!("restart {}", language.name()), "")).collect()
    })?;
    Ok(())
}

fn report(project: Project) -> Result {
    let mut lines = project.languages.iter().map(status).collect::<Result<Vec<_>>>()?;
    if !runtime::about().project_trusted {
        lines.push("None starts here, since this project is not trusted. Run /trust, and start pihost again.".into());
    }
    ui::info(lines.join("\n"));
    Ok(())
}

fn status(language: &Language) -> Result<String> {
    let now = language.server.now()?;
    let state = match now.standing {
        _ if language.is_given_up() => {
            format!("given up: {}", language.health.with(|health| health.problem.clone()).unwrap_or_default())
        }
        Standing::Disabled => "disabled".into(),
        Standing::Idle => "starts when it is needed".into(),
        Standing::Connecting => "starting".into(),
        Standing::Connected => "running".into(),
        Standing::Failed | Standing::NeedsSignIn => now.problem.unwrap_or_default(),
    };
    Ok(format!("{} (.{}): {}", now.name, language.extensions.join(" ."), state.replace('\n', "\n  ")))
}
