//! Which session a run uses.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use pihost_config::{Dirs, Settings};
use pihost_session::{Header, Session, Shelf};

use crate::args::Args;
use crate::stdio::{complain, say};

pub fn shelf(args: &Args, dirs: &Dirs, settings: &Settings) -> Shelf {
    let variable = std::env::var("PI_CODING_AGENT_SESSION_DIR").ok().filter(|folder| !folder.is_empty());
    let chosen = args.session_dir.as_ref().or(variable.as_ref()).or(settings.session_dir.as_ref());
    Shelf::new(&dirs.agent, chosen.map(|folder| dirs.places.absolute(folder)), &dirs.places.cwd)
}

/// The session, and any warnings about its file.
pub fn open(args: &Args, dirs: &Dirs, shelf: &Shelf) -> Result<(Session, Vec<String>)> {
    if let Some(id) = &args.session_id {
        let is_plain = id.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter));
        ensure!(
            is_plain && id.len() <= 128 && id.starts_with(char::is_alphanumeric) && id.ends_with(char::is_alphanumeric),
            "{id:?} is not a session id: use letters and digits, with . _ or - between them"
        );
    }
    let locate = |name: &str| locate(name, dirs, shelf);
    let header = Header::new(&dirs.places.cwd, args.session_id.clone());
    let fresh = shelf.path_for(&header);
    let path = match (&args.fork, &args.session, &args.session_id) {
        _ if args.no_session => return Ok((Session::create(header, None), Vec::new())),
        (Some(source), ..) => return Session::fork(&locate(source)?, header, &fresh),
        (_, Some(name), _) => Some(locate(name)?),
        (_, _, Some(id)) => shelf.with_id(id),
        _ => args.resume_latest.then(|| shelf.latest()).flatten(),
    };
    match path {
        Some(path) if path.exists() => Session::open(&path, &dirs.places.cwd),
        path => Ok((Session::create(header, Some(path.unwrap_or(fresh))), Vec::new())),
    }
}

/// `--export SESSION [FILE]`.
pub fn export(name: &str, args: &Args, dirs: &Dirs, shelf: &Shelf) -> Result<u8> {
    let source = locate(name, dirs, shelf)?;
    let (session, warnings) = Session::read(&source)?;
    warnings.iter().for_each(complain);
    let usual = format!("pi-session-{}.html", source.file_stem().unwrap_or_default().to_string_lossy());
    let written = pihost_agent::export(&session, Some(args.words.first().unwrap_or(&usual)), &dirs.places)?;
    say(format!("Exported to: {}", dirs.places.short(&written)))?;
    Ok(0)
}

fn locate(name: &str, dirs: &Dirs, shelf: &Shelf) -> Result<PathBuf> {
    if name.contains('/') || name.ends_with(".jsonl") {
        return Ok(dirs.places.absolute(name));
    }
    shelf.find(name).with_context(|| {
        format!("no session has an id that starts with \"{name}\". Give a file's path, or use -c for the latest.")
    })
}
