//! The theme, the screen mode, and the other settings that decide how the front end looks and which keys it takes.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use pihost_agent::{Agent, Event, Level};
use pihost_config::{Settings, Theme, TuiMode};
use tokio_util::task::AbortOnDropHandle;

use crate::app::App;
use crate::bindings::Bindings;
use crate::terminal::Terminal;
use crate::terminal::abilities::Abilities;
use crate::text::Pen;
use crate::transcript::Look;

const THEME_CHECK_INTERVAL: Duration = Duration::from_millis(500);
const USUAL_PICTURE_CELLS: usize = 60;

pub struct Appearance {
    pub pen: Pen,
    pub mode: TuiMode,
    pub width: usize,
    pub expanded: bool,
    pub hides_thinking: bool,
    /// Counts the changes to the above.
    generation: u32,
    is_light: bool,
    abilities: Abilities,
    settings: Arc<Settings>,
    /// The theme setting that was last put in force, and the name that it led to. A plugin may have changed it since.
    chosen: (String, String),
    watch: Option<(PathBuf, AbortOnDropHandle<()>)>,
}

impl Appearance {
    pub fn new(agent: &Agent, is_light: bool) -> Self {
        let settings = agent.settings();
        Self {
            pen: Pen::new(agent.screen.read().theme.clone()),
            mode: settings.tui_mode,
            width: 0,
            expanded: false,
            hides_thinking: settings.hide_thinking_block,
            generation: 0,
            is_light,
            abilities: Abilities::detect(&settings.terminal),
            settings,
            chosen: Default::default(),
            watch: None,
        }
    }

    pub fn look(&self) -> Look<'_> {
        Look {
            pen: &self.pen,
            width: self.width,
            expanded: self.expanded,
            hides_thinking: self.hides_thinking,
            generation: self.generation,
        }
    }
}

/// Puts the theme in force again whenever its file changes. Only a theme from a file is ever checked.
async fn follow_theme(agent: Arc<Agent>, path: PathBuf) {
    let stamp =
        |path: &Path| path.metadata().ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()));
    let mut last = None;
    loop {
        // The first round reads it too, in case it changed just after it was loaded.
        let now = stamp(&path);
        if now.is_some_and(|(_, length, ..)| length > 0) && std::mem::replace(&mut last, now) != now {
            match Theme::load(&path) {
                Ok(theme) => agent.screen.change().theme = theme.into(),
                Err(error) => agent.notify(Level::Warning, format!("{error:#}")),
            }
        }
        tokio::time::sleep(THEME_CHECK_INTERVAL).await;
    }
}

impl App {
    /// Puts the settings and `keybindings.json` in force.
    pub fn take_settings(&mut self) {
        match Bindings::load(&self.agent.workspace.dirs) {
            Ok(keys) => self.keys = keys,
            Err(error) => self.fail(&error),
        }
        let (settings, own) = (self.agent.settings(), &mut self.appearance);
        if std::mem::replace(&mut own.settings, settings.clone()).hide_thinking_block != settings.hide_thinking_block {
            own.hides_thinking = settings.hide_thinking_block;
        }
        own.abilities = Abilities::detect(&settings.terminal);
        own.pen.shows_urls = !own.abilities.has_links || settings.markdown.show_link_urls;
        own.pen.pictures = own
            .abilities
            .pictures
            .map(|protocol| (protocol, settings.terminal.image_width_cells.unwrap_or(USUAL_PICTURE_CELLS)));
        own.pen.expand_key = self.keys.hint("app.tools.expand");
        own.generation += 1;
        let mode = self.start.mode.unwrap_or(settings.tui_mode);
        if std::mem::replace(&mut own.mode, mode) != mode {
            self.transcript.print_again();
        }

        let named = settings.theme.as_ref().filter(|name| *name != "system");
        let wanted = self
            .start
            .theme
            .as_ref()
            .or(named)
            .or(self.start.usual_theme.as_ref())
            .map_or("system", String::as_str)
            .to_owned();
        if wanted != self.appearance.chosen.0 {
            self.choose_theme(wanted);
        }
    }

    fn choose_theme(&mut self, setting: String) {
        let before = self.agent.screen.read().theme.name.clone();
        if let Err(error) = self.use_theme(&setting) {
            self.own_transcript().note(Level::Warning, format!("{error:#}"));
            let _ = self.use_theme("system");
        }
        self.appearance.chosen = (setting, self.agent.screen.read().theme.name.clone());
        if self.appearance.chosen.1 != before {
            self.agent.emit(Event::ThemeChanged);
        }
    }

    /// `light/dark` names a theme for each kind of terminal, and `system` is our own pair.
    pub fn use_theme(&self, setting: &str) -> Result<()> {
        let (light, dark) =
            if setting == "system" { ("light", "dark") } else { setting.split_once('/').unwrap_or((setting, setting)) };
        let (name, mut screen) =
            (if self.appearance.is_light { light } else { dark }.trim(), self.agent.screen.change());
        if screen.theme.name == name && setting == "system" { Ok(()) } else { screen.use_theme(name) }
    }

    pub fn take_background(&mut self, is_light: bool) {
        let is_ours = self.agent.screen.read().theme.name == self.appearance.chosen.1;
        if std::mem::replace(&mut self.appearance.is_light, is_light) != is_light && is_ours {
            self.choose_theme(self.appearance.chosen.0.clone());
        }
    }

    /// Turns over one of the switches that decide how the transcript looks.
    pub fn toggle(&mut self, switch: fn(&mut Appearance) -> &mut bool) {
        *switch(&mut self.appearance) ^= true;
        self.appearance.generation += 1;
        self.transcript.clear_selection();
        self.transcript.print_again();
    }

    pub fn configure(&self, terminal: &mut Terminal) {
        terminal.configure(self.appearance.mode, self.appearance.abilities);
    }

    /// Takes up the width, and the theme, which a plugin or its file may have changed.
    pub fn refresh_look(&mut self, width: usize) {
        let (theme, own) = (self.agent.screen.read().theme.clone(), &mut self.appearance);
        if theme.path.as_ref() != own.watch.as_ref().map(|(path, _)| path) {
            let watch = |path: PathBuf| {
                (path.clone(), AbortOnDropHandle::new(tokio::spawn(follow_theme(self.agent.clone(), path))))
            };
            own.watch = theme.path.clone().map(watch);
        }
        if width != own.width || !Arc::ptr_eq(&theme, &own.pen.theme) {
            (own.width, own.pen.theme, own.generation) = (width, theme, own.generation + 1);
            self.transcript.clear_selection();
        }
    }
}
