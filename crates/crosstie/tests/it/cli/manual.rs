//! The manual and the help, against the real definition of the commands.

use clap::{Command, CommandFactory, Parser};
use crosstie::cli::Cli;

const MANUAL: &str = include_str!("../../../../../docs/cli.md");

/// The visible commands that have no subcommands, each with its full name.
fn commands(prefix: &str, parent: &Command) -> Vec<(String, Command)> {
    let visible = parent.get_subcommands().filter(|it| !it.is_hide_set());
    let named = visible.flat_map(|command| {
        let name = format!("{prefix}{}", command.get_name());
        match command.has_subcommands() {
            true => commands(&format!("{name} "), command),
            false => vec![(name, command.clone())],
        }
    });
    named.collect()
}

#[track_caller]
fn assert_has_examples(name: &str, text: &str) {
    let lines = text.lines().map(str::trim);
    let examples: Vec<_> = lines.filter(|line| line.starts_with("crosstie ")).collect();
    assert!(!examples.is_empty(), "{name} has no example");
    for example in examples {
        assert!(
            example.starts_with(&format!("crosstie {name}")),
            "{example}"
        );
        if let Err(error) = Cli::try_parse_from(shlex::split(example).unwrap()) {
            panic!("{example}: {error}");
        }
    }
}

fn options(command: &Command) -> impl Iterator<Item = String> {
    let names = command.get_arguments().filter_map(|it| it.get_long());
    names.map(|name| format!("--{name}"))
}

#[test]
fn the_manual_has_every_command_and_option_and_no_others() {
    let root = Cli::command();
    let commands = commands("", &root);
    let mut sections = MANUAL.split("\n## `");
    let general = sections.next().unwrap();
    for option in options(&root) {
        assert!(general.contains(&option), "{option} is not in the manual");
    }
    let sections: Vec<_> = sections.map(|it| it.split_once('`').unwrap()).collect();
    assert_eq!(sections.len(), commands.len());
    for ((heading, section), (name, command)) in sections.into_iter().zip(&commands) {
        assert_eq!(heading, name);
        assert_has_examples(name, section);
        for option in options(command) {
            assert!(
                section.contains(&option),
                "{name} {option} is not in the manual"
            );
        }
        let words = section.split(['`', ' ', '\n']);
        for word in words.filter(|word| word.starts_with("--")) {
            let mut known = options(command).chain(options(&root));
            assert!(known.any(|option| option == word), "{name} has no {word}");
        }
    }
}

#[test]
fn the_help_of_every_command_has_examples_that_parse() {
    Cli::command().debug_assert();
    assert_has_examples("", &Cli::command().get_after_help().unwrap().to_string());
    for (name, command) in commands("", &Cli::command()) {
        let help = command.get_after_help().map(ToString::to_string);
        assert_has_examples(&name, &help.unwrap_or_default());
    }
}
