//! `theme-cycler`.

use super::*;

const CTRL_X: &str = "\x18";
const CTRL_Q: &str = "\x11";

/// With two themes of the user's own, which sort first and last.
fn with_themes() -> Hosted {
    let hosted = using(&["theme-cycler"]);
    let dark: Value = std::fs::read_to_string(repository().join("themes/dark.json")).unwrap().parse().unwrap();
    for (name, accent) in [("a first", 201), ("zz last", 202)] {
        let mut theme = dark.clone();
        (theme["name"], theme["colors"]["accent"]) = (json!(name), json!(accent));
        hosted.write(format!("~/.pi/agent/themes/{name}.json"), theme.to_string());
    }
    hosted.settings(json!({"theme": "zz last"}));
    hosted
}

#[test]
fn keys_step_through_the_themes_and_wrap_round() {
    let hosted = with_themes();
    let tui = terminal(&hosted, &[]);
    tui.wait_for("🎨 zz last");
    tui.send(CTRL_X);
    tui.wait_for("🎨 a first");
    // The swatch goes by itself, so look for it in all that was ever drawn.
    wait_until("the swatch has the new accent", || tui.raw().contains("██") && tui.raw().contains("38;5;201"));
    tui.wait_until_gone("██");
    tui.send(CTRL_Q);
    tui.wait_for("🎨 zz last");
}

#[test]
fn the_picker_and_completion_take_names_with_spaces() {
    let hosted = with_themes();
    let tui = terminal(&hosted, &[]);
    tui.submit("/theme");
    tui.wait_for("a first");
    tui.send(UP);
    tui.wait_for("zz last (active)");
    tui.submit(DOWN);
    tui.wait_for("🎨 a first");
    tui.send("/theme ZZ");
    tui.wait_for("zz last");
}

#[test]
fn the_choice_is_kept_in_the_session_and_not_in_the_settings() {
    let hosted = with_themes();
    assert_has!(one_turn(&hosted, &["/theme A First"]).1.stderr, "a first (1/");
    assert_eq!(hosted.read("~/.pi/agent/settings.json"), r#"{"theme":"zz last"}"#);
    terminal(&hosted, &["--continue"]).wait_for("🎨 a first");
    terminal(&hosted, &[]).wait_for("🎨 zz last");
    assert_has!(hosted.prompts(&["/theme plaid"]).failure(), "no theme \"plaid\"", "a first");
}
