//! Whether a plugin may run at all, and handing on what its bundle brings.

use std::any::Any;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use pihost_agent::Level;
use pihost_bundle::{Extra, Kind, Signers, Standing};
use pihost_config::{Dirs, Settings, Skill, Template, Theme};

use crate::consent::Grants;
use crate::package::Package;
use crate::plugin::{Entry, Plugin};
use crate::plugins::Plugins;
use crate::signed::Signed;

impl Package {
    /// `None` if it is not signed.
    pub fn standing(&self, dirs: &Dirs) -> Result<Option<Standing>> {
        self.signer().map(|signer| Signers::of(dirs).standing(self.name(), signer)).transpose()
    }

    /// What to say of a signer whom the user has not listed.
    pub fn unknown_signer(&self) -> String {
        let (name, signer) = (self.name(), self.signer().map(ToString::to_string).unwrap_or_default());
        format!(
            "{name} is signed by {signer}, an unknown signer: that key is not trusted for this name. If it is the \
             author's, run `pihost plugin trust {name} PUBLIC_KEY_FILE`"
        )
    }

    /// Why it may not run, whatever the user would answer.
    pub fn bar(&self, settings: &Settings, dirs: &Dirs) -> Result<Option<String>> {
        const RULE: &str = "The setting pihost.signedOnly allows only signed plugins from trusted signers";
        let (name, is_strict) = (self.name(), settings.pihost.signed_only);
        Ok(match self.signer().zip(self.standing(dirs)?) {
            None if is_strict && self.path.is_some() => {
                Some(format!("{name} ({}) is not signed. {RULE}", self.origin()))
            }
            Some((signer, Standing::Revoked)) => Some(format!("{name} is signed by {signer}, which you have revoked")),
            Some((signer, Standing::Unknown)) if self.installed().is_some() => {
                Some(format!("{name} is signed by {signer}, whose trust for that name was revoked or has expired"))
            }
            Some((_, Standing::Unknown)) if is_strict => Some(format!("{RULE}. {}", self.unknown_signer())),
            _ => None,
        })
    }

    /// Fails if it is barred.
    pub fn check(&self, settings: &Settings, dirs: &Dirs) -> Result<()> {
        self.bar(settings, dirs)?.map_or(Ok(()), |why| bail!(why))
    }

    fn text_of(&self, extra: &Extra) -> Result<String> {
        let bytes = self.signed().map(|signed| signed.file(&extra.path)).transpose()?;
        Ok(pihost_config::plain_text(&bytes.unwrap_or_default()))
    }
}

impl Plugins {
    pub(crate) fn bar(&self, package: &Package) -> Result<Option<String>> {
        package.bar(&self.agent.settings(), &self.agent.workspace.dirs)
    }

    /// Whether the user must be asked about `package`. `running` is the plugin that it is to replace.
    fn needs_consent(&self, package: &Package, running: Option<&Package>) -> Result<bool> {
        let (dirs, same_signers) = (&self.agent.workspace.dirs, running.filter(|old| old.signer() == package.signer()));
        let is_granted = match running {
            Some(_) => same_signers.is_some_and(|old| old.covers(package)),
            None => self.options.granted.iter().any(|name| name == package.name()),
        };
        let is_known = same_signers.is_some() || package.standing(dirs)? != Some(Standing::Unknown);
        Ok(!(is_known && (is_granted || Grants::of(dirs).allow(package)?)))
    }

