//! Embeds every theme in `themes/`.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let variable = |name| env::var(name).map_err(io::Error::other);
    let folder = Path::new(&variable("CARGO_MANIFEST_DIR")?).join("../../themes").canonicalize()?;
    println!("cargo::rerun-if-changed={}", folder.display());
    let mut files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|ending| ending == "json"));
    files.sort();
    let rows =
        files.iter().map(|file| format!("({:?}, include_str!({file:?})),", file.file_stem().unwrap_or_default()));
    fs::write(Path::new(&variable("OUT_DIR")?).join("themes.rs"), format!("&[{}]", rows.collect::<String>()))
}
