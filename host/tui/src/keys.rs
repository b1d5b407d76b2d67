//! Keys by the names that keybindings.json gives them.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

/// Such as `a`, `A`, `space`, `shift+tab` or `ctrl+shift+p`.
pub(crate) fn name(key: &KeyEvent) -> String {
    let held = |modifier| key.modifiers.contains(modifier);
    let (is_chord, mut shift) = (held(KeyModifiers::CONTROL) || held(KeyModifiers::ALT), held(KeyModifiers::SHIFT));
    let base = match key.code {
        KeyCode::Char(' ') => "space".into(),
        KeyCode::Char(letter) if is_chord => letter.to_lowercase().to_string(),
        KeyCode::Char(letter) => return letter.into(),
        KeyCode::BackTab => {
            shift = true;
            "tab".into()
        }
        KeyCode::Esc => "escape".into(),
        KeyCode::PageUp => "pageUp".into(),
        KeyCode::PageDown => "pageDown".into(),
        KeyCode::F(number) => format!("f{number}"),
        other => format!("{other:?}").to_lowercase(),
    };
    let modifiers = [(held(KeyModifiers::CONTROL), "ctrl+"), (shift, "shift+"), (held(KeyModifiers::ALT), "alt+")];
    modifiers.iter().filter(|(is_held, _)| *is_held).map(|(_, name)| *name).collect::<String>() + &base
}
