//! Write pihost plugins in Rust.
//!
//! A plugin names one function with [`plugin!`], and registers `async` handlers in it:
//!
//! ```no_run
//! use pihost_sdk::{Result, commands, ui};
//!
//! fn init() -> Result {
//!     commands::add("greet", "Say hello", async |_arguments| {
//!         if let Some(name) = ui::input("Who is there?", "Your name").await {
//!             ui::info(format!("Hello, {name}!"));
//!         }
//!         Ok(())
//!     })?;
//!     Ok(())
//! }
//! ```
//!
//! - Each call of a handler is a task of its own, on one thread. One that waits holds up no other.
//! - When the host gives up on a request, as when the user aborts, its task is dropped. Dropping a future stops the
//!   dialog, timer, program or HTTP request behind it.
//! - A handler's error goes to the host: a tool gives an error result, a guard blocks, and anything else is reported.
//! - Handlers share data through [`Shared`].
//!
//! The crate also compiles natively, so that a plugin's own logic and views can be unit-tested. Calling the host there
//! panics.

pub mod agents;
pub mod bus;
pub mod channels;
pub mod checkpoints;
pub mod commands;
pub mod conversation;
pub mod detached;
mod error;
mod events;
pub mod files;
pub mod guard;
pub mod http;
mod json;
pub mod launcher;
pub mod models;
pub mod programs;
pub mod runtime;
pub mod schema;
pub mod servers;
pub mod session;
mod shared;
pub mod steer;
pub mod task;
pub mod time;
pub mod tools;
pub mod ui;
pub mod view;

pub use error::{Context, Error, ErrorKind, Result};
pub use events::Subscription;
pub use json::Json;
pub use serde_json::{Value, json};
pub use shared::Shared;

/// The contract's functions as they are. Wakes for handles made through these are ignored.
pub use bindings::pihost::plugin as raw;

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        world: "plugin",
        pub_export_macro: true,
        default_bindings_module: "pihost_sdk::bindings",
        additional_derives: [PartialEq],
    });
}

/// The two exports. [`plugin!`] calls them.
#[doc(hidden)]
pub mod exports {
    use crate::{Result, events, raw, task};

    pub fn init(init: fn() -> Result) -> Result<(), String> {
        std::panic::set_hook(Box::new(|panic| raw::runtime::last_words(&panic.to_string())));
        init().map_err(|error| error.message)?;
        task::run_ready();
        Ok(())
    }

    pub fn wake(handle: u32) {
        events::deliver(handle);
        task::run_ready();
    }
}

/// Makes the crate a plugin that starts with this `fn() -> Result`, and embeds the `plugin.yaml` beside `Cargo.toml`.
#[macro_export]
macro_rules! plugin {
    ($init:path) => {
        const _: fn() -> $crate::Result = $init;

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            const MANIFEST: &[u8] = include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/plugin.yaml"));
            const START: fn() -> $crate::Result = $init;

            #[unsafe(link_section = "pihost-manifest")]
            static MANIFEST_SECTION: [u8; MANIFEST.len()] = *MANIFEST.first_chunk().unwrap();

            struct PihostExports;

            impl $crate::bindings::Guest for PihostExports {
                fn init() -> ::core::result::Result<(), ::std::string::String> {
                    $crate::exports::init(START)
                }

                fn wake(handle: u32) {
                    $crate::exports::wake(handle)
                }
            }

    $crate::bindings::export!(PihostExports with_types_in $crate::bindings);
        };
    };
}

fn strings(items: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}
