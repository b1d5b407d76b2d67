//! `/resume` and `/fork`.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use pihost_agent::text::size;
use pihost_session::{Listing, Record, Session, Shelf};

use super::{Flow, Item, List, Picked, Picker};
use crate::app::{App, Jobs, Next};
use crate::fuzzy::Matching;

const ACTIONS: &[(&str, &str)] = &[
    ("tui.input.tab", "all folders"),
    ("app.session.rename", "renames"),
    ("app.session.delete", "deletes"),
    ("app.session.toggleSort", "sorts"),
    ("app.session.toggleNamedFilter", "named"),
    ("app.session.togglePath", "paths"),
    ("app.session.deleteNoninvasive", ""),
];

/// More than a screenful, shown while the older ones are still being read.
const FIRST_SHOWN: usize = 200;
/// How often the list takes in the names that have been found since.
const NAMING_INTERVAL: Duration = Duration::from_millis(200);

/// `None` until the folder has been read.
type Listed = Arc<Mutex<Option<Vec<Listing>>>>;

#[derive(Default)]
struct Resume {
    listed: Listed,
    is_everywhere: bool,
    is_by_size: bool,
    is_named_only: bool,
    shows_paths: bool,
}

/// Lists the sessions, and then looks through the long ones for their names, until the picker closes.
fn load(shelf: Shelf, is_everywhere: bool, jobs: Jobs) -> Listed {
    let listed = Listed::default();
    let weak = Arc::downgrade(&listed);
    std::thread::spawn(move || {
        let announce = || jobs.send(|app| app.tell_picker(Picked::Refresh));
        let (mut newest_first, mut found) = (shelf.list(is_everywhere).peekable(), Vec::new());
        for count in [FIRST_SHOWN, usize::MAX] {
            found.extend(newest_first.by_ref().take(count));
            *weak.upgrade()?.lock() = Some(found.clone());
            announce();
            if newest_first.peek().is_none() {
                break;
            }
        }
        let mut unread = found.into_iter().peekable();
        while unread.peek().is_some() {
            let (listed, started) = (weak.upgrade()?, Instant::now());
            let mut names = HashMap::new();
            while let Some(mut listing) = unread.next_if(|_| started.elapsed() < NAMING_INTERVAL) {
                names.extend(listing.look_for_name().then_some((listing.path, listing.name)));
            }
            if !names.is_empty() {
                for listing in listed.lock().iter_mut().flatten() {
                    listing.name = names.remove(&listing.path).unwrap_or(listing.name.take());
                }
                announce();
            }
        }
        Some(())
    });
    listed
}

fn age(listing: &Listing) -> String {
    match listing.modified.elapsed().unwrap_or_default().as_secs() / 60 {
        0 => "now".into(),
        minutes @ 1..60 => format!("{minutes}m"),
        minutes @ 60..2880 => format!("{}h", minutes / 60),
        minutes => format!("{}d", minutes / 1440),
    }
}

impl Resume {
    fn show(&self, app: &App, list: &mut List) {
        let (listed, places, open) =
            (self.listed.lock(), &app.agent.workspace.dirs.places, app.agent.session().path().map(Path::to_owned));
        list.title = if self.is_everywhere { "Sessions in all folders" } else { "Sessions in this folder" }.into();
        list.if_empty = if listed.is_some() { "No sessions." } else { "Reading…" };
        let mut shown: Vec<_> =
            listed.iter().flatten().filter(|listing| !self.is_named_only || listing.name.is_some()).collect();
        if self.is_by_size {
            shown.sort_by_key(|listing| std::cmp::Reverse(listing.bytes));
        }
        let item = |listing: &Listing| {
            let folder =
                if self.is_everywhere { format!("{}  ", places.short(&listing.header.cwd)) } else { String::new() };
            let label = if self.shows_paths { places.short(&listing.path) } else { listing.first_prompt.clone() };
            let mark = if Some(&listing.path) == open.as_ref() { "open  " } else { "" };
            Item {
                lead: (listing.name.as_ref().map(|name| format!("{name}  ")).unwrap_or_default(), "warning"),
                keywords: format!("{} {folder}", listing.header.id),
                ..Item::new(
                    listing.path.to_string_lossy(),
                    label,
                    format!("{mark}{folder}{:>7} {:>4}", size(listing.bytes), age(listing)),
                )
            }
        };
        list.set(shown.into_iter().map(item).collect());
    }

