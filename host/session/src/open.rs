//! The ways to come by a session: new, from a file, or as a copy.

use std::io::{BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::entry::{Header, Record};
use crate::file::{self, SessionFile};
use crate::{Session, load, migrate};

/// A session, and descriptions of any damage that was found in it.
pub type Opened = (Session, Vec<String>);

fn read_current(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file::open_regular(path, false)?.read_to_end(&mut bytes)?;
    migrate::migrate(bytes)
}

impl Session {
    /// A new session. Its file, if it is to have one, appears with its first message.
    pub fn create(header: Header, path: Option<PathBuf>) -> Self {
        let file = SessionFile::planned(path, header.line());
        Self::assemble(header, Vec::new(), file)
    }

    /// Opens and locks a session. A blank file becomes a new one, in `cwd`.
    pub fn open(path: &Path, cwd: &Path) -> Result<Opened> {
        let open = || -> Result<_> {
            let mut handle = file::open_regular(path, true)?;
            file::lock(&handle)?;
            let Some((header, ..)) = load::read_header(&mut BufReader::new(&handle))? else {
                let (header, mut file) = (Header::new(cwd, None), SessionFile::opened(path, handle)?);
                file.queue(&header.line());
                return Ok((Self::assemble(header, Vec::new(), file), Vec::new()));
            };
            if !migrate::is_current(&header)? {
                handle = file::replace(path, &read_current(path)?)?;
            }
            handle.rewind()?;
            let loaded = load::parse(BufReader::new(&handle))?;
            let warnings = loaded.damage.iter().map(|damage| format!("{}: {damage}", path.display())).collect();
            Ok((Self::at_last_entry(loaded, SessionFile::opened(path, handle)?)?, warnings))
        };
        open().with_context(|| format!("cannot open the session {}", path.display()))
    }

    /// A session in memory, which leaves its file unlocked and as it is.
    pub fn read(path: &Path) -> Result<Opened> {
        read_current(path)
            .and_then(Self::from_bytes)
            .with_context(|| format!("cannot read the session {}", path.display()))
    }

    pub(crate) fn from_bytes(mut bytes: Vec<u8>) -> Result<Opened> {
        let mut loaded = load::parse(&bytes[..])?;
        bytes.extend((!bytes.ends_with(b"\n")).then_some(b'\n'));
        let damage = std::mem::take(&mut loaded.damage);
        Ok((Self::at_last_entry(loaded, SessionFile::planned(None, bytes))?, damage))
    }

    fn at_last_entry(loaded: load::Loaded, file: SessionFile) -> Result<Self> {
        let mut session = Self::assemble(loaded.header, loaded.entries, file);
        session.move_to(session.entries.len().checked_sub(1))?;
        Ok(session)
    }

    /// Copies every entry of `source` into a new session at `path`.
    pub fn fork(source: &Path, mut header: Header, path: &Path) -> Result<Opened> {
        let mut copy = || -> Result<_> {
            header.parent_session = Some(std::path::absolute(source)?);
            Self::from_bytes([&header.line(), load::split_header(&read_current(source)?)?.1].concat())
        };
        let (mut session, warnings) =
            copy().with_context(|| format!("cannot fork the session {}", source.display()))?;
        session.keep_at(path.into())?;
        Ok((session, warnings))
    }

    /// Gives a session that is in memory a file, which must not exist yet.
    pub fn keep_at(&mut self, path: PathBuf) -> Result<()> {
        self.file.path = Some(path);
        let kept = if self.entries.iter().any(|entry| entry.message().is_some()) { self.flush() } else { Ok(()) };
        // Half a copy would pass for the newest session.
        if let Some(path) = self.path().filter(|_| kept.is_err() && self.file.exists()) {
            let _ = std::fs::remove_file(path);
        }
        kept
    }

    /// A session file's text: `header`, and the path from the root to `leaf`.
    pub fn path_as_file(&self, leaf: Option<usize>, header: &Header) -> Result<Vec<u8>> {
        let mut bytes = header.line();
        for entry in self.path_to(leaf).into_iter().map(|at| &self.entries[at]) {
            let (line, parent) = (self.line(entry)?, entry.parent.map(|at| self.entries[at].id.clone()));
            // An entry whose parent was lost to damage has been given another, which the copy must name.
            if load::read_entry(&line)?.1 == parent {
                bytes.extend(line);
            } else {
                let mut relinked = self.json(entry)?;
                relinked["parentId"] = parent.into();
                serde_json::to_writer(&mut bytes, &relinked)?;
            }
            bytes.push(b'\n');
        }
        Ok(bytes)
    }

    /// A session in memory that holds the path from the root to `leaf`, with its labels and this one's name.
    pub fn copy_path(&self, leaf: Option<usize>, header: Header) -> Result<Self> {
        let bytes = self.path_as_file(leaf, &Header { parent_session: self.path().map(Into::into), ..header })?;
        let (mut copy, labels, path) = (Self::from_bytes(bytes)?.0, self.labels(), self.path_to(leaf));
        let copied = copy.labels();
        let differing =
            path.iter().map(|at| self.entries[*at].id.as_str()).filter(|id| labels.get(id) != copied.get(id));
        let mut records: Vec<_> = differing
            .map(|id| Record::Label { target: id.into(), label: labels.get(id).map(|label| label.to_string()) })
            .collect();
        records.extend(self.name().filter(|name| copy.name() != Some(name)).map(|name| Record::Name(name.into())));
        records.into_iter().try_for_each(|record| copy.append(record))?;
        Ok(copy)
    }
}
