//! Real language servers, on files with text that UTF-8 and UTF-16 count differently.

use super::*;

/// A project in which `program` is a package's script.
fn with_server(installed: &Installed, program: &str, script: &str) -> Project {
    let (project, script) = (Project::new(), installed.modules.join(script));
    executable(&project, program, &format!("exec '{}' '{}' \"$@\"", installed.node.display(), script.display()));
    project.settings(json!({"pihost": {"lsp": {"typescript": {"timeout": AMPLE}, "python": {"timeout": AMPLE}}}}));
    project
}

fn edit(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("edit", json!({"path": path, "edits": [{"oldText": old, "newText": new}]}))
}

fn at(path: &str, line: u32, symbol: &str) -> Value {
    json!({"path": path, "line": line, "symbol": symbol})
}

/// The results, with an edit's own first lines left out.
fn notes(project: &Project, calls: &[(&str, Value)]) -> Vec<String> {
    let (results, _) = play(project, &mut project.command(&["--approve", "--plugin", "lsp", "-p", "go"]), calls);
    let note = |result: &String| match result.starts_with("Successfully") {
        true => result.split_once("\n\n").map_or("", |(_, note)| note).to_owned(),
        false => result.clone(),
    };
    results.iter().map(note).collect()
}

fn checks_typescript(project: &Project) {
    let main = "src/mäin [1].ts";
    project.write("tsconfig.json", r#"{"compilerOptions": {"strict": true, "lib": ["es5"], "types": []}}"#);
    project.write(
        "src/größe.ts",
        "\u{feff}/* 😀日本 */ export function größe(text: string): number {\r\n  return text.length;\r\n}\r\n",
    );
    project.write(
        main,
        "import { größe } from './größe';\nconst old: number = 'x';\nconst n = '😀😀é'.length + größe('日本語');\n",
    );
    let notes = notes(
        project,
        &[
            edit(main, "größe('日本語')", "größe(42)"),
            edit(main, "const old", "// moved\nconst old"),
            ("lsp_definition", at(main, 4, "größe")),
            ("lsp_references", at("src/größe.ts", 1, "größe")),
            ("lsp_hover", at(main, 4, "größe")),
            ("lsp_symbols", json!({"path": "src/größe.ts"})),
            ("lsp_symbols", json!({"path": main, "query": "größe"})),
            edit("src/größe.ts", "function größe", "function size"),
            ("lsp_definition", at(main, 3, "größe")),
        ],
    );
    assert_eq!(
        notes[..3],
        [
            "The typescript language server finds 1 new error:\n\
         src/mäin [1].ts:3:32: Argument of type 'number' is not assignable to parameter of type 'string'. [2345]",
            "",
            "src/größe.ts:1:27: /* 😀日本 */ export function größe(text: string): number {",
        ]
    );
    assert_has!(notes[3], "src/mäin [1].ts:1:10: import", "src/mäin [1].ts:4:26: const n");
    assert_has!(notes[4], "größe(text: string): number");
    assert_eq!(notes[5], "1: function größe");
    assert_has!(notes[6], "src/größe.ts:1: function größe");
    assert_has!(notes[7], "1 new error:\nsrc/mäin [1].ts:1:10: ", "has no exported member 'größe'");
    assert_eq!(notes[8], "Line 3 of src/mäin [1].ts does not have \"größe\", but line 4 does.");
}

#[test]
fn typescript_language_server_reports_a_new_error_and_finds_a_definition() {
    let Some(installed) = Installed::find() else { return };
    checks_typescript(&with_server(
        &installed,
        "node_modules/.bin/typescript-language-server",
        "typescript-language-server/lib/cli.mjs",
    ));
}

#[test]
fn typescript_7_is_its_own_server() {
    let Some(installed) = Installed::find() else { return };
    checks_typescript(&with_server(&installed, "node_modules/typescript/bin/tsc", "typescript-native/bin/tsc"));
}

#[test]
fn pyright_reports_a_new_error_and_finds_a_definition() {
    let Some(installed) = Installed::find() else { return };
    let project = with_server(&installed, ".venv/bin/pyright-langserver", "pyright/langserver.index.js");
    project.write("maß.py", "# 日本語\nclass Maß:\n    def größe(self, text: str) -> int:\n        return len(text)\n");
    project.write("main.py", "from maß import Maß\nold: int = 'x'\nn = len('😀😀é') + Maß().größe('日本語')\n");
    let notes = notes(
        &project,
        &[
            edit("main.py", "größe('日本語')", "größe(42)"),
            ("lsp_definition", at("main.py", 3, "größe")),
            ("lsp_symbols", json!({"path": "maß.py"})),
            ("write", json!({"path": "new.py", "content": "print('é', missing)\n"})),
            ("bash", json!({"command": "echo 'made = 1' > made.py"})),
            edit("new.py", "print('é', missing)", "from made import made\nprint('é', made)"),
            ("lsp_hover", at(".env.py", 1, "x")),
        ],
    );
    assert_has!(notes[0], "finds 1 new error:\nmain.py:3:30: Argument of type \"Literal[42]\" cannot be assigned");
    assert_eq!(notes[1..3], ["maß.py:3:9: def größe(self, text: str) -> int:", "2: class Maß\n  3: method größe"]);
    assert_has!(notes[3], "finds 1 new error:\nnew.py:1:12: \"missing\" is not defined");
    assert_eq!(notes[5], "");
    assert_has!(notes[6].to_lowercase(), "blocked");
}
