//! Which keys do what: Pi's defaults, under the user's `keybindings.json`.

use std::collections::BTreeMap;

use anyhow::Result;
use pihost_config::{Dirs, read_json};
use serde::Deserialize;
use serde_json::Value;

use crate::terminal::input::canonical;

/// Each line is an id, its keys, what `/hotkeys` says, and its id in early releases of Pi if that was not the last part
/// of today's. The actions after `---` apply only in a list or a search, and so may share keys with any other.
const DEFAULTS: &str = include_str!("bindings.txt");

/// Which way a key moves, through a text or a list.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Back,
    Forward,
}

impl Way {
    /// The next place in a ring of `count`.
    pub fn around(self, at: usize, count: usize) -> usize {
        let count = count.max(1);
        (at + if self == Self::Forward { 1 } else { count - 1 }) % count
    }
}

struct Binding {
    id: &'static str,
    keys: Vec<String>,
    description: &'static str,
    old_id: &'static str,
    is_modal: bool,
}

pub struct Bindings(Vec<Binding>);

/// Checked as it is read, so that an error names its line.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct Keys(Vec<String>);

impl TryFrom<Value> for Keys {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let listed = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        // `$schema` holds an address.
        let is_address = |key: &&Value| key.as_str().is_some_and(|text| text.ends_with(".json"));
        let key = |key: &Value| {
            key.as_str().and_then(canonical).ok_or_else(|| format!("{key} is not a key, such as \"ctrl+x\""))
        };
        listed.iter().filter(|key| !is_address(key)).map(key).collect::<Result<Vec<_>, _>>().map(Self)
    }
}

impl Default for Bindings {
    fn default() -> Self {
        let binding = |line: &'static str, is_modal: bool| {
            let mut fields = line.split('|').map(str::trim);
            let [id, keys, description, old_id]: [&str; 4] = std::array::from_fn(|_| fields.next().unwrap_or_default());
            let old_id = if old_id.is_empty() && !is_modal && !id.contains("altScreen") {
                id.rsplit('.').next().unwrap_or(id)
            } else {
                old_id
            };
            Binding { id, keys: keys.split_whitespace().map(Into::into).collect(), description, old_id, is_modal }
        };
        let parts = DEFAULTS.split("---\n").zip([false, true]);
        Self(parts.flat_map(|(part, is_modal)| part.lines().map(move |line| binding(line, is_modal))).collect())
    }
}

pub fn check_keybindings(dirs: &Dirs) -> Result<()> {
    Bindings::load(dirs).map(drop)
}

impl Bindings {
    /// An id that we do not know is left for Pi.
    pub fn load(dirs: &Dirs) -> Result<Self> {
        let (mut all, mut chosen) =
            (Self::default().0, read_json::<BTreeMap<String, Keys>>(&dirs.agent.join("keybindings.json"))?);
        let own: Vec<_> =
            all.iter().map(|binding| chosen.remove(binding.id).or_else(|| chosen.remove(binding.old_id))).collect();
        // A key that the user has given a new job loses its usual one.
        let moved = all.iter().zip(&own).filter(|(binding, _)| !binding.is_modal).flat_map(|(binding, own)| {
            own.iter().flat_map(|own| &own.0).filter(|key| !binding.keys.contains(key)).cloned()
        });
        let moved: Vec<_> = moved.collect();
        for (binding, own) in all.iter_mut().zip(own) {
            binding.keys.retain(|key| binding.is_modal || !moved.contains(key));
            own.into_iter().for_each(|Keys(keys)| binding.keys = keys);
        }
        Ok(Self(all))
    }

    fn bound_to(&self, key: &str) -> impl Iterator<Item = &Binding> {
        self.0.iter().filter(move |binding| binding.keys.iter().any(|bound| bound == key))
    }

    pub fn is(&self, key: &str, id: &str) -> bool {
        self.bound_to(key).any(|binding| binding.id == id)
    }

    /// What follows `prefix` in the id of the first action that `key` has outside lists and searches.
    pub fn action(&self, key: &str, prefix: &str) -> Option<&'static str> {
        self.bound_to(key).filter(|binding| !binding.is_modal).find_map(|binding| binding.id.strip_prefix(prefix))
    }

    /// As [`Self::action`], within a list or a search.
    pub fn modal_action(&self, key: &str, prefix: &str) -> Option<&'static str> {
        self.bound_to(key).filter(|binding| binding.is_modal).find_map(|binding| binding.id.strip_prefix(prefix))
    }

    /// The action's first key, as people write it.
    pub fn hint(&self, id: &str) -> String {
        self.0
            .iter()
            .find(|binding| binding.id == id)
            .and_then(|binding| binding.keys.first())
            .map_or("(no key)".into(), |key| shown(key))
    }

    /// The keys of each action that has any, and what it does.
    pub fn described(&self) -> impl Iterator<Item = (String, &'static str)> {
        let listed = self.0.iter().filter(|binding| !binding.description.is_empty() && !binding.keys.is_empty());
        listed.map(|binding| {
            (binding.keys.iter().map(|key| shown(key)).collect::<Vec<_>>().join(", "), binding.description)
        })
    }
}

pub fn shown(key: &str) -> String {
    let part = |part: &str| match part {
        "escape" => "Esc".into(),
        _ => part.chars().take(1).flat_map(char::to_uppercase).chain(part.chars().skip(1)).collect::<String>(),
    };
    let shift = if key.len() == 1 && key.starts_with(char::is_uppercase) { "Shift+" } else { "" };
    shift.to_owned() + &key.split('+').map(part).collect::<Vec<_>>().join("+")
}
