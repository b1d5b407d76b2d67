//! The host's side of `wit/`.

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "plugin",
    exports: { default: async },
    additional_derives: [PartialEq],
});

pub(crate) use pihost::plugin as wit;
