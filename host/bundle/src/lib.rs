//! Signed bundles: archives, signatures and install sources.
//!
//! A [`Bundle`] exists only once its signature and every digest have been checked. [`Signers`] says whether the user
//! trusts its [`Signer`], a [`Source`] is where it comes from, the [`Store`] holds those that are installed, and a
//! project's [`Lock`] pins some. What a component asks for is the `plugin` crate's business.

mod archive;
mod bundle;
mod download;
mod extras;
mod lock;
mod registry;
mod signature;
mod signers;
mod source;
mod store;
mod sums;
mod version;

pub use bundle::{Bundle, COMPONENT};
pub use download::Progress;
pub use extras::{EXTRA_FOLDERS, Extra, Kind};
pub use lock::{Lock, Pin};
pub use signature::Signer;
pub use signers::{Signers, Standing};
pub use source::Source;
pub use store::{Installed, Store};
pub use sums::digest;
pub use version::compare_versions;

/// Settings for the property tests, which try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(10), ..Default::default() }
}
