//! From paths as they are written to the files that they reach.

use std::fs;
use std::path::{Component, Path, PathBuf};

/// The kernel's own limit on links in one path.
const MAX_LINKS: u32 = 40;

#[derive(Clone, Debug)]
pub struct Places {
    pub cwd: PathBuf,
    pub home: PathBuf,
}

impl Places {
    /// Makes `written` absolute. `~` and `file://` are understood.
    pub fn absolute(&self, written: &str) -> PathBuf {
        if let Some(path) = url::Url::parse(written)
            .ok()
            .filter(|_| written.starts_with("file://"))
            .and_then(|url| url.to_file_path().ok())
        {
            return path;
        }
        match written.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => self.home.join(rest.trim_start_matches('/')),
            _ => self.cwd.join(written),
        }
    }

    /// `path` as a person would write it from the project's folder.
    pub fn short(&self, path: &Path) -> String {
        match (path.strip_prefix(&self.cwd), path.strip_prefix(&self.home)) {
            (Ok(inside), _) if !inside.as_os_str().is_empty() => inside.display().to_string(),
            (_, Ok(inside)) => Path::new("~").join(inside).display().to_string().trim_end_matches('/').to_owned(),
            _ => path.display().to_string(),
        }
    }
}

/// Resolves every symbolic link in an absolute path, even where the path or a link's target does not exist yet.
pub fn real_path(path: &Path) -> PathBuf {
    fn follow(path: &Path, real: &mut PathBuf, links_left: &mut u32) {
        for component in path.components() {
            step(real, component);
            if *links_left > 0
                && matches!(component, Component::Normal(_))
                && let Ok(target) = fs::read_link(&real)
            {
                *links_left -= 1;
                real.pop();
                follow(&target, real, links_left);
            }
        }
    }
    let mut real = PathBuf::new();
    follow(path, &mut real, &mut { MAX_LINKS });
    real
}

/// Removes `.` and `..` without looking at the disk.
pub fn lexical(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    path.components().for_each(|component| step(&mut clean, component));
    clean
}

fn step(path: &mut PathBuf, component: Component) {
    match component {
        Component::CurDir => {}
        Component::ParentDir => _ = path.pop(),
        _ => path.push(component),
    }
}

/// Serde's own form of a path is text, and a file's name may be any bytes.
pub(crate) mod any_names {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Deserialize, Serialize)]
    #[serde(untagged)]
    enum Name {
        Text(String),
        Bytes(OsString),
    }

    pub fn serialize<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
        let name = |path: &PathBuf| OsString::from(path).into_string().map_or_else(Name::Bytes, Name::Text);
        serializer.collect_seq(paths.iter().map(name))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
        let path = |name| match name {
            Name::Text(text) => text.into(),
            Name::Bytes(bytes) => bytes.into(),
        };
        Ok(Vec::deserialize(deserializer)?.into_iter().map(path).collect())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_resolve_before_dot_dot_and_even_when_they_dangle() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("a/b")).unwrap();
        symlink("a/b", root.join("link")).unwrap();
        symlink("../missing", root.join("a/dangling")).unwrap();
        symlink("loop", root.join("loop")).unwrap();
        assert_eq!(real_path(&root.join("link/../new")), root.join("a/new"));
        assert_eq!(real_path(&root.join("absent/../a/dangling")), root.join("missing"));
        assert_eq!(real_path(&root.join("loop")), root.join("loop"));
    }

    #[test]
    fn home_and_file_urls() {
        let places = Places { cwd: "/p".into(), home: "/h".into() };
        for (written, path) in
            [("~", "/h"), ("~/a", "/h/a"), ("~a", "/p/~a"), ("file:///a%20b", "/a b"), ("a%20b", "/p/a%20b")]
        {
            assert_eq!(places.absolute(written), Path::new(path));
        }
    }
}
