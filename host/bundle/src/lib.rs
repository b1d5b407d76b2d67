//! Signed bundles: archives, signatures and install sources.
