//! Seeded random input, with properties that must hold whatever it is. The short sleeps only let frames fall between
//! the pieces; the results do not depend on them.

use std::thread::sleep;
use std::time::Duration;

use super::*;

struct Dice(u64);

impl Dice {
    fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        &choices[(self.0 >> 33) as usize % choices.len()]
    }
}

const BLOCKS: [&str; 14] = [
    "# Title\n\n",
    "Some **bold** words, `code` and a [link](https://example.com), in a line that is too long for one row.\n\n",
    "A line\nand another 日本語\n\n",
    "Underlined\n---\n\n",
    "- one\n  - inner\n- two\n\n",
    "1. first\n\n   more of it\n\n1. second\n\n",
    "1. step\n   ```sh\n   ls\n\n   pwd\n   ```\n\n",
    "> quoted\n>\n> twice\n\n",
    "```python\ndef f():\n\n    return '''\n# text\n'''\n```\n\n",
    "````\n```\ninner\n```\n````\n\n",
    "Before:\n```\ntight\n```\nafter.\n\n",
    "| a | b |\n|---|--:|\n| 1 | 2 |\n| a wider cell | 3 |\n\n",
    "---\n\n",
    "**bold over\ntwo lines**\n\n",
];

#[test]
fn a_streamed_answer_ends_up_as_it_looks_when_resumed() {
    for seed in 0..2 {
        let mut dice = Dice(seed);
        let text = (0..20).map(|_| *dice.pick(&BLOCKS)).collect::<String>() + "Finis";
        in_each_mode(|project| {
            let left_behind = |mut tui: Pty| {
                tui.wait_for_answer("Finis");
                tui.send(&ctrl('d'));
                assert_eq!(tui.exit_code(), Some(0));
                tui.wait_for("--session");
                tui.history().split_once("> go").unwrap().1.trim_end().to_owned()
            };
            let mut feed = Feed::serve(project);
            let tui = project.tui(&["go"]);
            let (mut dice, mut characters) = (Dice(seed), text.chars().peekable());
            while characters.peek().is_some() {
                feed.say(&characters.by_ref().take(*dice.pick(&[1, 3, 10, 30])).collect::<String>());
                sleep(Duration::from_millis(10));
            }
            feed.finish();
            let (streamed, resumed) = (left_behind(tui), left_behind(project.tui(&["-c"])));
            assert!(streamed == resumed, "seed {seed}, streamed:\n{streamed}\nresumed:\n{resumed}");
        });
    }
}

#[test]
fn no_keys_at_any_size_crash_it() {
    let pasted = [paste("語\t\r\n"), paste(&"long\n".repeat(20))];
    // Nothing here quits, suspends, or runs a command.
    let keys = "a|語|e\u{301}|👨‍👩‍👧| |@|./|L|\r|\n|\t|\x7f|\x01|\x02|\x05|\x06|\x0b|\x0c|\x0f|\x10|\x14|\x15|\x17|\x19|\x1d|\x1f|\
        \x1bb|\x1bd|\x1bf|\x1by|\x1b\r|\x1b[27u|\x1b[A|\x1b[B|\x1b[C|\x1b[D|\x1b[H|\x1b[3~|\x1b[5~|\x1b[6~|\x1b[Z|\x1b[1;5A|\
        \x1b[1;5D|\x1b[1;5H|\x1b[102;6u|\x1b[<0;3;2M|\x1b[<32;70;9M|\x1b[<0;999;999m|\x1b[<64;1;1M|\x1b[99999999999;;u";
    let keys: Vec<_> = keys.split('|').chain(pasted.iter().map(String::as_str)).collect();
    let openers = ["", "", "/tree\r", "/model\r", "/resume\r", "/fork\r", "/scoped-models\r", "/hotkeys\r"];
    in_each_mode(|project| {
        project.server.script(std::iter::repeat_n(say(&BLOCKS.concat()), 200));
        let (mut tui, mut dice) = (project.tui(&["go"]), Dice(1));
        tui.wait_for_answer("two lines");
        for _ in 0..60 {
            tui.resize(*dice.pick(&[2, 5, 12, 40, 80]), *dice.pick(&[2, 4, 12, 24]));
            tui.send(&format!("{}{}", ctrl('u'), dice.pick(&openers)));
            for _ in 0..4 {
                tui.send(&(0..6).map(|_| *dice.pick(&keys)).collect::<String>());
                sleep(Duration::from_millis(5));
            }
        }
        tui.resize(80, 24);
        tui.wait_for(&"─".repeat(20));
        tui.signal(rustix::process::Signal::TERM);
        assert_eq!(tui.exit_code(), Some(143), "{}", tui.screen());
    });
}
