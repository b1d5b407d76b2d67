//! What this process's role may do, from its file, the flags, the variables and the project's overrides.

use pihost_sdk::guard::{GitWriters, WriteLimit};
use pihost_sdk::{Context, Result, bail, runtime, ui};
use roles::{Network, Role, SharedPaths, setting};

use crate::git;

#[derive(Clone, Copy, PartialEq)]
pub enum Strictness {
    Block,
    /// Blocks what a call's text shows, for systems where the kernel cannot limit writes.
    Check,
    Warn,
    Off,
}

impl Strictness {
    pub fn word(self) -> &'static str {
        match self {
            Self::Block => "block",
            Self::Check => "check",
            Self::Warn => "warn",
            Self::Off => "off",
        }
    }

    fn chosen() -> Result<Self> {
        let Some(written) = runtime::flag("idc-guard-mode").or(setting("PI_IDC_GUARD_MODE")?) else {
            return Ok(Self::Block);
        };
        let all = [Self::Block, Self::Check, Self::Warn, Self::Off];
        Ok(all.into_iter().find(|mode| written.trim().eq_ignore_ascii_case(mode.word())).unwrap_or_else(|| {
            ui::warning(format!("The guard mode \"{written}\" is not block, check, warn or off, so it is block."));
            Self::Block
        }))
    }
}

pub struct Charter {
    pub role: Role,
    pub strictness: Strictness,
    pub limit: WriteLimit,
    pub gates_live_operations: bool,
}

impl Charter {
    pub fn load() -> Result<Self> {
        let role = chosen_role()?;
        let (limit, strictness) = (limit_of(&role)?, Strictness::chosen()?);
        let mut charter = Self { role, strictness, limit, gates_live_operations: false };
        let listed = setting("PI_IDC_LIVE_OP_ROLES")?.unwrap_or_default();
        let listed = listed.split([',', ' ']).filter(|name| !name.is_empty()).map(roles::find);
        let listed = listed.collect::<Result<Vec<_>>>().context("in PI_IDC_LIVE_OP_ROLES")?;
        let is_gated =
            charter.role.network == Network::Specialist || listed.iter().any(|other| other.name == charter.role.name);
        charter.gates_live_operations = is_gated && !is_on(charter.live_operations_variable())?;
        Ok(charter)
    }

    pub fn live_operations_variable(&self) -> &'static str {
        if self.role.network == Network::Idc { "PI_IDC_ALLOW_LIVE_OPS" } else { "PI_HARNESS_ALLOW_LIVE_OPS" }
    }

    /// For the system prompt.
    pub fn briefing(&self) -> String {
        let peers = match self.role.network {
            Network::Idc => {
                "Work passes from think to plan, sequence, build-impl, build-review and build-finish; ripple is consulted \
                 on drift. Write a message to another role as YAML with the keys type (consult, handoff, review, \
                 ripple-check or tracker-check), from, to, artifact_paths, question, authority_boundary and \
                 expected_response. Point to files; do not paste them."
            }
            Network::Specialist => {
                "Other agents may be working in the same folder, so never undo a change that is not yours."
            }
        };
        let (limit, rights) = (&self.limit.reason, git::rights(self.role.finishes));
        format!("{limit} You can build and run tests. {rights}\n\n{peers}")
    }
}

fn chosen_role() -> Result<Role> {
    let named = ["role", "idc-role"].into_iter().filter_map(runtime::flag);
    let mut named = named.map(|name| roles::find(&name)).collect::<Result<Vec<_>>>()?;
    named.dedup_by(|one, other| one.name == other.name);
    if named.len() > 1 {
        bail!("--role and --idc-role name different roles");
    }
    named.pop().context(format_args!("it needs --role, with one of {}.", roles::names()))
}

fn is_on(variable: &str) -> Result<bool> {
    Ok(setting(variable)?.is_some_and(|value| ["1", "true", "yes"].contains(&&*value.to_lowercase())))
}

fn limit_of(role: &Role) -> Result<WriteLimit> {
    let SharedPaths { never, governed, by_products } = SharedPaths::load()?;
    let mut roots = role.write_roots.clone();
    if is_on(&role.variable("ALLOW_CANONICAL"))? {
        roots.extend(role.canonical_roots.clone());
    }
    roots.extend(match runtime::flag("role-extra-roots") {
        Some(list) => serde_json::from_str(&list).context("--role-extra-roots needs a JSON list of patterns")?,
        None => role.extra_roots()?,
    });
    let governed = if role.is_governed { governed } else { Vec::new() };

    let mut reason = format!("The role {} may write no file", role.name);
    if !roots.is_empty() {
        let network = if role.network == Network::Idc { "idc" } else { "specialists" };
        roots.push(format!("{}/pi-{network}/{}/**", runtime::about().temp_dir, role.name));
        let shown: Vec<_> = roots.iter().map(|root| if root == "**" { "the project" } else { root }).collect();
        let closed: String = governed.iter().map(|pattern| format!("{pattern}, ")).collect();
        reason =
            format!("The role {} may write only in {}; and never {closed}.pi or secrets", role.name, shown.join(", "));
    }
    Ok(WriteLimit {
        reason: reason + ".",
        roots,
        except: [never, governed].concat(),
        by_products,
        git: if role.finishes { GitWriters::Commands } else { GitWriters::Plugins },
        sealed: false,
    })
}
