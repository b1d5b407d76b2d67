//! Steps for `ui`.

use pihost_sdk::ui::{self, Dialog, Overlay, Rendering, Slot};
use pihost_sdk::view::{self, View};
use pihost_sdk::{Result, Value, json, time};

use crate::{Step, nothing};

const SLOTS: &[Slot] = &[Slot::Header, Slot::Footer, Slot::Status, Slot::AboveEditor, Slot::BelowEditor, Slot::Working];

pub async fn run(step: Step<'_>) -> Result<Value> {
    let (first, second) = (step.text(1), step.text(2));
    match step.name() {
        "ui.notify" => ui::info(first),
        "ui.alert" => ui::alert(first),
        "ui.set-title" => ui::set_title(first),
        "ui.show" => ui::show(step.case(1, SLOTS)?, "probe", second)?,
        "ui.show-everything" => ui::show(Slot::AboveEditor, "probe", every_element())?,
        "ui.hide" => ui::hide(step.case(1, SLOTS)?, "probe"),
        "ui.set-theme" => ui::set_theme(first)?,
        "ui.add-theme" => ui::add_theme(first)?,
        _ => return query(step).await,
    }
    Ok(Value::Null)
}

async fn query(step: Step<'_>) -> Result<Value> {
    let (first, second) = (step.text(1), step.text(2));
    Ok(match step.name() {
        "ui.confirm" => json!(Dialog::confirm(first, second).ask().await),
        "ui.confirm-briefly" => {
            json!(Dialog::confirm(first, second).timeout(time::Duration::from_millis(100)).ask().await)
        }
        "ui.select" => json!(ui::select(first, step.get::<Vec<String>>(2)?).await),
        "ui.input" => json!(ui::input(first, second).await),
        "ui.editor" => json!(ui::editor(first, second).await),
        "ui.overlay" => overlay().await?,
        "ui.on-render-tool" => nothing(ui::on_render_tool(first, |_, output| {
            let state = if output.is_some() { "ended" } else { "running" };
            Ok(Rendering { collapsed: format!("drawn {state}").into(), expanded: Some("drawn in full".into()) })
        })?),
        "ui.on-render-message" => nothing(ui::on_render_message("note", |text, details| {
            Ok(view::line(format!("drawn {text} {}", details.map(|details| details.to_string()).unwrap_or_default())))
        })),
        "ui.size" => json!(ui::size()),
        "ui.themes" => json!(ui::themes()),
        "ui.theme" => json!(ui::theme()),
        _ => return step.unknown(),
    })
}

/// Shows the last key over a field. Enter gives the field's text.
async fn overlay() -> Result<Value> {
    let draw = |key: &str| view::column([view::line(format!("last key: {key}")), view::field("text", "", "type here")]);
    let overlay = Overlay::open(draw("none"))?;
    while let Some(press) = overlay.key().await {
        if press.key == "enter" {
            return Ok(json!(press.field));
        }
        overlay.update(draw(&press.key))?;
    }
    Ok(json!("closed"))
}

fn every_element() -> View {
    let styled = view::span("styled").color("accent").background("selectedBg").bold().italic().inverse();
    let contents = [
        view::row([view::line("left").grow(), view::line("right")]),
        view::grid(2, [view::line("cell one"), view::line("cell two")]),
        view::text([styled, view::span(" text")]),
        view::markdown("**marked** down"),
        view::rule(),
        view::row([view::meter(0.5, 10), view::spinner(), view::elapsed(time::now())]),
        view::items(["item one", "item two"], Some(1)),
        view::tabs(["tab one", "tab two"], Some(0)),
    ];
    view::border("Everything", contents)
}
