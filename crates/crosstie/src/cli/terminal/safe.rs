//! Text from elsewhere, made unable to steer a terminal.
//!
//! What could steer it is written as a JSON escape, such as `\u001b`. So nothing is hidden, and
//! JSON stays the same JSON.

use std::fmt::Write;

/// Keeps tabs and line breaks.
pub(crate) fn text(text: &str) -> String {
    escape(text, |letter, rest| {
        let is_layout = matches!(letter, '\n' | '\t') || letter == '\r' && rest.starts_with('\n');
        letter.is_control() && !is_layout
    })
}

/// Stays on one line and in its order, so that it cannot pose as a line of ours.
pub(crate) fn line(text: &str) -> String {
    escape(text, |letter, _| {
        let reorders = matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        letter.is_control() || reorders
    })
}

/// One line of at most about `width` characters.
pub(crate) fn excerpt(text: &str, width: usize) -> String {
    let words = text.split_whitespace();
    let mut letters = words.flat_map(|word| word.chars().chain([' ']));
    let start: String = letters.by_ref().take(width + 1).collect();
    let more = if letters.next().is_some() { "…" } else { "" };
    line(start.trim_end()) + more
}

fn escape(text: &str, is_unsafe: impl Fn(char, &str) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    let mut letters = text.chars();
    while let Some(letter) = letters.next() {
        if is_unsafe(letter, letters.as_str()) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(letter));
        } else {
            escaped.push(letter);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn layout_and_accents_stay_and_commands_to_the_terminal_do_not() {
        assert_eq!(text("é\tb\r\nc\n"), "é\tb\r\nc\n");
        assert_eq!(text("a\rb\x1b[2J\u{9b}"), r"a\u000db\u001b[2J\u009b");
        assert_eq!(line("a\nb\u{202e}"), r"a\u000ab\u202e");
        assert_eq!(excerpt("one\n two", 7), "one two");
        assert_eq!(excerpt("one\n two three", 7), "one two…");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn json_keeps_its_value(original in "[\\x00-\\xa0\u{202e}]*") {
            let json = serde_json::to_string(&original).unwrap();
            for escaped in [text(&json), line(&json)] {
                prop_assert!(!escaped.contains(char::is_control));
                prop_assert_eq!(&serde_json::from_str::<String>(&escaped).unwrap(), &original);
            }
        }
    }
}
