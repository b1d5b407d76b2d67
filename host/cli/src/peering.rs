//! What the command line says about this agent as a peer.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use pihost_config::{front_matter, read_text};
use pihost_plugin::Peering;
use pihost_workspace::Places;

use crate::args::Args;

pub fn from(args: &Args, typed_at: &Places) -> Peering {
    let named = args
        .system_prompt
        .iter()
        .chain(&args.append_system_prompt)
        .filter(|value| value.to_lowercase().ends_with(".md"));
    let mut files = named.filter_map(|path| read_text(&typed_at.absolute(path)).ok().flatten());
    let persona = files.next().and_then(|text| front_matter::split(&text).ok()).unwrap_or_default().0;
    Peering {
        name: args.name.as_ref().map(|name| name.trim().into()).or(persona.name),
        purpose: persona.description,
        // Agent files also name their colours, which a pool cannot show.
        color: persona.color.filter(|color| color.starts_with('#')),
        server: args.server_url.clone(),
        token: args.auth_token.clone(),
    }
}

/// Blanks these in the arguments that other users see in a process list, where Linux allows it.
pub fn hide_arguments<'a>(secrets: impl IntoIterator<Item = &'a String>) {
    let hide = |secret: &String| {
        let (status, arguments) = (fs::read_to_string("/proc/self/stat").ok()?, fs::read("/proc/self/cmdline").ok()?);
        // `arg_start` is the 48th field, and the 46th after the program's name.
        let start: u64 = status.rsplit_once(") ")?.1.split(' ').nth(45)?.parse().ok()?;
        let memory = File::options().write(true).open("/proc/self/mem").ok()?;
        let whole = format!("{secret}\0");
        let places = arguments.windows(whole.len()).enumerate().filter(|(_, text)| *text == whole.as_bytes());
        places
            .into_iter()
            .try_for_each(|(at, _)| memory.write_all_at(&vec![b'*'; secret.len()], start + at as u64).ok())
    };
    secrets.into_iter().for_each(|secret| _ = hide(secret));
}
