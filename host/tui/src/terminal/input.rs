//! Turns the bytes that a terminal sends into keys, pastes, mouse events and replies.
//!
//! It knows the legacy encodings, xterm's `modifyOtherKeys`, which tmux uses, and Kitty's keyboard protocol.

const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
/// The bits of a key's modifiers, and their names, in the order in which they are written.
const MODIFIERS: [(u32, &str); 4] = [(CTRL, "ctrl+"), (SHIFT, "shift+"), (ALT, "alt+"), (SUPER, "super+")];
const SHIFT: u32 = 1;
const ALT: u32 = 2;
const CTRL: u32 = 4;
const SUPER: u32 = 8;

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// By its name in keybindings.json, such as `a`, `A`, `space`, `pageUp` or `ctrl+shift+p`.
    Key(String),
    Paste(String),
    /// With its row and column, from zero.
    Mouse(Mouse, usize, usize),
    /// The terminal's answer about its background.
    Background {
        is_light: bool,
    },
    Resize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mouse {
    Press,
    Drag,
    Release,
    WheelUp,
    WheelDown,
}

/// The character that a key types, if it types one.
pub fn typed(key: &str) -> Option<char> {
    if key == "space" { Some(' ') } else { key.parse().ok() }
}

fn key(base: &str, modifiers: u32) -> Option<Input> {
    let is_chord = modifiers & (CTRL | ALT | SUPER) != 0;
    let (base, modifiers) = match typed(base) {
        Some(letter) if is_chord && letter.is_uppercase() => (base.to_lowercase(), modifiers | SHIFT),
        Some(_) if !is_chord && modifiers & SHIFT != 0 && base != "space" => (base.to_uppercase(), 0),
        Some(_) if !is_chord => (base.into(), 0),
        _ => (base.into(), modifiers),
    };
    let held = MODIFIERS.iter().filter(|(bit, _)| modifiers & bit != 0).map(|(_, name)| *name);
    Some(Input::Key(held.collect::<String>() + &base))
}

/// A key as the user wrote it, under the name that [`Input::Key`] would give it.
pub fn canonical(written: &str) -> Option<String> {
    const NAMED: &str =
        "escape enter tab space backspace delete insert clear home end pageUp pageDown up down left right";
    let lower = written.trim().to_lowercase();
    let split = lower[..lower.floor_char_boundary(lower.len().saturating_sub(1))].rfind('+').map_or(0, |plus| plus + 1);
    let bit = |name| MODIFIERS.iter().find(|(_, known)| *known == name).map(|(bit, _)| *bit);
    let modifiers = lower[..split].split_inclusive('+').try_fold(0, |held, name| Some(held | bit(name)?))?;
    let base = match &lower[split..] {
        "esc" => "escape",
        "return" => "enter",
        base if typed(base).is_some() || base.strip_prefix('f').is_some_and(|number| number.parse::<u8>().is_ok()) => {
            base
        }
        base => NAMED.split(' ').find(|name| name.eq_ignore_ascii_case(base))?,
    };
    if let Input::Key(name) = key(base, modifiers)? { Some(name) } else { None }
}

fn key_of_code(code: u32, modifiers: u32) -> Option<Input> {
    const KEYPAD: &str =
        "0 1 2 3 4 5 6 7 8 9 . / * - + enter = , left right up down pageUp pageDown home end insert delete";
    match code {
        9 => key("tab", modifiers),
        13 => key("enter", modifiers),
        27 => key("escape", modifiers),
        32 => key("space", modifiers),
        8 | 127 => key("backspace", modifiers),
        0 => key("space", modifiers | CTRL),
        31 => key("-", modifiers | CTRL),
        1..=26 => key_of_code(code + 96, modifiers | CTRL),
        28..=30 => key_of_code(code + 64, modifiers | CTRL),
        57399..=57426 => key(KEYPAD.split(' ').nth(code as usize - 57399)?, modifiers),
        57344..=57454 => None,
        _ => key(char::from_u32(code).filter(|letter| !letter.is_control())?.encode_utf8(&mut [0; 4]), modifiers),
    }
}

fn key_of_letter(letter: u8, modifiers: u32) -> Option<Input> {
    let names = ["up", "down", "right", "left", "clear", "end", "home", "f1", "f2", "f3", "f4", "enter"];
    key(names[b"ABCDEFHPQRSM".iter().position(|known| *known == letter)?], modifiers)
}

