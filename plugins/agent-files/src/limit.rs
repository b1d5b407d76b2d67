//! Which tools an agent may use, in the spellings of Pi, Claude Code, Gemini CLI and OpenCode.

use pihost_sdk::{Context, Result, bail};
use yaml_serde::Value;

use pihost_front_matter::{Document, fold};

/// pihost's name for a tool, and what others call it, after [`fold`].
const NAMES: [(&str, &[&str]); 9] = [
    ("read", &["read", "readfile", "readmanyfiles"]),
    ("write", &["write", "writefile"]),
    ("edit", &["edit", "multiedit", "replace"]),
    ("bash", &["bash", "runshellcommand"]),
    ("grep", &["grep", "grepsearch", "searchfilecontent"]),
    ("find", &["find", "glob"]),
    ("ls", &["ls", "list", "listdirectory"]),
    ("ask_user", &["askuser", "askuserquestion"]),
    ("subagent", &["task", "agent"]),
];
const MCP_PREFIX: &str = "mcp__";
/// These reach every MCP server.
const MCP_GATEWAYS: [&str; 4] =
    ["tool_search", "list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"];

/// Names are pihost's where the tool is known, and otherwise as written.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolLimit {
    /// If set, it may use no other. A grant of part of a tool, such as `Bash(git:*)`, stays as written, and so matches
    /// no tool.
    pub only: Option<Vec<String>>,
    pub denied: Vec<String>,
    /// The MCP tools that it names, under `mcpServers` or among its tools. If it names any, it gets no other.
    pub servers: Vec<String>,
}

impl ToolLimit {
    /// What cannot be understood is an error, since ignoring it would lift a limit.
    pub(crate) fn read(document: &Document) -> Result<Self> {
        if let Some(line) = document.stray_limit() {
            bail!("line {line} limits tools, but is not in front matter at the top of the file");
        }
        let mut limit = Self::default();
        for key in ["tools", "allowed-tools", "disallowed-tools", "permission"] {
            let Some(value) = document.field(key) else { continue };
            limit.add(key, value).context(format_args!("`{key}` at line {}", document.line_of(key)))?;
        }
        if let Some(value) = document.field("mcp-servers") {
            let servers = server_names(value)
                .context(format_args!("`mcpServers` at line {}", document.line_of("mcp-servers")))?;
            limit.servers = servers.iter().map(|server| translate(&format!("{MCP_PREFIX}{server}"))).collect();
        }
        if let Some(only) = &mut limit.only {
            only.extend(std::mem::take(&mut limit.servers));
            limit.servers = only.iter().filter(|name| name.starts_with(MCP_PREFIX)).cloned().collect();
        }
        Ok(limit)
    }

    /// Patterns for the MCP tools that it names, which may not be there yet if their server is still connecting.
    /// One that would let a denied tool in is left out.
    pub fn late_tools(&self) -> Vec<String> {
        self.servers.iter().filter(|name| !self.denies_part_of(name)).cloned().collect()
    }

    pub fn denies_part_of(&self, pattern: &str) -> bool {
        self.denied.iter().any(|denied| names_tool(pattern, denied) || names_tool(denied, pattern))
    }

    pub fn allows(&self, tool: &str) -> bool {
        !self.denies(tool) && self.only.as_ref().is_none_or(|only| only.iter().any(|name| names_tool(name, tool)))
    }

    pub fn denies(&self, tool: &str) -> bool {
        let is_named = || self.servers.iter().chain(self.only.iter().flatten()).any(|name| names_tool(name, tool));
        self.denied.iter().any(|name| names_tool(name, tool))
            || !self.servers.is_empty() && is_mcp_tool(tool) && !is_named()
    }

    fn add(&mut self, key: &str, value: &Value) -> Result {
        match (key, value) {
            ("tools" | "permission", Value::Mapping(switches)) => {
                let mut allowed = Vec::new();
                let mut denied = Vec::new();
                for (name, switch) in switches {
                    if is_on(switch)? { &mut allowed } else { &mut denied }.extend(names(name)?);
                }
                if key == "permission" && denied.iter().any(|name| name == "edit") {
                    denied.push("write".into());
                }
                if denied.iter().any(|name| name == "*") {
                    self.keep_only(allowed);
                }
                self.denied.extend(denied.into_iter().filter(|name| name != "*"));
            }
            ("permission", _) => bail!("it needs lines such as `bash: deny`"),
            // Part of a tool cannot be denied, so all of it is.
            ("disallowed-tools", _) => {
                self.denied.extend(names(value)?.iter().filter_map(|name| name.split('(').next()).map(translate));
            }
            _ => match names(value)? {
                names if names.iter().any(|name| matches!(&*fold(name), "*" | "all" | "inherit")) => {}
                names => self.keep_only(names),
            },
        }
        Ok(())
    }

    fn keep_only(&mut self, mut names: Vec<String>) {
        names.retain(|name| self.only.as_ref().is_none_or(|earlier| earlier.contains(name)));
        self.only = Some(names);
    }
}

/// Whether a name in a limit, which may end in `*`, stands for this tool.
pub fn names_tool(name: &str, tool: &str) -> bool {
    name.strip_suffix('*').map_or(fold(name) == fold(tool), |prefix| tool.starts_with(prefix))
}

pub fn is_mcp_tool(tool: &str) -> bool {
    tool.starts_with(MCP_PREFIX) || MCP_GATEWAYS.contains(&tool)
}

/// Claude Code lets a file define a server in place. Only its name counts here, since a persona may start no program.
fn server_names(value: &Value) -> Result<Vec<String>> {
    match value {
        Value::Sequence(items) => Ok(items.iter().map(server_names).collect::<Result<Vec<_>>>()?.concat()),
        Value::Mapping(defined) => Ok(defined.keys().map(server_names).collect::<Result<Vec<_>>>()?.concat()),
        _ => {
            let list = value.as_str().context("it needs the names of servers in mcp.json")?;
            Ok(list.split([',', ' ']).filter(|name| !name.is_empty()).map(Into::into).collect())
        }
    }
}

