//! The bytes of a plugin: what they must be, and the manifest inside them.

use anyhow::{Context, Result, ensure};
use wasm_encoder::{ComponentSection, CustomSection};
use wasmparser::{Parser, Payload};

use crate::manifest::Manifest;

pub(crate) const MAX_COMPONENT_BYTES: u64 = 256 << 20;
const MANIFEST_SECTION: &str = "pihost-manifest";
const CONTRACT: &str = "pihost:plugin";
/// Components that were built for any release of this series can be linked. A test compares it with `wit/`.
const CONTRACT_SERIES: &str = "0.1.";

pub(crate) fn check_is_component(wasm: &[u8]) -> Result<()> {
    ensure!(
        !Parser::is_core_wasm(wasm),
        "it is a core WebAssembly module, not a component. Build it with `pihost plugin build`"
    );
    ensure!(
        Parser::is_component(wasm),
        "it is not a WebAssembly component. A plugin is the .wasm file that `pihost plugin build` writes"
    );
    Ok(())
}

/// The manifest's text, and what it says.
pub(crate) fn manifest_of(wasm: &[u8]) -> Result<(&str, Manifest)> {
    let text = embedded_manifest(wasm)?
        .context("it has no manifest. Build it with `pihost plugin build`, which embeds plugin.yaml")?;
    Ok((text, Manifest::parse(text).context("its manifest is invalid")?))
}

/// A toolchain may leave the manifest in the component or in a module inside it. The last one counts.
fn embedded_manifest(wasm: &[u8]) -> Result<Option<&str>> {
    let mut found = None;
    for payload in Parser::new(0).parse_all(wasm) {
        if let Payload::CustomSection(section) = payload.context("it is damaged. Build or download it again")?
            && section.name() == MANIFEST_SECTION
        {
            found = Some(str::from_utf8(section.data()).context("its manifest is not UTF-8")?);
        }
    }
    Ok(found)
}

/// Turns a compiler's output into a plugin: a component that carries `manifest`.
pub fn finish_component(built: &[u8], manifest: &str) -> Result<Vec<u8>> {
    let mut component = if Parser::is_core_wasm(built) {
        wit_component::ComponentEncoder::default().validate(true).module(built)?.encode()?
    } else {
        built.to_vec()
    };
    if embedded_manifest(&component)? != Some(manifest) {
        CustomSection { name: MANIFEST_SECTION.into(), data: manifest.as_bytes().into() }
            .append_to_component(&mut component);
    }
    Ok(component)
}

/// Linking would fail too, but only after compiling, and without saying why.
pub(crate) fn check_contract(wasm: &[u8]) -> Result<()> {
    for payload in Parser::new(0).parse_all(wasm) {
        let Payload::ComponentImportSection(imports) = payload? else { continue };
        for import in imports {
            let (interface, version) = import?.name.name.split_once('@').unwrap_or_default();
            ensure!(
                interface.split('/').next() != Some(CONTRACT) || version.starts_with(CONTRACT_SERIES),
                "it was built for version {version} of the plugin contract, {CONTRACT}, and this pihost knows only \
                 {CONTRACT_SERIES}x. Upgrade pihost, or get a build for that version"
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_contract_is_that_of_the_wit() {
        assert!(include_str!("../../../wit/world.wit").starts_with(&format!("package {CONTRACT}@{CONTRACT_SERIES}")));
    }
}