fn control_sequence(parameters: &str, last: u8) -> Option<Input> {
    let field = |at: usize, part: usize| {
        parameters.trim_start_matches('<').split(';').nth(at)?.split(':').nth(part)?.parse::<u32>().ok()
    };
    let modifiers = field(1, 0).unwrap_or(1).saturating_sub(1) & 15;
    match last {
        b'M' | b'm' if parameters.starts_with('<') => {
            let kind = match field(0, 0)? & !28 {
                0 if last == b'm' => Mouse::Release,
                0 => Mouse::Press,
                32 => Mouse::Drag,
                64 => Mouse::WheelUp,
                65 => Mouse::WheelDown,
                _ => return None,
            };
            Some(Input::Mouse(kind, field(2, 0)?.saturating_sub(1) as usize, field(1, 0)?.saturating_sub(1) as usize))
        }
        // A reply to some query, or a key's release.
        _ if parameters.starts_with(['?', '>', '<', '=']) || field(1, 1) == Some(3) => None,
        // On a layout that is not Latin, a chord goes by the letter that the key has on a US one.
        b'u' => key_of_code(
            field(0, 2).filter(|_| field(0, 0) > Some(127) && modifiers > SHIFT).or(field(0, 0))?,
            modifiers,
        ),
        b'Z' => key("tab", SHIFT),
        b'~' => match field(0, 0)? {
            27 => key_of_code(field(2, 0)?, modifiers),
            code @ 1..=8 => key(
                ["home", "insert", "delete", "end", "pageUp", "pageDown", "home", "end"][code as usize - 1],
                modifiers,
            ),
            code => key(
                &format!(
                    "f{}",
                    [11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 23, 24].iter().position(|known| *known == code)? + 1
                ),
                modifiers,
            ),
        },
        letter => key_of_letter(letter, modifiers),
    }
}

/// `rgb:RRRR/GGGG/BBBB`, with one to four digits in each.
fn background(colour: &str) -> Option<Input> {
    let level = |digits: &str| Some(f32::from(u8::from_str_radix(digits.get(..1)?, 16).ok()?) / 15.0);
    let levels = colour
        .split_once(':')?
        .1
        .split('/')
        .zip([0.3, 0.59, 0.11])
        .map(|(digits, weight)| Some(level(digits)? * weight));
    Some(Input::Background { is_light: levels.sum::<Option<f32>>()? > 0.5 })
}

/// The first input in `bytes`, if it means anything, and its length. `None` if it is not all there.
fn first(bytes: &[u8], modifiers: u32) -> Option<(Option<Input>, usize)> {
    match bytes {
        [] | [0x1b] | [0x1b, b'O'] => None,
        [0x1b, b'[', rest @ ..] => {
            let end = rest.iter().position(|byte| !(0x20..0x40).contains(byte))?;
            let input = control_sequence(str::from_utf8(&rest[..end]).ok()?, rest[end]);
            // Some terminals send Alt as an Escape before the whole sequence.
            let input = match input {
                Some(Input::Key(name)) if modifiers == ALT => canonical(&format!("alt+{name}")).map(Input::Key),
                other => other,
            };
            Some((input, end + 2 + usize::from(rest[end] >= 0x40)))
        }
        [0x1b, b'O', letter, ..] => Some((key_of_letter(*letter, modifiers), 3)),
        [0x1b, b']', rest @ ..] | [0x1b, b'_', rest @ ..]
            if rest.first().is_none_or(|byte| b"0123456789G".contains(byte)) =>
        {
            let end = rest.iter().position(|byte| [0x07, 0x1b].contains(byte))?;
            let length = end + if rest[end] == 0x1b { rest.get(end + 1).map(|_| 4)? } else { 3 };
            Some((str::from_utf8(&rest[..end]).ok().and_then(|text| background(text.strip_prefix("11;")?)), length))
        }
        [0x1b, 0x1b] => None,
        [0x1b, 0x1b, next, ..] if !b"[O".contains(next) || bytes[1..].starts_with(b"\x1b[<") => {
            Some((key("escape", 0), 1))
        }
        [0x1b, ..] if modifiers == ALT => Some((key("escape", 0), 0)),
        [0x1b, 0x1b, ..] => escaped(bytes),
        [0x1b, rest @ ..] => first(rest, ALT).map(|(input, length)| (input, length + 1)),
        _ => {
            let chunk = bytes[..bytes.len().min(4)].utf8_chunks().next()?;
            match chunk.valid().chars().next() {
                Some(letter) => Some((key_of_code(letter.into(), modifiers), letter.len_utf8())),
                None if chunk.invalid().len() == bytes.len() => None,
                None => Some((None, chunk.invalid().len())),
            }
        }
    }
}

/// Two Escapes and a sequence: Alt with an arrow, or else Escape and then the sequence.
fn escaped(bytes: &[u8]) -> Option<(Option<Input>, usize)> {
    match bytes.get(3)? {
        b'A'..=b'D' => first(&bytes[1..], ALT).map(|(input, length)| (input, length + 1)),
        _ => Some((key("escape", 0), 1)),
    }
}

