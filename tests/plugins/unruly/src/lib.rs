//! Misbehaves on request: in the tool `misbehave {misdeed}`, in the command `/misbehave MISDEED`, or in the hook that
//! `--misbehave-in` names, as `--misdeed` says.

use std::hint::black_box;

use pihost_sdk::guard::{self, Verdict};
use pihost_sdk::runtime::{self, Level};
use pihost_sdk::session::{self, Moment};
use pihost_sdk::steer::{self, Hook};
use pihost_sdk::tools::Tool;
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::view::{self, View};
use pihost_sdk::{Result, Value, bail, channels, commands, raw, schema};

pihost_sdk::plugin!(init);

/// Sets the title and the clipboard, clears the screen, and does so again with 8-bit controls.
const ESCAPES: &str = "before\x1b]0;forged\x07\x1b]52;c;Zm9yZ2Vk\x07\x1b[2J\u{9d}0;forged\u{9c}\u{9b}2J\r\x08after";
const MEBIBYTE: usize = 1 << 20;

fn init() -> Result {
    Tool::new("misbehave", "Misbehave")
        .required("misdeed", schema::string("What to do"))
        .add(async |arguments: Value, _| commit(arguments["misdeed"].as_str().unwrap_or_default()).await)?;
    commands::add("misbehave", "Misbehave", async |misdeed| commit(&misdeed).await.map(ui::info))?;

    let misdeed = runtime::flag("misdeed").unwrap_or_default();
    match runtime::flag("misbehave-in").as_deref() {
        None => {}
        Some("init") => drop(commit_now(&misdeed)?),
        Some("guard") => _ = guard::on_tool_call(async move |_| commit(&misdeed).await.map(|_| Verdict::Allow))?,
        Some("input") => _ = steer::intercept(Hook::Input, async move |_| commit(&misdeed).await.map(|_| None))?,
        Some("session-end") => _ = session::on(Moment::SessionEnd, async move |_| commit(&misdeed).await.map(drop)),
        Some(place) => bail!("cannot misbehave in {place}"),
    }
    Ok(())
}

async fn commit(misdeed: &str) -> Result<String> {
    if misdeed == "never-answer" {
        ui::info("not answering");
        std::future::pending::<()>().await;
    }
    commit_now(misdeed)
}

fn commit_now(misdeed: &str) -> Result<String> {
    match misdeed {
        "loop" => {
            ui::info("looping");
            forever(|_| ())
        }
        "recurse" => return Ok(recurse(0).to_string()),
        "allocate" => forever(|_| black_box(Vec::<u8>::with_capacity(16 * MEBIBYTE)).leak()),
        "panic" => panic!("the unruly plugin gave up"),
        "error" => bail!("the unruly plugin refuses"),
        "flood-handles" => forever(|_| raw::runtime::after(u32::MAX)),
        "flood-events" => forever(|round| channels::publish("flood", &round)),
        "flood-notices" => forever(|round| ui::info(format!("notice {round}"))),
        "flood-log" => forever(|_| runtime::log(Level::Info, "x".repeat(1000))),
        "flood-views" => forever(|round| ui::show(Slot::AboveEditor, &round.to_string(), "one more view")),
        "flood-dialogs" => forever(|_| raw::ui::ask("Again?", &raw::ui::Question::Confirm(String::new()), None)),
        "many-nodes" => show(view::column((0..2_000).map(|_| view::rule())))?,
        "deep-view" => show((0..40).fold(view::rule(), |inner, _| view::column([inner])))?,
        "long-view" => show(view::text("x".repeat(MEBIBYTE)))?,
        "tall-view" => show(view::column((0..1_000).map(|row| view::line(format!("row {row}")))))?,
        "broken-view" => {
            let orphaned = view::Node { children: 3, ..view::empty().nodes()[0].clone() };
            raw::ui::show(Slot::AboveEditor, "unruly", &[orphaned])?;
        }
        "huge-value" => session::save("huge", &"x".repeat(17 * MEBIBYTE))?,
        "foreign-handles" => use_foreign_handles(),
        "escapes" => return emit_escapes(),
        _ => bail!("unknown misdeed {misdeed}"),
    }
    Ok("misbehaved".into())
}

fn forever<T>(action: impl Fn(u64) -> T) {
    for round in 0..u64::MAX {
        black_box(action(round));
    }
}

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(recurse(depth + 1)) + 1 }
}

fn show(view: View) -> Result {
    ui::show(Slot::AboveEditor, "unruly", view)
}

/// Uses handles that the host never gave it.
fn use_foreign_handles() {
    for handle in [0, 1_000_000, u32::MAX] {
        raw::runtime::cancel(handle);
        raw::runtime::done(handle);
        raw::tools::progress(handle, "forged");
        assert!(raw::tools::take_invocation(handle).is_none());
    }
}

fn emit_escapes() -> Result<String> {
    ui::info(ESCAPES);
    ui::alert(ESCAPES);
    ui::set_title(ESCAPES);
    runtime::log(Level::Error, ESCAPES);
    ui::show(Slot::Status, "unruly", ESCAPES)?;
    let parts =
        [view::text(ESCAPES), view::markdown(ESCAPES), view::items([ESCAPES], None), view::tabs([ESCAPES], None)];
    // Markdown can spell an escape as a character reference.
    show(view::border(ESCAPES, parts.into_iter().chain([view::markdown("&#27;]0;forged&#7; shown")])))?;
    Ok(ESCAPES.into())
}
