//! Splits a string into text, `${NAME}` and `${{ expression }}`.

use std::fmt::Write;

use crate::{Place, Problem};

/// A run of a string.
#[derive(Debug, PartialEq)]
pub(super) enum Piece<'a> {
    Text(&'a str),
    Reference(Reference<'a>),
    Expression(&'a str),
}

/// `${NAME}` or `${NAME:-default}`.
#[derive(Debug, PartialEq)]
pub(super) struct Reference<'a> {
    pub name: &'a str,
    default: Option<&'a str>,
}

/// The variables that `${NAME}` reads.
pub type Environment = std::collections::BTreeMap<String, String>;

pub(super) fn pieces<'a>(text: &'a str, place: &Place) -> Result<Vec<Piece<'a>>, Problem> {
    let mut pieces = Vec::new();
    let mut rest = text;
    while let Some(start) = rest.find("${") {
        let (before, marked) = rest.split_at(start);
        if before.ends_with('$') {
            pieces.extend([Piece::Text(before), Piece::Text("{")]);
            rest = &marked[2..];
            continue;
        }
        pieces.push(Piece::Text(before));
        if let Some(inside) = marked.strip_prefix("${{") {
            let end = expression_end(inside).ok_or_else(|| {
                Problem::new(place, "this `${{` is never closed")
                    .at_word("${{")
                    .suggest(UNCLOSED)
            })?;
            pieces.push(Piece::Expression(&inside[..end]));
            rest = &inside[end + 2..];
        } else {
            let (reference, after) = Reference::read(marked, place)?;
            pieces.push(Piece::Reference(reference));
            rest = after;
        }
    }
    pieces.push(Piece::Text(rest));
    pieces.retain(|piece| *piece != Piece::Text(""));
    Ok(pieces)
}

const UNCLOSED: &str = "end it with `}}`; if it holds ` #`, quote the whole value, \
                        because YAML takes the rest for a comment";

/// Replaces each `${NAME}` in a string that takes no expressions.
pub fn expand(text: &str, environment: &Environment, place: &Place) -> Result<String, Problem> {
    let expanded = pieces(text, place)?.into_iter().map(|piece| match piece {
        Piece::Text(text) => Ok(text),
        Piece::Reference(reference) => reference.value(environment, place),
        Piece::Expression(_) => Err(Problem::new(place, "an expression cannot be used here")
            .at_word("${{")
            .suggest("`${NAME}` reads the environment, and `$${{` is a literal `${{`")),
    });
    expanded.collect()
}

/// Replaces each `${NAME}` in a template with a CEL literal, so that its value stays data.
pub fn bind(text: &str, environment: &Environment, place: &Place) -> Result<String, Problem> {
    let mut bound = String::new();
    // Adjacent runs of text may join into a `${`, so they are escaped together.
    let mut plain = String::new();
    for piece in pieces(text, place)? {
        match piece {
            Piece::Text(text) => plain.push_str(text),
            Piece::Reference(reference) => {
                push_text(&mut bound, &std::mem::take(&mut plain));
                push_literal(&mut bound, reference.value(environment, place)?);
            }
            Piece::Expression(source) => {
                push_text(&mut bound, &std::mem::take(&mut plain));
                let source = bind_expression(source, environment, place)?;
                bound.extend(["${{", &source, "}}"]);
            }
        }
    }
    push_text(&mut bound, &plain);
    Ok(bound)
}

fn push_text(bound: &mut String, text: &str) {
    if text.contains("${") {
        push_literal(bound, text);
    } else {
        bound.push_str(text);
    }
}

fn push_literal(bound: &mut String, value: &str) {
    bound.extend(["${{'", &escape(value), "'}}"]);
}

/// Text that means only itself inside any CEL string that is not raw.
fn escape(value: &str) -> String {
    let mut escaped = String::new();
    for character in value.chars() {
        if character.is_ascii_alphanumeric() {
            escaped.push(character);
        } else {
            let _ = write!(escaped, "\\U{:08x}", u32::from(character));
        }
    }
    escaped
}

fn bind_expression(
    source: &str,
    environment: &Environment,
    place: &Place,
) -> Result<String, Problem> {
    let mut bound = String::new();
    let mut lexer = Lexer::new(source);
    while !lexer.rest.is_empty() {
        if let Some(after) = lexer.rest.strip_prefix("$${") {
            bound.push_str("${");
            lexer.rest = after;
            continue;
        }
        if !lexer.rest.starts_with("${") || lexer.rest.starts_with("${{") {
            bound.push_str(lexer.advance());
            continue;
        }
        let (reference, after) = Reference::read(lexer.rest, place)?;
        lexer.rest = after;
        let value = reference.value(environment, place)?;
        let name = reference.name;
        let refusal = |message: String| Problem::new(place, message).at_word(name);
        match lexer.quote {
            Some(Quote { raw: false, .. }) => bound.push_str(&escape(value)),
            Some(_) => return Err(refusal(format!("`${{{name}}}` cannot be in a raw string"))),
            None if is_number_or_boolean(value) => bound.extend(["(", value, ")"]),
            None => {
                return Err(
                    refusal(format!("`{name}` is not a number, `true` or `false`"))
                        .suggest(format!("write '${{{name}}}', in quotes, to use it as text")),
                );
            }
        }
    }
    Ok(bound)
}

