//! `ask-user`.

use super::*;

pub fn database() -> Value {
    let postgres = json!({"value": "pg", "label": "PostgreSQL", "description": "Already in use"});
    let options = json!([postgres, {"value": "lite", "label": "SQLite"}]);
    json!({"id": "db", "label": "Store", "prompt": "Which database?", "options": options})
}

/// One choice, several choices, and free text.
pub fn three_questions() -> Value {
    let options = ["Auth", "Billing", "Cache"].map(|label| json!({"value": label.to_lowercase(), "label": label}));
    let extras = json!({"id": "extras", "prompt": "Which extras?", "options": options, "multiple": true});
    json!([database(), extras, {"id": "name", "prompt": "What is it called?"}])
}

fn asking(hosted: &Hosted, questions: Value) -> Pty {
    hosted.server.script([call("ask_user", json!({"questions": questions})), say("thanks")]);
    let tui = terminal(hosted, &[]);
    tui.submit("go");
    tui
}

#[track_caller]
fn result(hosted: &Hosted, tui: &Pty) -> String {
    tui.wait_for("thanks");
    hosted.server.results().pop().unwrap()
}

fn details(hosted: &Hosted) -> Value {
    let is_result = |entry: &Value| entry["message"]["role"] == "toolResult";
    let text = hosted.read(&hosted.session_files()[0]);
    let result = text.lines().map(|line| line.parse::<Value>().unwrap()).find(is_result);
    result.unwrap()["message"]["details"].clone()
}

#[test]
fn several_questions_have_tabs_and_need_every_answer() {
    let hosted = using(&["ask-user"]);
    let tui = asking(&hosted, three_questions());
    assert_has!(tui.wait_for("1. PostgreSQL"), "□ Store", "□ Q2", "□ Q3", "Submit", "Already in use");
    tui.send("\t");
    tui.wait_for("[ ] Auth");
    tui.send(&format!(" {DOWN}  3 4\r"));
    tui.wait_for("Your answer");
    tui.submit("Search");
    let is_the_prompt = |row: &str| row.contains("What is it called?") && !row.contains("ask_user");
    tui.wait_for_screen("the third question", |screen| screen.lines().any(is_the_prompt));
    tui.submit("the \"shop\"");
    assert_has!(tui.wait_for("Store: not answered"), "Q2: Auth, Cache, Search", "Q3: the \"shop\"");
    tui.send("\r");
    tui.wait_for("2. SQLite");
    tui.send(&format!("{DOWN}\r\t\t"));
    tui.wait_for("Store: SQLite");
    tui.send("\r");

    let told = [
        r#"db: chose "lite" (SQLite)"#,
        r#"extras: chose "auth" (Auth), chose "cache" (Cache), typed "Search""#,
        r#"name: typed "the \"shop\"""#,
    ];
    assert_eq!(result(&hosted, &tui), told.join("\n"));
    let answers = &details(&hosted)["answers"];
    assert_eq!(answers[0], json!({"id": "db", "value": "lite", "label": "SQLite", "wasCustom": false, "index": 2}));
    assert_eq!(answers[3], json!({"id": "extras", "value": "Search", "label": "Search", "wasCustom": true}));
}

#[test]
fn one_question_returns_on_enter_and_escape_leaves_its_field() {
    let hosted = using(&["ask-user"]);
    let tui = asking(&hosted, json!([database()]));
    assert_lacks!(tui.wait_for("3. Something else"), "Submit");
    tui.submit(UP);
    tui.wait_for("Your answer");
    tui.escape();
    tui.wait_for("1. PostgreSQL");
    tui.submit("1");
    assert_eq!(result(&hosted, &tui), r#"db: chose "pg" (PostgreSQL)"#);
}

#[test]
fn escape_dismisses_the_questions() {
    let hosted = using(&["ask-user"]);
    let tui = asking(&hosted, three_questions());
    tui.wait_for("1. PostgreSQL");
    tui.escape();
    assert_has!(result(&hosted, &tui), "dismissed");
    assert_eq!(details(&hosted)["cancelled"], true);
}

#[test]
fn bad_questions_and_having_nobody_to_ask_are_errors() {
    let hosted = using(&["ask-user"]);
    let ask = |questions: Value| hosted.tool("ask_user", json!({"questions": questions}));
    assert_has!(ask(json!([database(), database()])), "Two questions have the id \"db\"");
    assert_has!(ask(json!([{"id": "a", "prompt": "?", "options": [], "allowOther": false}])), "cannot be answered");
    assert_has!(ask(json!([])), "questions");
    assert_has!(ask(json!([database()])), "nobody to ask");
}
