//! Lines for the user. Whatever they quote, a terminal cannot act on it.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use pihost_agent::text::without_controls;

pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

pub fn say(text: impl AsRef<str>) -> io::Result<()> {
    writeln!(io::stdout(), "{}", without_controls(text.as_ref()))
}

/// To standard error. Unlike `eprintln!`, it does not panic when nobody is reading.
pub fn say_aside(text: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "{}", without_controls(text.as_ref()));
}

/// As [`say_aside`], under pihost's name, and with an error's causes.
pub fn complain(problem: impl Display) {
    say_aside(format!("pihost: {problem:#}"));
}
