//! A session as one HTML page.

use std::collections::BTreeSet;

use super::round_trip::every_entry;
use super::*;

/// Parses the page as a browser would. Prints its text, and each element with its attributes.
const READER: &str = r#"
import html.parser, json, sys
class Page(html.parser.HTMLParser):
    text, elements = "", []
    def handle_starttag(self, tag, attributes): self.elements.append([tag, dict(attributes)])
    def handle_data(self, data): self.text += data
page = Page(); page.feed(open(sys.argv[1], encoding="utf-8").read())
print(json.dumps({"text": page.text, "elements": page.elements}))
"#;

fn read_page(project: &Project, name: &str) -> (String, Vec<Value>) {
    let page = Run::of(project.program("python3").args(["-c", READER, name])).ok().events().remove(0);
    (page["text"].as_str().unwrap().into(), list(&page["elements"]).into())
}

#[test]
fn hostile_text_stays_text_wherever_it_is() {
    let project = Project::new();
    let markup =
        |place: &str| format!("\"'></title></pre></style><script>{place}()</script><iframe onload=x> &amp; <!--");
    let links = "[a](javascript:x) [b](JaVa&#83;cript:x) <data:text/html,x> ![c](http://tracker.invalid/c.png)";
    let call = json!({
        "type": "toolCall", "id": markup("id"), "name": markup("tool"), "arguments": {"path": "</pre><iframe>"},
    });
    let blocks = json!([
        {"type": "thinking", "thinking": markup("thinking")},
        {"type": "text", "text": format!("{}\n\n{links}\n\n```\"><iframe>\ncode\n```\n\n\
                                         <script>block()</script>", markup("answer"))},
        call,
    ]);
    let image = json!({"type": "image", "mimeType": "image/png\" onerror=\"x", "data": "AA\" onload=\"x"});
    let result = json!({
        "role": "toolResult", "toolCallId": markup("id"), "toolName": markup("tool"), "isError": true,
        "content": [{"type": "text", "text": markup("result")}, image],
    });
    let bash = json!({
        "role": "bashExecution", "command": markup("command"), "output": markup("output"), "cancelled": false,
        "truncated": false,
    });
    let mut failed = assistant_entry(json!([]), "error");
    (failed["message"]["errorMessage"], failed["message"]["model"]) = (json!(markup("error")), json!(markup("model")));
    let entries = [
        json!({"type": "session_info", "name": markup("name")}),
        user_entry(&markup("prompt")),
        assistant_entry(blocks, "toolUse"),
        message_entry(result),
        message_entry(bash),
        failed,
        json!({"type": "label", "targetId": "e1", "label": markup("label")}),
        json!({"type": "custom_message", "customType": markup("kind"), "content": markup("custom"), "display": true}),
        json!({"type": "branch_summary", "fromId": "e1", "summary": markup("branch")}),
        json!({"type": "compaction", "summary": markup("summary"), "firstKeptEntryId": "e1", "tokensBefore": 1}),
    ];
    write_session(&project, "hostile.jsonl", entries);
    project.run(&["--export", "hostile.jsonl", "page.html"]).ok();

    let (text, elements) = read_page(&project, "page.html");
    ["name", "prompt", "result", "command", "output", "error"]
        .iter()
        .for_each(|place| assert_has!(text, markup(place)));
    ["thinking", "answer", "block", "custom", "branch", "summary"]
        .iter()
        .for_each(|place| assert_has!(text, format!("<script>{place}()")));
    let tags: BTreeSet<_> = elements.iter().map(|element| element[0].as_str().unwrap()).collect();
    assert!(tags.is_disjoint(&["script", "iframe", "link"].into()), "{tags:?}");
    for (name, value) in elements.iter().flat_map(|element| element[1].as_object().unwrap()) {
        let value = value.as_str().unwrap_or_default().to_lowercase();
        let is_harmless = match name.as_str() {
            "src" => value.starts_with("data:image/"),
            "href" => value.starts_with(['#']) || value.starts_with("http"),
            _ => !name.starts_with("on"),
        };
        assert!(is_harmless, "{name}={value}");
    }
}

#[test]
fn the_page_has_every_branch_and_the_session_is_left_alone() {
    let project = Project::new();
    let before = project.read(write_session(&project, "all.jsonl", every_entry()));
    assert_eq!(project.run(&["--export", "all.jsonl"]).ok().stdout, "Exported to: pi-session-all.html\n");
    let text = read_page(&project, "pi-session-all.html").0;
    assert_has!(
        text,
        "Everything",
        "summarised",
        "original",
        "OLD",
        "left behind",
        "DETOUR",
        "custom role",
        "last answer"
    );

    let mut rpc = Agent::Pihost.rpc(&project, &["--session", "all.jsonl"]);
    assert_has!(rpc.call("export_html", json!({"outputPath": "open.html"}))["path"], "open.html");
    assert_has!(read_page(&project, "open.html").0, "last answer");
    // It is open in that process now.
    project.run(&["--export", "all.jsonl", "again.html"]).ok();

    project.run(&["--export", "all.jsonl", "all.jsonl"]).failure();
    assert_has!(project.run(&["--export", "absent.jsonl"]).failure(), "absent.jsonl");
    assert_eq!((project.read("all.jsonl"), project.path("absent.jsonl").exists()), (before, false));
}

#[test]
fn the_real_samples_export_without_being_upgraded() {
    for name in ["large-session.jsonl", "before-compaction.jsonl"] {
        let Some(sample) = sample(&format!("pi-sessions/{name}")) else { return };
        let project = Project::new();
        let before = project.read(sample);
        project.write("old.jsonl", &before);
        project.run(&["--export", "old.jsonl", "page.html"]).ok();
        let text = read_page(&project, "page.html").0;
        for entry in json_lines(&before).iter().filter(|entry| entry["message"]["role"] == "user") {
            assert!(text.contains(text_of(&entry["message"]["content"]).trim()), "{entry}");
        }
        assert!(project.read("old.jsonl") == before);
    }
}
