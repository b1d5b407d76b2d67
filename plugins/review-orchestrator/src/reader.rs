//! The reviewers' one tool. It shows the revision under review, whatever is checked out, and no other file.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use delegation::text::abridge;
use pihost_sdk::tools::Tool;
use pihost_sdk::{Context, Result, Subscription, bail, runtime, schema};
use serde::Deserialize;

use crate::change::is_binary;
use crate::plan::{PAGE_BYTES, Plan};
use crate::program::{output, pathspec, run};

pub const TOOL: &str = "review_read";
const DESCRIPTION: &str = "For reviewers: look at the revision under review. `diff` gives a `page` of the diff. `file` \
gives the file at `path`, from `line` on. `search` finds an extended regular expression, `pattern`, under `path`. \
`list` names the files under `path`. Paths start at the top of the repository.";
const MAX_FILE_BYTES: usize = 16 << 20;
const MAX_LINE_CHARS: usize = 500;
const MAX_MATCHES: usize = 100;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Diff,
    File,
    Search,
    List,
}

#[derive(Deserialize)]
struct Request {
    action: Action,
    page: Option<usize>,
    path: Option<String>,
    line: Option<usize>,
    pattern: Option<String>,
}

/// Each reviewer's name, with each page that it has fetched.
type Seen = Rc<RefCell<BTreeSet<(String, usize)>>>;

/// The tool is there for as long as this is.
pub struct Reader {
    tool: Subscription,
    seen: Seen,
}

impl Reader {
    pub fn offer(plan: Rc<Plan>) -> Result<Self> {
        let seen = Seen::default();
        let noted = seen.clone();
        let tool = Tool::new(TOOL, DESCRIPTION)
            .required("action", schema::one_of("What to look at", &["diff", "file", "search", "list"]))
            .optional("page", schema::integer("From 1"))
            .optional("path", schema::string("A file or folder"))
            .optional("line", schema::integer("From 1"))
            .optional("pattern", schema::string("What to search for"))
            .add(async move |request, _| answer(&plan, &noted, request).await)?;
        Ok(Self { tool, seen })
    }

    /// Of pages 2 to `last`, since the first is in the prompt.
    pub fn unread(&self, reviewer: &str, last: usize) -> Vec<usize> {
        (2..=last).filter(|page| !self.seen.borrow().contains(&(reviewer.into(), *page))).collect()
    }

    pub fn forget(&self, reviewer: &str) {
        self.seen.borrow_mut().retain(|(name, _)| name != reviewer);
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.tool.cancel();
    }
}

async fn answer(plan: &Plan, seen: &Seen, request: Request) -> Result<String> {
    let written = request.path.unwrap_or_default();
    let parts: Vec<_> = written.split('/').filter(|part| !["", "."].contains(part)).collect();
    if parts.contains(&"..") {
        bail!("a path starts at the top of the repository, and has no `..`");
    }
    let path = parts.join("/");
    match request.action {
        Action::Diff => {
            let (number, count) = (request.page.unwrap_or(1), plan.pages.len());
            let page = plan.pages.get(number.wrapping_sub(1)).context(format_args!("the pages are 1 to {count}"))?;
            seen.borrow_mut().insert((runtime::caller().unwrap_or_default(), number));
            Ok(format!("Page {number} of {count}:\n{page}"))
        }
        Action::File => Ok(numbered(&contents(plan, &path).await?, request.line.unwrap_or(1))),
        Action::Search => search(plan, &path, &request.pattern.context("give a `pattern`")?).await,
        Action::List => Ok(fit(names(plan, &path).await?.into_iter(), |_| "Give a deeper `path`".into())),
    }
}

/// Ignored files are not among them.
async fn names(plan: &Plan, path: &str) -> Result<Vec<String>> {
    let beneath = pathspec(path);
    let listed = match &plan.scope.head {
        Some(head) => output(&["git", "ls-tree", "-r", "-z", "--name-only", "--full-tree", head, "--", &beneath]).await,
        None => output(&["git", "ls-files", "-z", "-co", "--exclude-standard", "--full-name", "--", &beneath]).await,
    };
    let names: Vec<_> = listed?.split_terminator('\0').map(String::from).collect();
    if names.is_empty() {
        bail!("the revision under review has no {path:?}");
    }
    Ok(names)
}

