//! Runs each target on its seeds, and on the same mutations of them every time.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::fs;
use std::path::Path;

use crosstie_fuzz::TARGETS;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

/// What parsers tend to trip over.
const ODDITIES: [&str; 16] = [
    "null",
    "\"\"",
    "{}",
    "[]",
    "-0",
    "1e400",
    "9007199254740993",
    "\"\\ud800\"",
    "\\",
    "\n",
    "\r",
    "\u{feff}",
    "é\u{2028}",
    "${",
    "$$",
    "}}",
];

/// Strings, words and single marks, so that most mutations leave the syntax whole.
fn tokens(seed: &str) -> Vec<&str> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let (mut tokens, mut rest) = (Vec::new(), seed);
    while let Some(first) = rest.chars().next() {
        let end = match first {
            '"' => rest[1..].find('"').map(|end| end + 2),
            _ if is_word(first) => rest.find(|letter| !is_word(letter)),
            _ => Some(first.len_utf8()),
        };
        let token;
        (token, rest) = rest.split_at(end.unwrap_or(rest.len()));
        tokens.push(token);
    }
    tokens
}

fn mutated(seeds: &[Vec<&str>], random: &mut StdRng) -> Vec<u8> {
    let mut tokens = seeds.choose(random).unwrap().clone();
    for _ in 0..random.random_range(1..3) {
        let place = random.random_range(..tokens.len());
        let others = seeds.choose(random).unwrap().iter().copied();
        let is_alike = |other: &&str| (other.len() > 1) == (tokens[place].len() > 1);
        let alike = Vec::from_iter(others.filter(is_alike));
        tokens[place] = match random.random_range(0..8) {
            0 => "",
            1 | 2 => ODDITIES.choose(random).unwrap(),
            _ => alike.choose(random).unwrap_or(&""),
        };
    }
    let mut bytes = tokens.concat().into_bytes();
    if let (Some(last), true) = (bytes.len().checked_sub(1), random.random_ratio(1, 10)) {
        bytes[random.random_range(..=last)] = random.random();
    }
    bytes
}

fn try_target(name: &str, mutations: usize) {
    let (_, target) = TARGETS.into_iter().find(|(it, _)| *it == name).unwrap();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("seeds")
        .join(name);
    let mut paths = Vec::from_iter(fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()));
    paths.sort();
    let seeds = Vec::from_iter(paths.iter().map(|path| fs::read_to_string(path).unwrap()));
    let run = |input: &[u8]| {
        let result = std::panic::catch_unwind(|| target(input));
        result.unwrap_or_else(|_| panic!("{name} fails on \"{}\"", input.escape_ascii()))
    };
    seeds.iter().for_each(|seed| _ = run(seed.as_bytes()));

    let seeds = Vec::from_iter(seeds.iter().map(|seed| tokens(seed)));
    let mut random = StdRng::seed_from_u64(1);
    let taken = (0..mutations).filter(|_| run(&mutated(&seeds, &mut random)));
    let taken = taken.count();
    assert!(taken > mutations / 20, "only {taken} inputs were taken");
    assert!(taken < mutations, "no input was refused");
}

#[test]
fn fuzzed_a2a_json_survives_a_round_trip() {
    try_target("a2a_json", 5000);
}

#[test]
fn fuzzed_old_json_survives_translation() {
    try_target("translation", 5000);
}

#[test]
fn fuzzed_event_lines_are_the_same_however_they_are_cut() {
    try_target("event_lines", 3000);
}

#[test]
fn fuzzed_text_stays_text_in_a_template() {
    try_target("templates", 500);
}
