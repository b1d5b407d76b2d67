//! Snapshots of the main screens, at three sizes. `INSTA_UPDATE=always ./dev test screens` rewrites them.

use super::*;

const ANSWER: &str = "## Fixed\n\n`total` ignored the **quantity**.\n\n- It now multiplies.\n- The check passes.\n\n\
    | Cart | Before | After |\n|---|--:|--:|\n| 2 mugs, 1 kettle | $8.00 | $11.00 |\n\n\
    ```python\nreturn max(subtotal - discount, 0)\n```\n\nThat is all.";

/// Plays a conversation, and photographs each screen that it leads to.
fn photograph(columns: u16, rows: u16) {
    let project = Project::new();
    commands::three_models(&project);
    project.sh("git init -q -b main ~/shop");
    project.write("~/shop/cart.py", "def total(items):\n    return sum(i.price for i in items)\n");
    let edit = json!({"path": "cart.py", "edits": [{"oldText": "i.price", "newText": "i.price * i.qty"}]});
    project.server.script([
        call("read", json!({"path": "cart.py"})),
        call("edit", edit),
        call("bash", json!({"command": "seq -f 'test %g passed' 7"})),
        say(ANSWER),
    ]);
    let in_shop = |arguments: &[&str]| {
        let mut command = project.command(arguments);
        command.current_dir(project.path("~/shop"));
        command
    };
    Run::of(&mut in_shop(&["-p", "Fix the cart total"])).ok();
    let tui = Pty::start(in_shop(&["-c"]), columns, rows);
    let snapshot =
        |name: &str, screen: String| insta::assert_snapshot!(format!("{name}-{columns}x{rows}"), steady(&screen));

    snapshot("conversation", tui.wait_for_answer("That is all."));
    for (name, shown) in [("model", "charlie"), ("tree", "Session tree"), ("settings", "Theme")] {
        snapshot(name, tui.open(&format!("/{name}"), shown));
        tui.escape();
        tui.wait_until_gone(shown);
    }
    project.server.script([call("bash", json!({"command": "git branch -D old-checkout"}))]);
    tui.submit("Delete the old branch");
    snapshot("dialog", tui.wait_for("y allows"));
}

/// Without a dialog's clock.
fn steady(screen: &str) -> String {
    let hide_clock = |row: &str| match row.split_once(" (").filter(|_| row.starts_with('═')) {
        Some((title, _)) => format!("{title} (countdown)\n"),
        None => format!("{row}\n"),
    };
    screen.lines().map(hide_clock).collect()
}

#[test]
fn at_80_by_24() {
    photograph(80, 24);
}

#[test]
fn at_200_by_50() {
    photograph(200, 50);
}

#[test]
fn at_40_by_12() {
    photograph(40, 12);
}