async fn contents(plan: &Plan, path: &str) -> Result<String> {
    if names(plan, path).await?.iter().any(|name| name != path) {
        bail!("{path:?} is a folder");
    }
    if plan.scope.hides(path) {
        bail!("a guard hides {path:?}");
    }
    let text = match &plan.scope.head {
        Some(head) => {
            let ran = run(&["git", "cat-file", "blob", &format!("{head}:{path}")], "", MAX_FILE_BYTES).await?;
            (ran.code == Some(0))
                .then(|| ran.text())
                .context(format_args!("{path:?} is a submodule, or over 16 MiB"))?
        }
        None => checked_out(path).await?,
    };
    if is_binary(&text) {
        bail!("{path:?} is binary");
    }
    Ok(text)
}

/// Git reads it rather than the host, which would follow a link out of the repository.
async fn checked_out(path: &str) -> Result<String> {
    let everything =
        ["git", "grep", "--untracked", "--text", "--no-color", "--no-line-number", "--no-column", "-h", "-e", ""];
    Ok(run(&[&everything[..], &["--", &pathspec(path)]].concat(), "", MAX_FILE_BYTES).await?.text())
}

fn numbered(text: &str, first: usize) -> String {
    let lines = (1..).zip(text.lines()).skip(first.saturating_sub(1));
    let lines = lines.map(|(number, line): (usize, _)| format!("{number}: {}", abridge(line, 4 * MAX_LINE_CHARS)));
    fit(lines, |shown| format!("Go on from `line` {}", first.max(1) + shown))
}

async fn search(plan: &Plan, path: &str, pattern: &str) -> Result<String> {
    let (head, beneath) = (plan.scope.head.as_deref(), pathspec(path));
    let grep = ["git", "grep", "-z", "-n", "-I", "-E", "--full-name", "--no-color", "--no-column", "-e", pattern];
    let words = match head {
        Some(head) => [&grep[..], &[head, "--", &beneath]].concat(),
        None => [&grep[..], &["--untracked", "--", &beneath]].concat(),
    };
    let ran = run(&words, "", 1 << 20).await?;
    if ran.code > Some(1) {
        bail!("{}", ran.stderr.trim());
    }
    let (text, prefix) = (ran.text(), head.map(|head| format!("{head}:")).unwrap_or_default());
    let (mut rest, mut found, mut verdict) = (text.as_str(), Vec::new(), ("", false));
    while let Some((file, number, line)) = take_match(&mut rest) {
        let file = file.strip_prefix(&prefix).unwrap_or(file);
        if verdict.0 != file {
            verdict = (file, plan.scope.hides(file));
        }
        if verdict.1 {
            continue;
        }
        if found.len() == MAX_MATCHES {
            found.push("[There are more. Narrow the search]".into());
            break;
        }
        found.push(format!("{file}:{number}: {}", line.chars().take(MAX_LINE_CHARS).collect::<String>()));
    }
    Ok(fit(found.into_iter(), |_| "Narrow the search".into()))
}

fn take_match<'a>(rest: &mut &'a str) -> Option<(&'a str, &'a str, &'a str)> {
    let (file, after) = rest.split_once('\0')?;
    let (number, after) = after.split_once('\0')?;
    let (line, after) = after.split_once('\n')?;
    *rest = after;
    Some((file, number, line))
}

/// As many lines as fill a page. `advice` is given how many those are.
fn fit(lines: impl Iterator<Item = String>, advice: impl Fn(usize) -> String) -> String {
    let mut text = String::new();
    for (shown, line) in lines.enumerate() {
        if text.len() + line.len() > PAGE_BYTES {
            return format!("{text}[There is more. {}]", advice(shown));
        }
        text.extend([&line, "\n"]);
    }
    if text.is_empty() { "Nothing.".into() } else { text }
}