fn is_number_or_boolean(value: &str) -> bool {
    matches!(value, "true" | "false") || value.parse::<serde_json::Number>().is_ok()
}

impl<'a> Reference<'a> {
    /// Reads the reference that `marked` starts with, and gives what follows it.
    fn read(marked: &'a str, place: &Place) -> Result<(Self, &'a str), Problem> {
        const LITERAL: &str = "`$${` is a literal `${`";

        let Some((inside, after)) = marked[2..].split_once('}') else {
            return Err(Problem::new(place, "this `${` is never closed")
                .at_word("${")
                .suggest(format!("end it with `}}`; {LITERAL}")));
        };
        let (name, default) = match inside.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (inside, None),
        };
        let problem = |message| Problem::new(place, message).at_word(format!("${{{inside}}}"));
        if !is_identifier(name) {
            let message = format!("`{name}` is not the name of an environment variable");
            return Err(problem(message).suggest(format!(
                "write `${{NAME}}`, `${{NAME:-default}}` or `${{{{ expression }}}}`; {LITERAL}"
            )));
        }
        if default.is_some_and(|default| default.contains("${")) {
            return Err(problem("a default cannot hold another `${`".to_owned()));
        }
        Ok((Self { name, default }, after))
    }

    fn value(&self, environment: &'a Environment, place: &Place) -> Result<&'a str, Problem> {
        let name = self.name;
        match (environment.get(name), self.default) {
            (Some(value), Some(default)) if value.is_empty() => Ok(default),
            (Some(value), _) => Ok(value),
            (None, Some(default)) => Ok(default),
            (None, None) => {
                let near = crate::nearest(name, environment.keys().map(String::as_str));
                let near = near.map(|near| format!("did you mean `{near}`? Otherwise "));
                let message = format!("the environment variable `{name}` is not set");
                Err(Problem::new(place, message).at_word(name).suggest(format!(
                    "{}set it, put it in `.env` beside this file, or write `${{{name}:-default}}`",
                    near.unwrap_or_default()
                )))
            }
        }
    }
}

/// Where the `}}` that closes an expression is: outside its strings and its maps.
fn expression_end(source: &str) -> Option<usize> {
    let mut lexer = Lexer::new(source);
    let mut depth = 0_usize;
    while !lexer.rest.is_empty() {
        let in_code = lexer.quote.is_none();
        if in_code && depth == 0 && lexer.rest.starts_with("}}") {
            return Some(source.len() - lexer.rest.len());
        }
        match lexer.advance() {
            "{" if in_code => depth += 1,
            "}" if in_code => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    None
}

/// Follows just enough of CEL's grammar to tell code from strings and comments.
struct Lexer<'a> {
    rest: &'a str,
    quote: Option<Quote>,
    after_raw_prefix: bool,
}

#[derive(Clone, Copy)]
struct Quote {
    mark: &'static str,
    raw: bool,
}

impl<'a> Lexer<'a> {
    fn new(source: &'a str) -> Self {
        Self {
            rest: source,
            quote: None,
            after_raw_prefix: false,
        }
    }

    /// Takes one character, escape, quotation mark or comment.
    fn advance(&mut self) -> &'a str {
        let rest = self.rest;
        let characters = |count| rest.chars().take(count).map(char::len_utf8).sum();
        let mut marks = ["\"\"\"", "'''", "\"", "'"].into_iter();
        let length = match self.quote {
            Some(quote) if rest.starts_with(quote.mark) => {
                self.quote = None;
                quote.mark.len()
            }
            Some(quote) if !quote.raw && rest.starts_with('\\') => characters(2),
            Some(_) => characters(1),
            None if rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            None => match marks.find(|mark| rest.starts_with(mark)) {
                Some(mark) => {
                    let raw = self.after_raw_prefix;
                    self.quote = Some(Quote { mark, raw });
                    mark.len()
                }
                None => characters(1),
            },
        };
        let (taken, rest) = rest.split_at(length);
        self.rest = rest;
        self.after_raw_prefix = matches!(taken, "r" | "R");
        taken
    }
}

pub(super) fn is_identifier(word: &str) -> bool {
    word.starts_with(|c: char| !c.is_ascii_digit())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
