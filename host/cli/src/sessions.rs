//! Which session a run uses.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use pihost_config::{Dirs, Settings};
use pihost_session::{Header, Session, Shelf};

use crate::args::Args;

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
    let locate = |name: &str| -> Result<PathBuf> {
        if name.contains('/') || name.ends_with(".jsonl") {
            return Ok(dirs.places.absolute(name));
        }
        shelf.find(name).with_context(|| {
            format!("no session has an id that starts with \"{name}\". Give a file's path, or use -c for the latest.")
        })
    };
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

/// A session runs in the folder where it began. That folder, if it is not this one.
pub fn other_folder(session: &Session, dirs: &Dirs) -> Result<Option<PathBuf>> {
    let began = &session.header().cwd;
    if began.as_os_str().is_empty() || began == dirs.places.cwd.to_string_lossy().as_ref() {
        return Ok(None);
    }
    let gone = || {
        format!(
            "the session began in {}, which is gone. To carry on here, open it with --fork instead",
            began.display()
        )
    };
    Ok(Some(began.canonicalize().with_context(gone)?).filter(|real| *real != dirs.places.cwd))
}
