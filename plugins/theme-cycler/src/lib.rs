//! Switches themes with `/theme`, Ctrl+X and Ctrl+Q. The choice is kept in the session, not in the settings.

use pihost_sdk::commands::{self, Suggestion};
use pihost_sdk::session::{self, Moment};
use pihost_sdk::task::{self, Task};
use pihost_sdk::time::{self, Duration};
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::view::span;
use pihost_sdk::{Context, Result, Shared, runtime};

pihost_sdk::plugin!(init);

const SWATCH: [&str; 5] = ["success", "accent", "warning", "dim", "muted"];
const SWATCH_TIME: Duration = Duration::from_secs(3);

/// The timer that takes the swatch away.
type Fading = Shared<Option<Task>>;

fn init() -> Result {
    let fading = Fading::default();
    commands::add_key("ctrl+x", "Next theme", async move || step(1, fading))?;
    commands::add_key("ctrl+q", "Previous theme", async move || step(-1, fading))?;
    commands::add("theme", "Switch theme", async move |name| match choose(name.trim()).await {
        Some(name) => switch(&name, fading),
        None => Ok(()),
    })?;
    commands::complete_from("/theme", || ui::themes().into_iter().map(|name| Suggestion::new(name, "")).collect())?;

    session::on(Moment::ThemeChanged, async |_| {
        // A theme that is chosen some other way must not be undone by the saved one.
        if session::last_saved::<String>("theme")?.is_some_and(|saved| saved != ui::theme()) {
            session::save("theme", &ui::theme())?;
        }
        show_status()
    });
    session::on(Moment::SessionStart, async |_| {
        let saved = session::last_saved::<String>("theme")?;
        let restored = saved.map_or(Ok(()), |name| ui::set_theme(&name));
        show_status().and(restored.context("cannot restore this session's theme"))
    });
    Ok(())
}

async fn choose(typed: &str) -> Option<String> {
    let (themes, active) = (ui::themes(), ui::theme());
    if !typed.is_empty() {
        return Some(themes.into_iter().find(|name| name.eq_ignore_ascii_case(typed)).unwrap_or(typed.into()));
    }
    if !runtime::about().has_ui {
        ui::info(format!("The themes are {}.", themes.join(", ")));
        return None;
    }
    let option = |name: String| (if name == active { format!("{name} (active)") } else { name.clone() }, name);
    ui::pick("Theme", themes.into_iter().map(option)).await
}

fn step(by: isize, fading: Fading) -> Result {
    let themes = ui::themes();
    let next = (position(&themes) as isize + by).rem_euclid(themes.len() as isize);
    switch(&themes[next as usize], fading)
}

fn position(themes: &[String]) -> usize {
    let active = ui::theme();
    themes.iter().position(|name| *name == active).unwrap_or(0)
}

fn switch(name: &str, fading: Fading) -> Result {
    ui::set_theme(name)?;
    session::save("theme", name)?;
    let themes = ui::themes();
    let caption = format!("{name} ({}/{})", position(&themes) + 1, themes.len());
    if !runtime::has_terminal() {
        ui::info(caption);
        return Ok(());
    }
    let blocks = SWATCH.map(|token| span(" ██").color(token));
    ui::show(Slot::BelowEditor, "swatch", [&[span(caption)], &blocks[..]].concat())?;
    let timer = task::spawn(async {
        time::sleep(SWATCH_TIME).await;
        ui::hide(Slot::BelowEditor, "swatch");
        Ok(())
    });
    fading.replace(Some(timer)).into_iter().for_each(Task::abort);
    Ok(())
}

fn show_status() -> Result {
    ui::show(Slot::Status, "theme", span(format!("🎨 {}", ui::theme())).color("muted"))
}