    fn rename(&self, listing: Listing) -> Picker {
        let listed = self.listed.clone();
        Picker::question("Name", &listing.name.clone().unwrap_or_default(), move |app, name| {
            if app.agent.session().path() == Some(&listing.path) {
                app.agent.set_name(name)?;
            } else {
                Session::open(&listing.path, &listing.header.cwd)?.0.append(Record::Name(name.into()))?;
            }
            let mut listed = listed.lock();
            let same = listed.iter_mut().flatten().filter(|own| own.path == listing.path);
            same.for_each(|own| own.name = Some(name.to_owned()).filter(|name| !name.is_empty()));
            Ok(Flow::Close)
        })
    }

    fn delete(&self, listing: Listing) -> Picker {
        let (listed, title) =
            (self.listed.clone(), format!("Delete \"{}\"?", listing.name.as_ref().unwrap_or(&listing.first_prompt)));
        Picker::menu(&title, &["Keep it", "Delete it for good"], move |_, choice| {
            if choice == 1 {
                listing.delete()?;
                listed.lock().iter_mut().for_each(|all| all.retain(|own| own.path != listing.path));
            }
            Ok(Flow::Close)
        })
    }
}

/// `if_closed` is what follows when no session is chosen.
pub fn resume(app: &App, if_closed: Next) -> Result<Picker> {
    let shelf = app.agent.shelf.clone().context("this run was started with --no-session, and so opens none")?;
    let mut state = Resume::default();
    state.listed = load(shelf.clone(), state.is_everywhere, app.jobs.clone());
    let list = List { actions: ACTIONS, matching: Matching::Words, is_tall: true, ..List::default() };
    Ok(Picker::new(list, move |app, list, picked| {
        let id = list.chosen().unwrap_or_default();
        let chosen = state.listed.lock().iter().flatten().find(|listing| listing.path.to_string_lossy() == id).cloned();
        match (picked, chosen) {
            (Picked::Move, _) => return Ok(Flow::Stay),
            (Picked::Cancel, _) => app.next = if_closed.clone(),
            (Picked::Confirm, Some(listing)) => {
                app.change_session(|agent| async move {
                    agent.open_session(&listing.path).await.map(|()| App::send_first_prompts)
                });
                return Ok(Flow::Close);
            }
            (Picked::Action("tui.input.tab"), _) => {
                state.is_everywhere ^= true;
                state.listed = load(shelf.clone(), state.is_everywhere, app.jobs.clone());
            }
            (Picked::Action("app.session.toggleSort"), _) => state.is_by_size ^= true,
            (Picked::Action("app.session.toggleNamedFilter"), _) => state.is_named_only ^= true,
            (Picked::Action("app.session.togglePath"), _) => state.shows_paths ^= true,
            (Picked::Action("app.session.rename"), Some(listing)) => return Ok(Flow::Open(state.rename(listing))),
            (Picked::Action(_), Some(listing)) => {
                ensure!(
                    app.agent.session().path() != Some(&listing.path),
                    "The session that is open cannot be deleted."
                );
                return Ok(Flow::Open(state.delete(listing)));
            }
            _ => {}
        }
        state.show(app, list);
        Ok(Flow::Stay)
    }))
}

pub fn fork(app: &App) -> Result<Picker> {
    let prompts = app.agent.prompts()?;
    let last = prompts.last().context("there is no prompt to fork from yet")?.0.clone();
    let mut list = List { matching: Matching::Words, ..List::titled("Fork before which prompt?") };
    list.set(prompts.into_iter().map(|(id, text)| Item::new(id, pihost_agent::text::head(&text, 1000), "")).collect());
    list.choose(&last);
    Ok(Picker::new(list, |app, list, picked| {
        let (Picked::Confirm, Some(id)) = (picked, list.chosen()) else { return Ok(Flow::Stay) };
        app.change_session(|agent| async move {
            let prompt = agent.fork_session(&id).await?;
            agent.notify(pihost_agent::Level::Info, "Forked into a new session.");
            Ok(move |app: &mut App| app.editor.put_first((&*prompt).into()))
        });
        Ok(Flow::Close)
    }))
}
