//! The dev-browser skill, run by the model through the bash tool, in real Chromium.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use pihost_e2e::*;

/// The site's one page, whatever is asked for, since a browser asks for an icon whenever it likes.
const PAGE: &str = r#"<title>Join</title>
<form method="post" action="/join" onsubmit="localStorage.step = 'joined'; return confirm('Really join?')">
  <label>Name <input name="name"></label>
  <label>Plan <select name="plan"><option>Free</option><option value="pro">Professional</option></select></label>
  <label><input type="checkbox" name="news"> Newsletter</label>
  <button>Send</button>
</form>
<script>if (location.pathname == '/join') document.body.innerHTML = '<h1>Welcome</h1><li>one<li>two'</script>"#;

/// The script, beside the SKILL.md that pihost tells the model of.
static SCRIPT: LazyLock<PathBuf> = LazyLock::new(|| {
    let project = Project::new();
    project.server.script([say("done")]);
    project.run(&["-p", "go"]).ok();
    let request = project.server.last().text;
    assert_has!(request, "frontend-design/SKILL.md");
    let before = request.split_once("dev-browser/SKILL.md").unwrap().0;
    PathBuf::from(before.rsplit_once('>').unwrap().1).join("dev-browser/browser.mjs")
});

/// A shell function that runs the skill's script, or `None` if this machine has no browser.
fn browser_function() -> Option<String> {
    static READY: LazyLock<bool> = LazyLock::new(|| {
        // In the real environment, since npm needs the user's settings. Any command installs Playwright first.
        let state = tempfile::tempdir().unwrap();
        let mut close = Command::new("node");
        close.arg(&*SCRIPT).arg("close");
        close.env("XDG_CACHE_HOME", lasting("cache")).env("XDG_STATE_HOME", state.path());
        let Ok(output) = close.output() else { return false };
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() || stderr.contains("found no Chromium"), "{stderr}");
        output.status.success()
    });
    let function = format!("export DEV_BROWSER_TIMEOUT=100; browser() {{ node '{}' \"$@\"; }}; ", SCRIPT.display());
    or_skip(READY.then_some(function), "Node.js and Chromium")
}

/// One run of pihost, with its default guard, in which the model runs each script in a call of its own.
fn session<const N: usize>(project: &Project, browser: &str, scripts: [&str; N]) -> [String; N] {
    project.server.script(scripts.map(|script| call("bash", json!({"command": format!("{browser}{script}")}))));
    project.server.script([say("done")]);
    project.run(&["-p", "go"]).ok();
    project.server.results().try_into().unwrap()
}

#[test]
fn a_form_is_filled_and_the_sign_in_outlasts_pihost() {
    let Some(browser) = browser_function() else { return };
    let (project, site) = (Project::new(), Server::start());
    let page = Reply::raw(200, PAGE).header("content-type", "text/html; charset=utf-8");
    site.script(std::iter::repeat_n(page.header("set-cookie", "member=ada; HttpOnly"), 50));
    let visits = || site.requests().into_iter().filter(|request| request.path != "/favicon.ico");
    let open = format!("browser open {}", site.origin.trim_start_matches("http://"));
    let [outline, declined, sent, stale, shot] = session(
        &project,
        &browser,
        [
            &format!("{open} > outline.txt; cat outline.txt"),
            r#"browser fill "$(sed -n 's/.*textbox.*ref=\(.*\)\].*/\1/p' outline.txt)" '-Ada é' &&
               browser fill select Professional && browser fill text=Newsletter true && browser click text=Send"#,
            "browser click text=Send --accept && browser wait text=Welcome && browser extract li",
            "browser click e999",
            "browser resize 375 500 && browser screenshot shot.png",
        ],
    );
    assert_has!(outline, "textbox \"Name\" [ref=", "button \"Send\"");
    assert_has!(declined, "[confirm declined: Really join?]");
    assert_has!(sent, "[confirm accepted: Really join?]", "one\ntwo");
    assert_has!(stale, "e999 is not on the page now");
    assert_eq!(visits().map(|request| request.text).collect::<Vec<_>>(), ["", "name=-Ada+%C3%A9&plan=pro&news=on"]);
    assert_has!(shot, project.path("shot.png").display());
    // A PNG's header holds its width and height here.
    assert_eq!(fs::read(project.path("shot.png")).unwrap()[16..24], [375u32, 500].map(u32::to_be_bytes).concat());
    let profile = project.path("~/.local/state/dev-browser/default");
    assert_eq!(profile.metadata().unwrap().permissions().mode() & 0o777, 0o700);

    // pihost killed that browser, and left its socket. Two commands now race to start another.
    let [blank, stored, forgotten] = session(
        &project,
        &browser,
        [
            "browser extract & browser extract; wait",
            &format!("{open} && browser eval localStorage.step"),
            &format!("browser close --forget && {open} && browser eval localStorage.length"),
        ],
    );
    assert_eq!(blank.matches("no page is open").count(), 2, "{blank}");
    assert!(
        stored.trim_end().ends_with("\n\"joined\"") && forgotten.trim_end().ends_with("\n0"),
        "{stored}{forgotten}"
    );
    let cookies: Vec<_> = visits().map(|mut request| request.headers.remove("cookie")).collect();
    assert_eq!(cookies, [None, Some("member=ada".into()), Some("member=ada".into()), None]);
}

#[test]
fn mistakes_are_named() {
    let Some(browser) = browser_function() else { return };
    let results = session(
        &Project::new(),
        &browser,
        [
            "browser fill '#name'",
            "browser clik",
            "DEV_BROWSER_PROFILE=../up browser tab",
            "DEV_BROWSER_PATH=/no/browser browser tab",
        ],
    );
    let expected = ["usage: fill TARGET VALUE", "click TARGET [--accept]", "may hold only letters", "/no/browser"];
    results.iter().zip(expected).for_each(|(result, expected)| assert_has!(result, expected, "dev-browser: "));
}