#[derive(Default)]
pub struct Decoder {
    bytes: Vec<u8>,
    /// How many of them have been decoded.
    taken: usize,
    /// How far an unfinished paste has been searched for its end.
    searched: usize,
}

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.bytes.drain(..std::mem::take(&mut self.taken));
        self.bytes.extend_from_slice(bytes);
    }

    pub fn pop(&mut self) -> Option<Input> {
        loop {
            let bytes = &self.bytes[self.taken..];
            if let Some(pasted) = bytes.strip_prefix(PASTE_START) {
                let Some(end) = pasted[self.searched..].windows(PASTE_END.len()).position(|window| window == PASTE_END)
                else {
                    self.searched = pasted.len().saturating_sub(PASTE_END.len());
                    return None;
                };
                let end = end + std::mem::take(&mut self.searched);
                self.taken += PASTE_START.len() + end + PASTE_END.len();
                return Some(Input::Paste(String::from_utf8_lossy(&pasted[..end]).into()));
            }
            let (input, length) = first(bytes, 0)?;
            self.taken += length;
            if input.is_some() {
                return input;
            }
        }
    }

    /// Whether what is left could be a key by itself, or the start of a longer one.
    pub fn is_undecided(&self) -> bool {
        let left = &self.bytes[self.taken..];
        left.starts_with(b"\x1b") && !left.starts_with(PASTE_START)
    }

    /// Nothing more has come, so what is left is all there is.
    pub fn decide(&mut self) -> Option<Input> {
        let (input, length) = match self.bytes[self.taken..] {
            [0x1b] | [0x1b, 0x1b, ..] => (key("escape", 0), 1),
            [0x1b, letter] => (key_of_code(letter.into(), ALT), 2),
            ref broken => (None, broken.len()),
        };
        self.taken += length;
        input
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const KEYS: [(&str, &str); 22] = [
        ("a", "a"),
        ("語", "語"),
        (" ", "space"),
        ("\r", "enter"),
        ("\n", "ctrl+j"),
        ("\x1f", "ctrl+-"),
        ("\x1d", "ctrl+]"),
        ("\x1b\r", "alt+enter"),
        ("\x1bb", "alt+b"),
        ("\x1b\x7f", "alt+backspace"),
        ("\x1b\x1b[A", "alt+up"),
        ("\x1bOH", "home"),
        ("\x1b[Z", "shift+tab"),
        ("\x1b[1;6A", "ctrl+shift+up"),
        ("\x1b[5~", "pageUp"),
        ("\x1b[15~", "f5"),
        ("\x1b[27u", "escape"),
        ("\x1b[13;130u", "shift+enter"),
        ("\x1b[112:80;6u", "ctrl+shift+p"),
        ("\x1b[1089::99;5u", "ctrl+c"),
        ("\x1b[27;2;13~", "shift+enter"),
        ("\x1b[27;2;76~", "L"),
    ];

    fn decoded(bytes: &[u8], step: usize) -> Vec<Input> {
        let (mut decoder, mut inputs) = (Decoder::default(), Vec::new());
        for chunk in bytes.chunks(step) {
            decoder.feed(chunk);
            inputs.extend(std::iter::from_fn(|| decoder.pop()));
        }
        inputs
    }

    #[test]
    fn pastes_mice_and_replies() {
        let bytes =
            b"\x1b[200~a\x1b[Ab\x1b[201~\x1b[<0;3;2M\x1b[?62c\x1b]11;rgb:ffff/fafa/eeee\x1b\\\x1b\x1b[200~c\x1b[201~";
        let meant = [
            Input::Paste("a\x1b[Ab".into()),
            Input::Mouse(Mouse::Press, 1, 2),
            Input::Background { is_light: true },
            Input::Key("escape".into()),
            Input::Paste("c".into()),
        ];
        assert_eq!([decoded(bytes, 1), decoded(bytes, 99)], [meant.clone(), meant]);
    }

    #[test]
    fn written_keys_get_the_same_names() {
        let names = ["Shift+Ctrl+P", "shift+l", "Esc", "ctrl++", "PAGEUP", "hyper+a", "ctrl+"].map(canonical);
        let meant = [Some("ctrl+shift+p"), Some("L"), Some("escape"), Some("ctrl++"), Some("pageUp"), None, None];
        assert_eq!(names.each_ref().map(Option::as_deref), meant);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..ProptestConfig::default() })]

        #[test]
        fn keys_survive_any_split(keys in prop::collection::vec(prop::sample::select(&KEYS[..]), 0..20), step in 1usize..9) {
            let bytes: String = keys.iter().map(|(bytes, _)| *bytes).collect();
            let meant: Vec<_> = keys.iter().map(|(_, name)| Input::Key((*name).into())).collect();
            prop_assert_eq!(decoded(bytes.as_bytes(), step), meant);
        }

        #[test]
        fn noise_never_jams_the_keyboard(noise in prop::collection::vec(prop::sample::select(&b"\x1b\x1b[]O_<;:1~uMA\xff\xe8\x07"[..]), 0..24)) {
            let mut decoder = Decoder::default();
            decoder.feed(&noise);
            while decoder.pop().is_some() || decoder.is_undecided() && { decoder.decide(); true } {}
            decoder.feed(b"z");
            prop_assert_eq!(std::iter::from_fn(|| decoder.pop()).last(), Some(Input::Key("z".into())));
        }
    }
}
