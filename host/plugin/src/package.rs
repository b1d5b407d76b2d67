//! A plugin at rest.

use std::borrow::Cow;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use flate2::bufread::DeflateDecoder;
use pihost_bundle::{COMPONENT, digest};
use pihost_config::Dirs;
use pihost_workspace::real_path;

use crate::library::Bundled;
use crate::manifest::Manifest;
use crate::signed::Signed;

pub struct Package {
    pub manifest: Manifest,
    /// SHA-256 of the component, in hex.
    pub digest: String,
    /// `None` for a bundled plugin. [`crate::Library::open`] leads from it to the same plugin again.
    pub path: Option<PathBuf>,
    pub(crate) code: Code,
}

/// Where a package's component is.
pub(crate) enum Code {
    Bundled(&'static Bundled),
    Unsigned(Vec<u8>),
    Signed(Box<Signed>),
}

impl Package {
    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    pub fn signed(&self) -> Option<&Signed> {
        if let Code::Signed(signed) = &self.code { Some(signed) } else { None }
    }

    /// The component. An installed one is read only now, and checked against its digest.
    pub fn wasm(&self) -> Result<Cow<'_, [u8]>> {
        match &self.code {
            Code::Bundled(bundled) => Ok(inflate(bundled.wasm)?.into()),
            Code::Unsigned(wasm) => Ok(wasm.into()),
            Code::Signed(signed) => {
                let wasm = signed.file(COMPONENT)?;
                ensure!(
                    self.installed().is_none() || digest(&wasm) == self.digest,
                    "its {COMPONENT} was changed after it was installed: its digest does not match. Install it again"
                );
                Ok(wasm)
            }
        }
    }

    pub(crate) fn is_precompiled(&self) -> bool {
        matches!(self.code, Code::Bundled(Bundled { native: Some(_), .. }))
    }

    /// Its machine code, if it is precompiled.
    pub(crate) fn native(&self) -> Result<Option<Vec<u8>>> {
        if let Code::Bundled(bundled) = self.code { bundled.native.map(inflate).transpose() } else { Ok(None) }
    }

    /// A file that a guard asks to read by name is taken to hold its rules.
    pub(crate) fn rule_files(&self, dirs: &Dirs) -> Vec<PathBuf> {
        let wants = &self.manifest.capabilities;
        let named = wants.files.read.iter().filter(|pattern| wants.restrict && !pattern.contains('*'));
        named.map(|file| real_path(&dirs.locate(file))).collect()
    }

    pub fn origin(&self) -> String {
        if let Some(installed) = self.installed() {
            return format!("installed from {}", installed.source);
        }
        self.path.as_ref().map_or_else(|| "bundled".into(), |path| path.display().to_string())
    }
}

fn inflate(deflated: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    DeflateDecoder::new(deflated).read_to_end(&mut bytes)?;
    Ok(bytes)
}
