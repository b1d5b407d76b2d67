//! `shell::analyze`, on scripts that are never run.

#![allow(clippy::unwrap_used, reason = "a test's helpers may panic too")]

mod examples;
mod hostile;
mod respellings;

use std::fs;

use pihost_workspace::{Effects, Places, shell};
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

struct Scratch {
    _folder: TempDir,
    places: Places,
}

impl Scratch {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let places = Places { cwd: root.join("project"), home: root.join("home") };
        fs::create_dir_all(places.cwd.join("src")).unwrap();
        fs::create_dir_all(places.cwd.join(".git")).unwrap();
        fs::create_dir_all(&places.home).unwrap();
        [".env", "a.txt", "b.txt", "src/main.rs"].iter().for_each(|file| fs::write(places.cwd.join(file), "").unwrap());
        std::os::unix::fs::symlink(".env", places.cwd.join("link")).unwrap();
        Self { _folder: folder, places }
    }

    fn analyze(&self, script: &str) -> Effects {
        shell::analyze(script, &self.places, &|name| (name == "OUT").then(|| "dist".into()))
    }

    /// The paths, with `+` for all that is beneath, and then the doubts.
    fn summary(&self, script: &str) -> String {
        let effects = self.analyze(script);
        let paths = effects.paths.iter().map(|access| {
            let path = if access.path == self.places.cwd { ".".into() } else { self.places.short(&access.path) };
            format!("{:?} {path}{}", access.action, if access.recursive { "+" } else { "" })
        });
        paths.chain(effects.doubts.iter().map(|doubt| format!("{:?}?", doubt.kind))).collect::<Vec<_>>().join(", ")
    }
}

/// `PROPTEST_CASES` makes a longer run.
fn seeded(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
