//! `/settings`.

use anyhow::ensure;
use pihost_config::Settings;
use serde_json::{Value, json};

use super::{Flow, Item, List, Picked, Picker};

/// Its key, its name, and its values in the order that Enter takes them.
const CHOICES: [(&str, &str, &str); 15] = [
    ("theme", "Theme", ""),
    ("tuiMode", "Screen mode", "fullscreen regular"),
    ("defaultThinkingLevel", "Default thinking level", "off minimal low medium high xhigh max"),
    ("hideThinkingBlock", "Hide thinking", "false true"),
    ("compaction.enabled", "Compact automatically", "true false"),
    ("retry.enabled", "Retry failed requests", "true false"),
    ("steeringMode", "Steering messages", "one-at-a-time all"),
    ("followUpMode", "Follow-up messages", "one-at-a-time all"),
    ("doubleEscapeAction", "Escape twice opens", "tree fork none"),
    ("terminal.showImages", "Show images", "true false"),
    ("images.blockImages", "Keep images from the model", "false true"),
    ("fullscreenCopyOnSelect", "Copy on select", "true false"),
    ("fullscreenScrollbar", "Scrollbar", "auto always hidden"),
    ("fullscreenExitOutput", "Left on exit", "transcript resume-hint"),
    ("enableSkillCommands", "Skills in the / menu", "true false"),
];

/// In the order of [`CHOICES`].
fn values(settings: &Settings) -> [String; 15] {
    let values = [
        json!(settings.theme.as_deref().unwrap_or("system")),
        json!(settings.tui_mode),
        json!(settings.default_thinking_level),
        json!(settings.hide_thinking_block),
        json!(settings.compaction.enabled),
        json!(settings.retry.enabled),
        json!(settings.steering_mode()),
        json!(settings.follow_up_mode),
        json!(settings.double_escape_action),
        json!(settings.terminal.show_images != Some(false)),
        json!(settings.images.block_images),
        json!(settings.fullscreen_copy_on_select != Some(false)),
        json!(settings.fullscreen_scrollbar),
        json!(settings.fullscreen_exit_output),
        json!(settings.enable_skill_commands != Some(false)),
    ];
    values.map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into))
}

pub fn settings() -> Picker {
    Picker::new(List { verb: Some("changes"), ..List::titled("Settings") }, |app, list, picked| {
        let chosen = CHOICES.iter().position(|(key, ..)| Some(*key) == list.chosen().as_deref());
        if let (Picked::Confirm, Some(at)) = (picked, chosen) {
            let ((key, _, options), current) = (CHOICES[at], values(&app.agent.settings())[at].clone());
            if key == "theme" {
                return Ok(Flow::Open(theme()));
            }
            let next = options.split(' ').skip_while(|option| *option != current).nth(1);
            let next = next.or(options.split(' ').next()).unwrap_or_default();
            app.agent.save_setting(key, next.parse::<bool>().map_or_else(|_| next.into(), Value::from))?;
            ensure!(values(&app.agent.settings())[at] == next, "Saved, but this project's own settings say otherwise.");
            app.start.mode = app.start.mode.filter(|_| key != "tuiMode");
        }
        let item = |((key, name, _), value): (&(&str, &str, &str), String)| Item {
            keywords: (*key).into(),
            ..Item::new(
                *key,
                *name,
                match value.as_str() {
                    "true" => "on",
                    "false" => "off",
                    other => other,
                },
            )
        };
        list.set(CHOICES.iter().zip(values(&app.agent.settings())).map(item).collect());
        Ok(Flow::Stay)
    })
}

/// Shows each theme as the choice passes over it.
fn theme() -> Picker {
    let mut before = None;
    Picker::new(List::titled("Theme"), move |app, list, picked| {
        let before = before.get_or_insert_with(|| app.agent.screen.read().theme.clone());
        match (picked, list.chosen()) {
            (Picked::Refresh, _) => {
                let (names, current) = (
                    app.agent.screen.read().theme_names(),
                    app.agent.settings().theme.clone().unwrap_or("system".into()),
                );
                let system = Item::new("system", "system", "dark or light, as the terminal is");
                let items = [system].into_iter().chain(names.iter().map(|name| Item::new(name, name, "")));
                list.set(
                    items
                        .map(|item| {
                            let is_current = item.id == current;
                            item.marked(is_current)
                        })
                        .collect(),
                );
                list.choose(&current);
            }
            (Picked::Move, Some(name)) => app.use_theme(&name)?,
            (Picked::Cancel, _) => app.agent.screen.change().theme = before.clone(),
            (Picked::Confirm, Some(name)) => {
                app.use_theme(&name)?;
                (app.start.theme, app.start.usual_theme) = (None, None);
                app.agent.save_setting("theme", name.into())?;
                app.agent.emit(pihost_agent::Event::ThemeChanged);
                return Ok(Flow::Close);
            }
            _ => {}
        }
        Ok(Flow::Stay)
    })
}
