use crosstie_a2a::{Json, Part};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const REFUSAL: &str = "The user declined to answer.";

/// An input or a result: text, data and files, as A2A parts. A clone shares the payloads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Content {
    /// The parts, in order.
    pub parts: Vec<Part>,
}

impl Content {
    /// The parts of an artifact that came in chunks, with each run of texts as one text again.
    pub fn from_chunks(parts: &[Part]) -> Self {
        let runs = parts.chunk_by(|a, b| a.as_text().is_some() && b.as_text().is_some());
        let joined = runs.map(|run| match run {
            [one] => one.clone(),
            texts => Part {
                media_type: texts[0].media_type.clone(),
                ..Part::text(texts.iter().filter_map(Part::as_text).collect::<String>())
            },
        });
        joined.collect::<Vec<_>>().into()
    }

    /// Like [`from_chunks`](Self::from_chunks), for an artifact that is known to have been appended
    /// to. There, adjacent bytes under one name are pieces of one file.
    pub fn from_appended(parts: &[Part]) -> Self {
        fn bytes(part: &Part) -> Option<&[u8]> {
            match &part.payload {
                crosstie_a2a::Payload::Raw(bytes) if !part.filename.is_empty() => Some(bytes),
                _ => None,
            }
        }
        let runs =
            parts.chunk_by(|a, b| bytes(a).and(bytes(b)).is_some() && a.filename == b.filename);
        let joined = runs.map(|run| match run {
            [one] => one.clone(),
            pieces => Part {
                payload: crosstie_a2a::Payload::Raw(
                    pieces
                        .iter()
                        .filter_map(bytes)
                        .collect::<Vec<_>>()
                        .concat()
                        .into(),
                ),
                ..pieces[0].clone()
            },
        });
        Self::from_chunks(&joined.collect::<Vec<_>>())
    }

    /// The answer of a caller who will not answer: words for a model, and data for a program.
    pub fn refusal() -> Self {
        let data = Part::data(serde_json::json!({"action": "decline"}));
        vec![Part::text(REFUSAL), data].into()
    }

    /// Whether this is a [`refusal`](Self::refusal), also one that has passed through a peer.
    pub fn is_refusal(&self) -> bool {
        matches!(&self.parts[..], [text, data] if text.as_text() == Some(REFUSAL) && data.as_data().is_some())
    }

    /// The text parts, joined by line breaks.
    pub fn text(&self) -> String {
        Part::joined_text(&self.parts)
    }

    /// The first data part.
    pub fn data(&self) -> Option<&Json> {
        self.parts.iter().find_map(Part::as_data)
    }

    /// The parts that are files.
    pub fn files(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| part.is_file())
    }

    /// Whether there are no parts.
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }
}

impl From<Vec<Part>> for Content {
    fn from(parts: Vec<Part>) -> Self {
        Self { parts }
    }
}

impl From<Part> for Content {
    fn from(part: Part) -> Self {
        vec![part].into()
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Part::text(text).into()
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Part::text(text).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pieces_of_a_text_or_a_file_become_one_again() {
        let file = |name: &str, bytes: &'static str| Part {
            filename: name.into(),
            ..crosstie_a2a::Payload::Raw(bytes.into()).into()
        };
        let pieces = [
            Part::text("a"),
            Part::text("b"),
            file("r", "hel"),
            file("r", "lo"),
            file("s", "!"),
        ];
        let whole = [Part::text("ab"), file("r", "hello"), file("s", "!")];
        assert_eq!(Content::from_appended(&pieces).parts, whole);
    }
}
