//! When a bundled plugin loads by itself: the manifest's `default-if`.

use pihost_config::{Settings, read_jsonc};
use pihost_workspace::Places;
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "`default-if` takes `config` and `lists`, or `within`")]
pub enum Condition {
    /// The user's file of this name, or a trusted project's, has an entry under the key `lists`.
    Configured { config: String, lists: String },
    /// The project's folder, or one above it, holds a file or folder of this name.
    Within { within: String },
}

impl Condition {
    pub(crate) fn holds(&self, settings: &Settings, places: &Places) -> bool {
        match self {
            // A file that cannot be read counts, so that the plugin gets to say what is wrong with it.
            Self::Configured { config, lists } => settings.layers.iter().any(|layer| {
                read_jsonc::<Value>(&layer.join(config)).map_or(true, |file| match &file[lists] {
                    Value::Object(entries) => !entries.is_empty(),
                    Value::Array(entries) => !entries.is_empty(),
                    other => !other.is_null(),
                })
            }),
            Self::Within { within } => places.cwd.ancestors().any(|folder| folder.join(within).exists()),
        }
    }
}