    /// False if `package` is to be left out, which the user has been told.
    ///
    /// All are admitted before any starts, so that each finds the agents that the others bring.
    pub(crate) async fn admit(&self, package: &Arc<Package>, running: Option<&Package>) -> Result<bool> {
        let name = package.name();
        let refusal = match self.bar(package)? {
            Some(why) if package.installed().is_none() => bail!(why),
            // Going on without a guard would allow all that it forbids.
            Some(why) if package.manifest.capabilities.restrict => {
                bail!(
                    "{why}. It is a guard, so pihost does not run without it. Run `pihost plugin update {name}`, or `remove` it"
                )
            }
            Some(why) => format!(": {why}. Run `pihost plugin update {name}`, or `remove` it"),
            None if self.needs_consent(package, running)?
                && !Grants::of(&self.agent.workspace.dirs).ask(package, &self.agent).await? =>
            {
                String::new()
            }
            None => return self.share(package).map(|()| true),
        };
        self.agent.notify(Level::Warning, format!("The plugin {name} was not loaded{refusal}."));
        Ok(false)
    }

    /// Puts the files of `package`'s bundle where the model and other plugins can read them.
    pub(crate) fn share(&self, package: &Arc<Package>) -> Result<()> {
        if let Some((Signed::Loose(bundle), folder)) = package.signed().zip(package.folder(&self.agent.workspace.dirs))
        {
            bundle.unpack_extras(&folder)?;
        }
        self.admitted.lock().insert(package.name().into(), package.clone());
        Ok(())
    }

    /// The name and the folder of each plugin from a bundle that is running, or is about to.
    pub(crate) fn bundles(&self) -> Vec<(String, PathBuf)> {
        let (all, admitted) = (self.snapshot(), self.admitted.lock());
        let has_stopped = |package: &Arc<Package>| {
            all.iter().any(|plugin| Arc::ptr_eq(&plugin.package, package) && plugin.stopped.is_cancelled())
        };
        let running = admitted.values().filter(|package| !has_stopped(package));
        running
            .filter_map(|package| Some((package.name().into(), package.folder(&self.agent.workspace.dirs)?)))
            .collect()
    }

    /// The terminal chooses its theme before any plugin loads. One that would colour its own consent prompt must wait.
    pub(crate) fn add_settled_themes(&self, packages: &[Arc<Package>]) {
        let is_settled =
            |package: &Package| matches!((self.bar(package), self.needs_consent(package, None)), (Ok(None), Ok(false)));
        for package in packages {
            let mut themes = package.extras().iter().filter(|extra| extra.kind == Kind::Theme).peekable();
            if themes.peek().is_some() && is_settled(package) {
                // A failure is reported when the plugin loads.
                themes.for_each(|theme| _ = self.add_theme(package, theme));
            }
        }
    }

    fn add_theme(&self, package: &Package, extra: &Extra) -> Result<()> {
        if !self.agent.search().themes.skips_discovery {
            let theme = Theme::parse(&package.text_of(extra)?)?;
            self.agent.screen.read().add_theme(theme)?;
        }
        Ok(())
    }

    /// Offers the skills and prompts of `plugin`'s bundle for as long as it runs, and adds its themes.
    pub(crate) fn offer_extras(&self, plugin: &Plugin) {
        let package = &plugin.package;
        let Some(folder) = package.folder(&self.agent.workspace.dirs) else { return };
        let (search, mut tickets) = (self.agent.search(), Vec::<Arc<dyn Any + Send + Sync>>::new());
        for extra in package.extras() {
            let path = folder.join(&extra.path);
            let mut offer = || {
                match extra.kind {
                    Kind::Skill if !search.skills.skips_discovery => {
                        let skill = Skill::parse(&path, &package.text_of(extra)?)?;
                        tickets.push(self.agent.offers().skills.add(skill));
                    }
                    Kind::Prompt if !search.templates.skips_discovery => {
                        let mut template = Template::parse(&extra.name, &package.text_of(extra)?)?;
                        template.path.clone_from(&path);
                        tickets.push(self.agent.offers().templates.add(template));
                    }
                    Kind::Theme => self.add_theme(package, extra)?,
                    _ => {}
                }
                anyhow::Ok(())
            };
            if let Err(error) = offer() {
                plugin.notify(Level::Warning, format!("{} was skipped: {error:#}", extra.path));
            }
        }
        plugin.enter(plugin.new_handle(), Entry::Held(Arc::new(tickets)));
    }
}
