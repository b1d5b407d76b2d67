//! The modes: the bundled ones, the files under each `modes` folder, and the user's personas.

use agent_files::{Agent, Document, Folder, Scan, ToolLimit, is_same_name};
use pihost_sdk::guard::WriteLimit;
use pihost_sdk::{Context, Result, bail, files};
use yaml_serde::Value;

pub const BUILD: &str = "build";
pub const PLAN: &str = "plan";
const EXPLORE_FILE: &str = include_str!("../../../agents/modes/explore.md");
const BUNDLED: [&str; 3] =
    [include_str!("../../../agents/modes/build.md"), include_str!("../../../agents/modes/plan.md"), EXPLORE_FILE];
/// A misspelt key is an error in a mode's file, or it could quietly mean "no limit".
const KEYS: [&str; 12] = [
    "name",
    "description",
    "model",
    "thinking",
    "tools",
    "allowedtools",
    "disallowedtools",
    "permission",
    "mcpservers",
    "writeroots",
    "except",
    "plans",
];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Mode,
    /// An agent file, which may have other programs' keys. It is reached by name alone, and not by the key.
    Persona,
}

pub struct Mode {
    pub persona: Agent,
    pub thinking: Option<String>,
    /// Whether it ends in a plan for the user to approve.
    pub plans: bool,
    kind: Kind,
    roots: Option<Vec<String>>,
    except: Vec<String>,
}

impl Mode {
    fn parse(text: &str, stem: &str, source: &str, kind: Kind) -> Result<Self> {
        let (persona, document) = (Agent::parse(text, stem, source)?, Document::parse(text)?);
        if let Some(key) = document.unknown_key(&KEYS).filter(|_| kind == Kind::Mode) {
            bail!("`{key}` at line {} is not a key of a mode", document.line_of(key));
        }
        Ok(Self {
            persona,
            thinking: document.text("thinking"),
            plans: document.field("plans") == Some(&Value::Bool(true)),
            kind,
            roots: document.list("writeRoots")?,
            except: document.list("except")?.unwrap_or_default(),
        })
    }

    fn bundled(text: &str) -> Result<Self> {
        Self::parse(text, "", "bundled", Kind::Mode)
    }

    /// A file that names a bundled mode changes only what it mentions.
    fn over(mut self, bundled: &Self) -> Self {
        let (own, usual) = (&mut self.persona, &bundled.persona);
        for (text, fallback) in [(&mut own.prompt, &usual.prompt), (&mut own.description, &usual.description)] {
            if text.is_empty() {
                text.clone_from(fallback);
            }
        }
        if own.tools == ToolLimit::default() {
            own.tools = usual.tools.clone();
        }
        own.name.clone_from(&usual.name);
        Self { roots: self.roots.or_else(|| bundled.roots()), plans: self.plans || bundled.plans, ..self }
    }

    pub fn name(&self) -> &str {
        &self.persona.name
    }

    /// `None` is anywhere. One with neither `edit` nor `write` is not meant to write through `bash` either.
    fn roots(&self) -> Option<Vec<String>> {
        let can_write = ["edit", "write"].iter().any(|tool| self.persona.tools.allows(tool));
        let whole_project = || (!self.except.is_empty()).then(|| vec!["**".into()]);
        self.roots.clone().or((!can_write).then(Vec::new)).or_else(whole_project)
    }

    pub fn limit(&self) -> Option<WriteLimit> {
        let roots = self.roots()?;
        let mut place = if roots.is_empty() { "nothing".into() } else { format!("only {}", roots.join(", ")) };
        if !self.except.is_empty() {
            place += &format!(", except {},", self.except.join(", "));
        }
        let reason = format!(
            "In {} mode, {place} can be written; commands have $TMPDIR too. Only the user can switch modes.",
            self.name()
        );
        Some(WriteLimit { except: self.except.clone(), sealed: true, ..WriteLimit::new(reason, roots) })
    }
}

pub struct Modes {
    pub all: Vec<Mode>,
    /// What to fall back on when the wanted mode cannot be had. It writes nothing, whatever the user's files say.
    pub safest: Mode,
    /// The names of files that could not be read, and why. Another mode of that name would lack that file's limits.
    broken: Vec<(String, String)>,
}

impl Modes {
    pub fn load() -> Result<Self> {
        let mut modes = Self { all: Vec::new(), safest: Mode::bundled(EXPLORE_FILE)?, broken: Vec::new() };
        let mut scan = Scan::default();
        modes.add_files(&mut scan, &[Folder::project(".pi"), Folder::agent_dir()], Kind::Mode);
        for (place, text) in BUNDLED.iter().enumerate() {
            let bundled = Mode::bundled(text)?;
            let own = modes.all.iter().position(|mode| mode.persona.is_named(bundled.name()));
            let mode = own.map(|at| modes.all.remove(at).over(&bundled)).unwrap_or(bundled);
            modes.all.insert(place, mode);
        }
        let of_personas =
            [Folder::project(".pi"), Folder::project(".claude"), Folder::agent_dir(), Folder::home(".claude")];
        modes.add_files(&mut scan, &of_personas, Kind::Persona);
        scan.report();
        Ok(modes)
    }

    /// The first of a name wins.
    fn add_files(&mut self, scan: &mut Scan, roots: &[Folder], kind: Kind) {
        let subfolder = if kind == Kind::Mode { "modes" } else { "agents" };
        for root in roots {
            for file in scan.files(root, subfolder, &["md"]) {
                let parse = |text: String| Mode::parse(&text, file.stem(), &root.label, kind);
                match files::read_text(&file.path).and_then(parse) {
                    Ok(mode) if self.has(mode.name()) => {}
                    Ok(mode) => self.all.push(mode),
                    Err(error) => {
                        scan.skip(&file.path, &error);
                        let is_first = !self.has(file.stem());
                        self.broken.extend(is_first.then(|| (file.stem().into(), format!("{}: {error}", file.path))));
                    }
                }
            }
        }
    }

    fn has(&self, name: &str) -> bool {
        self.all.iter().any(|mode| mode.persona.is_named(name))
    }

    pub fn find(&self, name: &str) -> Result<&Mode> {
        if let Some((_, why)) = self.broken.iter().find(|(broken, _)| is_same_name(broken, name)) {
            bail!("the mode \"{name}\" cannot be used until its file is fixed. {why}");
        }
        let names = || self.all.iter().map(Mode::name).collect::<Vec<_>>().join(", ");
        let found = self.all.iter().find(|mode| mode.persona.is_named(name));
        found.context(format_args!("there is no mode \"{name}\". The modes are {}.", names()))
    }

    /// The one that the key leads to.
    pub fn after(&self, current: &Mode) -> Option<&Mode> {
        let later = self.all.iter().skip_while(|mode| mode.name() != current.name()).skip(1);
        later.chain(&self.all).find(|mode| mode.kind == Kind::Mode && self.find(mode.name()).is_ok())
    }
}
