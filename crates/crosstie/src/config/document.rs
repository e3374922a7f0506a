//! A YAML file as a JSON value that remembers where each part was written.

use std::collections::HashMap;
use std::fmt;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::Path;

use crosstie_agents::{Focus, Place, Problem};
use serde::de::{self, MapAccess, SeqAccess};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_saphyr::{Location, RenderOptions, SnippetMode, Spanned, UserMessageFormatter};

use super::text::Text;
use super::{Error, Mistake};

const QUOTE_IT: &str = "quote it: YAML gives `: ` a meaning of its own, and `{`, `}` and `,` too \
                        inside `{ }` or `[ ]`, so put the whole value in quotes, as in \
                        \"${{ a ? b : c }}\" or {key: \"${NAME}\"}";

pub(super) struct Document {
    pub value: Value,
    text: Text,
    spans: HashMap<Place, Spans>,
}

struct Spans {
    key: Option<Range<usize>>,
    value: Range<usize>,
    is_scalar: bool,
}

impl Document {
    /// Reads a file. `if_missing` is what to suggest if there is none.
    pub(super) fn read(path: &Path, if_missing: &str) -> Result<Self, Error> {
        let text = Text::read(path).map_err(|error| {
            let mistake = |message| Mistake::in_file(path.display(), message);
            match error.kind() {
                ErrorKind::NotFound => mistake("there is no such file".into()).suggest(if_missing),
                _ => mistake(format!("cannot read this file: {error}")),
            }
        })?;
        Self::parse(text?)
    }

    pub(super) fn parse(text: Text) -> Result<Self, Error> {
        let options = serde_saphyr::options! {
            strict_booleans: true,
            // A postcode is not a number.
            leading_zero_numbers_as_strings: true,
            allow_numeric_underscores: false,
            reject_unsupported_tags: true,
            with_snippet: false,
            budget: serde_saphyr::budget! { enforce_alias_anchor_ratio: false },
        };
        let root: Spanned<Node> = serde_saphyr::from_str_with_options(&text.content, options)
            .map_err(|error| syntax_mistake(&text, &error))?;
        let mut document = Self {
            value: Value::Null,
            text,
            spans: HashMap::new(),
        };
        let mut problems = Vec::new();
        document.value = document.absorb(root, None, Place::default(), &mut problems);
        document.report(problems)?;
        Ok(document)
    }

    /// How the scalar at a place was written.
    pub(super) fn spelling(&self, place: &Place) -> Option<&str> {
        let spans = self.spans.get(place).filter(|spans| spans.is_scalar)?;
        self.text.content.get(spans.value.clone())
    }

    /// Fails if there are problems, and shows each where it is.
    pub(super) fn report(&self, problems: Vec<Problem>) -> Result<(), Error> {
        // A second problem at one place is most often a consequence of the first.
        let mut seen = std::collections::HashSet::new();
        let problems = problems.into_iter();
        let problems = problems.filter(|problem| seen.insert(problem.place.clone()));
        let mut mistakes: Vec<_> = problems
            .map(|problem| {
                let mut mistake = Mistake::at(&self.text, self.locate(&problem), problem.message);
                mistake.suggestion = problem.suggestion;
                mistake
            })
            .collect();
        mistakes.sort_by_key(|mistake| (mistake.line, mistake.column));
        // Each use of an anchor repeats its mistakes.
        mistakes.dedup_by(|a, b| (a.line, a.column, &a.message) == (b.line, b.column, &b.message));
        if mistakes.is_empty() {
            return Ok(());
        }
        Err(Error { mistakes })
    }

    fn locate(&self, problem: &Problem) -> Range<usize> {
        let mut places = problem.place.upwards();
        let Some(spans) = places.find_map(|place| self.spans.get(&place)) else {
            return 0..0;
        };
        let value = spans.value.clone();
        let key = spans.key.clone();
        match &problem.focus {
            Focus::Key => key.unwrap_or(value),
            _ if !spans.is_scalar || value.is_empty() => {
                key.unwrap_or_else(|| value.start..self.text.line_around(value.start).end)
            }
            Focus::Word(word) => find_word(&self.text.content[value.clone()], word)
                .map(|at| value.start + at)
                .map_or(value, |start| start..start + word.len()),
            Focus::Value => value,
        }
    }

