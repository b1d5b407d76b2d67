//! Other plugins' and MCP tools, of which only a name and arguments are known.

use guard_rules::foreign;
use pihost_sdk::json;

use crate::project::Project;

#[test]
fn arguments_that_look_like_paths_are_judged_by_what_the_tools_name_says() {
    let project = Project::new();
    let book = project.rules("", "readOnlyPaths: [Cargo.lock]\nnoDeletePaths: [README.md]").unwrap();
    for (tool, arguments, broken) in [
        ("fs_readFile", json!({"absolutePath": "~/.aws/credentials"}), Some("credentials")),
        ("upload", json!({"items": [{"uri": "file:///srv/app/.env"}]}), Some("env-files")),
        ("move_file", json!({"source": "README.md", "destination": "old.md"}), Some("README.md")),
        ("copy_file", json!({"source": "a.json", "destination": "Cargo.lock"}), Some("Cargo.lock")),
        ("editor", json!({"command": "str_replace", "target_file": ".pi/settings.json"}), Some("pihost-controls")),
        ("files", json!({"Operation": "DELETE", "path": "README.md"}), Some("README.md")),
        ("remove", json!({"directory": "src", "recursive": true}), Some("recursive-delete")),
        ("copy_file", json!({"source": "Cargo.lock", "destination": "README.md"}), None),
        ("write_note", json!({"notePath": "todo.md", "content": ".env"}), None),
        ("fetch", json!({"source": "https://example.com/.env"}), None),
        ("web_search", json!({"query": ".env"}), None),
    ] {
        let described = foreign::describe(tool, &arguments, project.effects(""), &book.places);
        let findings = book.judge(&described.effects, &described.script);
        assert_eq!(findings.first().map(|finding| finding.rule.name.as_str()), broken, "{tool} {arguments}");
    }
}