/// There is no asking, and no rule by command, so those count as off.
fn is_on(switch: &Value) -> Result<bool> {
    match (switch, switch.as_str().map(fold).as_deref()) {
        (Value::Bool(is_on), _) => Ok(*is_on),
        (_, Some("allow")) => Ok(true),
        (Value::Mapping(_), _) | (_, Some("deny" | "ask")) => Ok(false),
        _ => bail!("each tool needs true, false, allow, ask or deny"),
    }
}

/// A list, or text in which commas or spaces part the names.
fn names(value: &Value) -> Result<Vec<String>> {
    if let Value::Sequence(items) = value {
        return Ok(items.iter().map(names).collect::<Result<Vec<_>>>()?.concat());
    }
    let mut is_in_brackets = false;
    let parts = value.as_str().context("it needs tool names, such as `read, grep`")?.split(|letter: char| {
        is_in_brackets = letter == '(' || is_in_brackets && letter != ')';
        !is_in_brackets && (letter == ',' || letter.is_whitespace())
    });
    let name = |written: &str| {
        let tool = written.split('(').next().unwrap_or_default();
        match tool.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-.*/".contains(letter)) {
            true => Ok(translate(written)),
            false => bail!("\"{written}\" is not a tool name"),
        }
    };
    parts.filter(|part| !part.is_empty()).map(name).collect()
}

fn translate(written: &str) -> String {
    if let Some(rest) = written.strip_prefix(MCP_PREFIX) {
        // A server's name alone stands for all of its tools.
        let all = if rest.contains("__") || rest.ends_with('*') { "" } else { "__*" };
        return format!("{MCP_PREFIX}{}{all}", rest.replace(['-', '.', '/'], "_"));
    }
    let folded = fold(written);
    NAMES.iter().find(|(_, others)| others.contains(&folded.as_str())).map_or(written, |(ours, _)| ours).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(front_matter: &str) -> Result<ToolLimit> {
        ToolLimit::read(&Document::parse(&format!("---\nname: a\n{front_matter}\n---\nBody"))?)
    }

    #[test]
    fn every_spelling_gives_the_tools_that_it_means() {
        for (written, meant) in [
            ("color: red", "read write edit bash grep find ls web_fetch"),
            ("tools: '*'", "read write edit bash grep find ls web_fetch"),
            ("tools: read, grep,find ,ls", "read grep find ls"),
            ("Tools: Read Glob MultiEdit WebFetch", "read edit find web_fetch"),
            ("tools:\n  - read_file\n  - run_shell_command # why", "read bash"),
            ("tools: []", ""),
            ("allowed-tools: Read, Bash(git add:*, git diff:*), web_*", "read web_fetch"),
            ("disallowedTools: Write, Edit, Bash(rm:*)", "read grep find ls web_fetch"),
            ("tools:\n  bash: false\n  write: true", "read write edit grep find ls web_fetch"),
            ("permission:\n  edit: deny\n  bash:\n    'git *': allow\n  webfetch: ask", "read grep find ls"),
            ("permission:\n  '*': deny\n  read: allow", "read"),
        ] {
            let limit = read(written).unwrap();
            let tools = "read write edit bash grep find ls web_fetch".split(' ');
            assert_eq!(tools.filter(|tool| limit.allows(tool)).collect::<Vec<_>>().join(" "), meant, "{written}");
        }
    }

    #[test]
    fn naming_an_mcp_server_or_tool_leaves_out_the_others() {
        for (written, meant, late) in [
            ("color: red", "read mcp__a_b__get mcp__a_b__drop mcp__c__get tool_search", ""),
            ("mcpServers: a-b", "read mcp__a_b__get mcp__a_b__drop", "mcp__a_b__*"),
            ("mcp-servers:\n  - c:\n      command: x\ntools: grep", "mcp__c__get", "mcp__c__*"),
            ("tools: read, mcp__c, mcp__a-b__get", "read mcp__a_b__get mcp__c__get", "mcp__c__* mcp__a_b__get"),
            ("mcpServers: [a-b, c]\ndisallowedTools: mcp__a-b__dr*", "read mcp__a_b__get mcp__c__get", "mcp__c__*"),
        ] {
            let limit = read(written).unwrap();
            let tools = "read mcp__a_b__get mcp__a_b__drop mcp__c__get tool_search".split(' ');
            assert_eq!(tools.filter(|tool| limit.allows(tool)).collect::<Vec<_>>().join(" "), meant, "{written}");
            assert_eq!(limit.late_tools().join(" "), late, "{written}");
        }
    }

    #[test]
    fn an_unreadable_limit_is_an_error_that_names_its_line() {
        for (written, line) in [
            ("permission:\n  *: deny", "line 4"),
            ("tools:\n  bash:false", "line 3"),
            ("permission:\n  bash:deny", "line 3"),
            ("tools:\n  bash: maybe", "line 3"),
            ("tools:read", "line 3"),
            ("tools: 3", "line 3"),
            ("description: Looks\n  tools: read", "line 4"),
        ] {
            let error = read(written).unwrap_err().message;
            assert!(error.contains(line), "{written}: {error}");
        }
        for (text, line) in [("# Title\n---\ntools: read\n---\n", "line 3"), ("---\ntools: read\nBody", "line 1")] {
            let limit = Document::parse(text).map_err(Into::into).and_then(|document| ToolLimit::read(&document));
            let error = limit.unwrap_err().message;
            assert!(error.contains(line), "{text}: {error}");
        }
    }
}