    fn absorb(
        &mut self,
        node: Spanned<Node>,
        key: Option<Range<usize>>,
        place: Place,
        problems: &mut Vec<Problem>,
    ) -> Value {
        let spans = Spans {
            key,
            value: span(&self.text, node.defined),
            is_scalar: matches!(node.value, Node::Scalar(_)),
        };
        let value = match node.value {
            Node::Scalar(scalar) => {
                let spelling = &self.text.content[spans.value.clone()];
                let is_whole = spelling.bytes().all(|b| b.is_ascii_digit() || b == b'-');
                if scalar.is_f64() && is_whole {
                    let problem = Problem::new(&place, "this number does not fit in 64 bits");
                    problems.push(problem.suggest("put it in quotes, so that it keeps its digits"));
                }
                scalar
            }
            Node::List(elements) => (elements.into_iter().enumerate())
                .map(|(index, element)| self.absorb(element, None, place.index(index), problems))
                .collect(),
            Node::Map(entries) => (entries.into_iter())
                .map(|(key, value)| {
                    let place = place.key(&key.value);
                    // `- ${{ a ? b : c }}` is valid YAML: a map with the key `${{ a ? b`.
                    if key.value.contains("${") {
                        let problem = Problem::new(&place, "a key cannot hold `${`");
                        problems.push(problem.at_key().suggest(QUOTE_IT));
                    }
                    let key_span = span(&self.text, key.defined);
                    (
                        key.value,
                        self.absorb(value, Some(key_span), place, problems),
                    )
                })
                .collect(),
        };
        self.spans.insert(place, spans);
        value
    }
}

/// Where a word stands by itself in a text, or else where it first occurs.
fn find_word(text: &str, word: &str) -> Option<usize> {
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    let mut starts = text.match_indices(word).map(|(start, _)| start);
    let alone = starts.find(|&start| {
        !text[..start].ends_with(is_letter) && !text[start + word.len()..].starts_with(is_letter)
    });
    alone.or_else(|| text.find(word))
}

fn span(text: &Text, location: Location) -> Range<usize> {
    let span = location.span();
    // The scanner's errors count characters only.
    let start = span.byte_offset().unwrap_or_else(|| {
        let before = text.content.chars().zip(0..span.offset());
        before
            .map(|(character, _)| character.len_utf8() as u64)
            .sum()
    });
    let end = start + span.byte_len().unwrap_or(0);
    let inside = |offset| {
        text.content
            .floor_char_boundary(usize::try_from(offset).unwrap_or(0))
    };
    inside(start)..inside(end)
}

fn syntax_mistake(text: &Text, error: &serde_saphyr::Error) -> Mistake {
    let mut options = RenderOptions::new(&UserMessageFormatter);
    options.snippets = SnippetMode::Off;
    let rendered = error.render_with_options(options);
    let message = rendered.split(" at line ").next().unwrap_or(&rendered);
    let Some(location) = error.location() else {
        return Mistake::in_file(&text.name, message);
    };
    let span = span(text, location);
    if let serde_saphyr::Error::DuplicateMappingKey { key: Some(key), .. } = error {
        let mistake = Mistake::at(text, span, format!("the key `{key}` is given twice"));
        return mistake.suggest("remove or rename one of them");
    }
    let line = &text.content[text.line_around(span.start)];
    let mistake = Mistake::at(text, span, format!("this is not valid YAML: {message}"));
    let indentation = &line[..line.len() - line.trim_start().len()];
    if indentation.contains('\t') {
        mistake.suggest("indent with spaces; YAML does not allow tabs")
    } else if line.contains("${") {
        mistake.suggest(QUOTE_IT)
    } else if line.matches(": ").count() > 1 && !line.contains('{') {
        mistake.suggest("quote it: a value that holds `: ` must be in quotes")
    } else {
        mistake
    }
}

enum Node {
    Scalar(Value),
    List(Vec<Spanned<Node>>),
    Map(Vec<(Spanned<String>, Spanned<Node>)>),
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> de::Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold; put it in quotes to make it text")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Node, A::Error> {
        let elements = std::iter::from_fn(|| seq.next_element().transpose());
        elements.collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Node::Map)
    }
}
