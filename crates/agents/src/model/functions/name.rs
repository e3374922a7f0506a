//! Names that every provider accepts.
//!
//! A name depends on nothing but what it names, so it stays the same when other tools come and go.
//! There are three forms, which cannot be taken for each other: `SERVER__TOOL`, `AGENT`, and for
//! whatever fits neither, `_WORDS_HASH`.

use sha2::{Digest, Sha256};

/// The function that puts a question to the caller.
pub const ASK: &str = "ask_caller";
/// The function that refuses the task.
pub const REJECT: &str = "reject_task";

/// Ours, and those that genai takes for a provider's built-in tools.
const RESERVED: [&str; 7] = [
    ASK,
    REJECT,
    "codeExecution",
    "googleSearch",
    "googleSearchRetrieval",
    "urlContext",
    "web_search",
];

const LONGEST: usize = 64;
const SEPARATOR: &str = "__";

/// The function that calls a tool.
pub fn of_tool(server: &str, tool: &str) -> String {
    let name = format!("{server}{SEPARATOR}{tool}");
    match is_legal(&name) && name.find(SEPARATOR) == Some(server.len()) {
        true => name,
        false => hashed(&format!("{server}.{tool}")),
    }
}

/// The function that hands work to an agent or a peer.
pub fn of_delegate(agent: &str) -> String {
    match is_legal(agent) && !agent.contains(SEPARATOR) && !RESERVED.contains(&agent) {
        true => agent.to_owned(),
        false => hashed(agent),
    }
}

/// Another name for a parameter, if Anthropic would refuse its own.
pub(super) fn of_parameter(name: &str) -> Option<String> {
    let is_fine = name.chars().all(|c| is_legal_char(c) || c == '.');
    (!is_fine || name.is_empty() || name.len() > LONGEST).then(|| hashed(name))
}

fn is_legal(name: &str) -> bool {
    name.len() <= LONGEST
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(is_legal_char)
}

fn is_legal_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn hashed(name: &str) -> String {
    let hash = hex::encode(&Sha256::digest(name)[..6]);
    let words = name.chars().map(|c| if is_legal_char(c) { c } else { '_' });
    let words: String = words.take(LONGEST - hash.len() - 2).collect();
    format!("_{words}_{hash}")
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_name_is_legal_and_names_one_thing() {
        let long = "x".repeat(70);
        let words = [
            "a", "b", "a_", "_b", "a__b", "a_b", "a b", "é", "è", "7up", ASK, &long,
        ];
        let mut seen = HashSet::from([ASK.to_owned(), REJECT.to_owned()]);
        for first in words {
            let tools = words.iter().chain(&["a.b", "a/b"]);
            let tools = tools.map(|tool| of_tool(first, tool));
            for name in tools.chain([of_delegate(first)]) {
                assert!(
                    name.len() <= 64 && name.chars().all(is_legal_char),
                    "{name}"
                );
                assert!(!name.starts_with(|c: char| c.is_ascii_digit()), "{name}");
                assert!(seen.insert(name.clone()), "{name} names two things");
            }
        }
        assert_eq!(of_tool("erp", "look_up"), "erp__look_up");
        assert_ne!(of_delegate("web_search"), "web_search");
    }
}
