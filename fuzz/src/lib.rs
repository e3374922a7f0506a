//! What must hold of our parsers for any input. `fuzz/run` searches for an input for which it does
//! not, and `cargo test` tries a fixed set.

mod a2a_json;
mod event_lines;
mod templates;
mod translation;

/// Panics if a property does not hold. Says whether the parser took the input, so that a test can
/// tell that its inputs get anywhere.
pub type Target = fn(&[u8]) -> bool;

/// Each target, under the name of its folder of seeds.
pub const TARGETS: [(&str, Target); 4] = [
    ("a2a_json", a2a_json::check),
    ("event_lines", event_lines::check),
    ("templates", templates::check),
    ("translation", translation::check),
];

/// As JSON that fits in one server-sent event.
fn written(value: &impl serde::Serialize) -> String {
    let json = serde_json::to_string(value).expect("what was read can be written");
    assert!(!json.contains(['\n', '\r']), "a line break in {json}");
    json
}
