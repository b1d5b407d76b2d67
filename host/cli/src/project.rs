//! Where a conversation takes place, and whether that project is trusted.

use std::sync::Arc;

use anyhow::Result;
use pihost_agent::screen::{Dialog, Form};
use pihost_config::{Dirs, Settings, Trust, arrival_notice, project_trust, remember_trust};
use pihost_plugin::{Library, Package};
use pihost_session::Opened;
use pihost_tui::Terminal;
use pihost_workspace::Places;

use crate::args::Args;
use crate::{plugin, sessions};

const TRUST_ONCE: &str = "Trust it for this run";
const TRUST_ALWAYS: &str = "Always trust this folder";
const TRUST_NEVER: &str = "Never trust this folder";
const AT_STAKE: &str = "A project's files can change how commands are run, and enable plugins.";
const UNTRUSTED: &str = "This project is not trusted, so its own settings, plugins, skills and prompts are ignored. To use them, add --approve.";

/// The project's standing, and the settings that follow from it. Nobody is asked.
pub fn configuration(args: &Args, dirs: &Dirs) -> Result<(Trust, Settings)> {
    let user = Settings::load(dirs, false)?;
    let trust = match (args.approve, args.no_approve) {
        (true, _) => Trust::Trusted,
        (_, true) => Trust::Untrusted,
        _ => project_trust(dirs, &user)?,
    };
    Ok((trust, if trust == Trust::Trusted { Settings::load(dirs, true)? } else { user }))
}

pub struct Project {
    pub dirs: Dirs,
    pub trust: Trust,
    pub settings: Settings,
    pub library: Library,
    /// The plugins to load.
    pub packages: Vec<Arc<Package>>,
    /// Where the command was typed, which is where the paths in it start.
    pub typed_at: Places,
}

impl Project {
    /// The current folder's. Nobody is asked.
    pub fn here(args: &Args, dirs: Dirs, library: Library) -> Result<Self> {
        let ((trust, settings), typed_at) = (configuration(args, &dirs)?, dirs.places.clone());
        let packages = library.choose(args.plugins(), &settings, &typed_at)?;
        Ok(Self { dirs, trust, settings, library, packages, typed_at })
    }

    pub fn is_trusted(&self) -> bool {
        self.trust == Trust::Trusted
    }

    /// Opens the session, and settles the trust. Either can change the settings, and so the plugins.
    pub async fn enter(&mut self, args: &Args, terminal: Option<&mut Terminal>) -> Result<Opened> {
        let named = args.session.is_some().then(|| self.open_session(args)).transpose()?;
        let began_in = |(session, _): &Opened| session.header().other_folder(&self.typed_at.cwd);
        let (moved, mut notes) = (named.as_ref().map(began_in).transpose()?.flatten(), Vec::new());
        if let Some(folder) = &moved {
            notes.push(format!("This session runs in {}, where it began.", folder.display()));
            self.dirs.places.cwd.clone_from(folder);
            (self.trust, self.settings) = configuration(args, &self.dirs)?;
        }
        let is_newly_trusted = match terminal {
            _ if self.trust != Trust::Undecided => false,
            Some(terminal) => ask_for_trust(terminal, &self.dirs).await?,
            None => {
                notes.extend(arrivals(&self.dirs).into_iter().chain([UNTRUSTED.into()]));
                false
            }
        };
        if is_newly_trusted {
            (self.trust, self.settings) = (Trust::Trusted, Settings::load(&self.dirs, true)?);
        }
        if moved.is_some() || is_newly_trusted {
            self.library = self.library.at(&self.dirs);
            self.packages = self.library.choose(args.plugins(), &self.settings, &self.typed_at)?;
        }
        let (session, mut warnings) = named.map_or_else(|| self.open_session(args), Ok)?;
        warnings.extend(notes);
        warnings.extend((!args.no_plugins).then(|| plugin::unmet_pins(&self.dirs)).flatten());
        Ok((session, warnings))
    }

    fn open_session(&self, args: &Args) -> Result<Opened> {
        sessions::open(args, &self.dirs, &sessions::shelf(args, &self.dirs, &self.settings))
    }
}

fn arrivals(dirs: &Dirs) -> Option<String> {
    arrival_notice(&dirs.arrivals().unconfirmed(), &dirs.places)
}

async fn ask_for_trust(terminal: &mut Terminal, dirs: &Dirs) -> Result<bool> {
    let cwd = &dirs.places.cwd;
    let why = arrivals(dirs).unwrap_or_else(|| "It has settings, skills or prompts of its own.".into());
    let title = format!("Trust {}?\n{why} {AT_STAKE}", cwd.display());
    let choices = ["Not this time", TRUST_ONCE, TRUST_ALWAYS, TRUST_NEVER].map(Into::into).into();
    let answer = terminal.ask(Dialog::new(None, &title, Form::Select(choices))).await?.unwrap_or_default();
    if answer == TRUST_ALWAYS || answer == TRUST_NEVER {
        remember_trust(dirs, cwd, answer == TRUST_ALWAYS)?;
    }
    Ok(answer == TRUST_ONCE || answer == TRUST_ALWAYS)
}
