//! What a rule is, wherever it came from.

use crate::paths::PathPattern;
use crate::regex::Regex;
use crate::shape::Shape;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Ask,
    Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    BuiltIn,
    User,
    Project,
}

impl Source {
    pub fn file(self) -> &'static str {
        match self {
            Self::BuiltIn => "the built-in rules",
            Self::User => "~/.pi/damage-control-rules.yaml",
            Self::Project => ".pi/damage-control-rules.yaml",
        }
    }
}

pub struct Rule {
    /// What `relax` calls it: a built-in rule's name, or else the pattern as written.
    pub name: String,
    pub reason: String,
    pub source: Source,
    pub severity: Severity,
    pub test: Test,
    /// Paths that the rule leaves alone.
    pub spared_paths: Vec<PathPattern>,
    /// Commands that the rule leaves alone.
    pub spared_commands: Vec<Shape>,
}

pub enum Test {
    Regex(Regex),
    Shapes(Vec<Shape>),
    Paths(Protection, Vec<PathPattern>),
    /// A folder is deleted. Inside the project that is fine if it is `disposable` and not `source`; elsewhere only if
    /// the rule spares it.
    RecursiveDelete {
        disposable: Vec<PathPattern>,
        source: Vec<PathPattern>,
    },
    /// Only running the script would tell what is deleted.
    UnknownDelete,
    /// Only running the script would tell what is run.
    UnknownCode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    ZeroAccess,
    ReadOnly,
    NoDelete,
}

impl Rule {
    pub fn new(name: &str, reason: &str, source: Source, severity: Severity, test: Test) -> Self {
        let (name, reason) = (name.into(), reason.into());
        Self { name, reason, source, severity, test, spared_paths: Vec::new(), spared_commands: Vec::new() }
    }
}
