//! How plugins are compiled. `host/cli/build.rs` includes this file, since code loads only under the same settings.

pub fn config() -> wasmtime::Config {
    let mut config = wasmtime::Config::new();
    config.epoch_interruption(true).native_unwind_info(false).generate_address_map(false);
    config
}
