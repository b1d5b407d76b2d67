//! The lead, as its user sees it.

use super::*;
use crate::guests::{answer, ready};

#[test]
fn the_dashboard_follows_the_members_and_the_inbox_shows_what_is_to_be_approved() {
    let shop = Shop::new();
    let cost = json!({"input": 1000, "output": 0, "cacheRead": 0, "cacheWrite": 0});
    shop.serve_model("openai-completions", json!({"cost": cost, "contextWindow": 100_000}));
    shop.write("~/.pi/permissions.yaml", "allow: [team_report, team_commit]\n");
    shop.plays("builder-1", "", [fix(), commit("Make sum add"), done("It adds \x1b]0;now\x07.")]);
    let tui = ready(shop.command(&["-e", "pi-team", "-e", "permissions"]));
    tui.send("/team fin");
    tui.wait_for("Push, and open a pull request");
    tui.send("\x15/team on bug");
    tui.wait_for("debugger, test, review");
    tui.send("\x15/team on make sum add with a builder and test team\r");
    let row = |screen: &str, start: &str| screen.lines().find(|row| row.contains(start)).unwrap().to_owned();
    tui.wait_for("○ test-1    waiting");
    let screen = tui.wait_for("! builder-1 approval");
    assert_has!(row(&screen, "! builder-1"), "Allow this edit of sum.sh?", "%", "$0.01");
    assert_has!(screen, "of $10.00 · team/make-sum-add-", "1 waiting for you: /team inbox");
    wait_until("the terminal is alerted", || tui.raw().contains("\x1b]9;pi-team: builder-1 needs your approval"));

    tui.send("/team inbox bui");
    tui.wait_for("inbox builder-1");
    tui.send("\t\r");
    tui.wait_for("Yes, and allow");
    assert_has!(tui.screen(), "The agent builder-1 asks: Allow this edit", "+$1 + $2");
    answer(&tui, "\r");
    assert_has!(row(&tui.wait_for("✓ builder-1 done"), "✓ builder-1"), "It adds", "$0.03");
    assert_lacks!(tui.raw(), "\x1b]0;now");
    tui.submit("/team kill");
    tui.wait_for("stopped its members");
    tui.wait_until_gone("of $10.00 · team/");
}
