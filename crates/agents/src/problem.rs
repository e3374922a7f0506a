//! Mistakes in a configuration, and where they are.

use std::fmt;

/// The way from the top of a configuration to one value, such as `agents.hr.steps[2].tool`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place(Vec<Segment>);

/// One turn on the way to a value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Segment {
    /// Into a map.
    Key(String),
    /// Into a list.
    Index(usize),
}

impl Place {
    /// The place of a key of the map that is here.
    pub fn key(&self, key: impl Into<String>) -> Self {
        self.then(Segment::Key(key.into()))
    }

    /// The place of an element of the list that is here.
    pub fn index(&self, index: usize) -> Self {
        self.then(Segment::Index(index))
    }

    /// This place, and then those of the maps and lists that hold it, up to the top.
    pub fn upwards(&self) -> impl Iterator<Item = Self> {
        let depths = (0..=self.0.len()).rev();
        depths.map(|depth| Self(self.0[..depth].to_vec()))
    }

    fn then(&self, segment: Segment) -> Self {
        Self(self.0.iter().cloned().chain([segment]).collect())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Key(key) if position == 0 => f.write_str(key)?,
                Segment::Key(key) => write!(f, ".{key}")?,
                Segment::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}

/// A mistake in a configuration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The value that is wrong.
    pub place: Place,
    /// The part of it to point at.
    pub focus: Focus,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub suggestion: Option<String>,
}

/// The text that a [`Problem`] points at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Focus {
    /// The value at the place.
    Value,
    /// The key that leads to it.
    Key,
    /// This word within the value.
    Word(String),
}

impl Problem {
    /// A problem with the value at a place.
    pub fn new(place: &Place, message: impl Into<String>) -> Self {
        Self {
            place: place.clone(),
            focus: Focus::Value,
            message: message.into(),
            suggestion: None,
        }
    }

    /// A `word` that is not one of the `known` ones of its `kind`, such as "agent".
    pub fn unknown<'a>(
        place: &Place,
        kind: &str,
        word: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        Self {
            place: place.clone(),
            focus: Focus::Word(word.to_owned()),
            message: format!("unknown {kind} `{word}`"),
            suggestion: alternatives(word, known),
        }
    }

    /// Says what to do about it.
    pub fn suggest(mut self, suggestion: impl Into<String>) -> Self {
        self.suggestion = Some(suggestion.into());
        self
    }

    /// Points at the key instead of its value.
    pub fn at_key(mut self) -> Self {
        self.focus = Focus::Key;
        self
    }

    /// Points at a word within the value.
    pub fn at_word(mut self, word: impl Into<String>) -> Self {
        self.focus = Focus::Word(word.into());
        self
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.place.0.is_empty() {
            write!(f, "{}: ", self.place)?;
        }
        f.write_str(&self.message)?;
        match &self.suggestion {
            Some(suggestion) => write!(f, "; {suggestion}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Problem {}

/// The known word that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let tolerance = word.chars().count().div_ceil(3);
    known
        .into_iter()
        .map(|known| (strsim::osa_distance(&word, &known.to_lowercase()), known))
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, known)| known)
}

/// Names the nearest known word, or else lists them.
fn alternatives<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    const MOST_LISTED: usize = 24;

    let known: Vec<_> = known.into_iter().collect();
    if let Some(nearest) = nearest(word, known.iter().copied()) {
        return Some(format!("did you mean `{nearest}`?"));
    }
    let listed = known.iter().take(MOST_LISTED);
    let listed: Vec<_> = listed.map(|known| format!("`{known}`")).collect();
    let more = if known.len() > MOST_LISTED {
        ", ..."
    } else {
        ""
    };
    (!listed.is_empty()).then(|| format!("expected one of {}{more}", listed.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_gets_the_nearest_word_and_a_stranger_gets_the_list() {
        let place = Place::default().key("steps").index(2).key("tool");
        let problem = |word| Problem::unknown(&place, "server", word, ["erp", "mail"]).to_string();
        assert_eq!(
            problem("Mial"),
            "steps[2].tool: unknown server `Mial`; did you mean `mail`?"
        );
        assert_eq!(
            problem("calendar"),
            "steps[2].tool: unknown server `calendar`; expected one of `erp`, `mail`"
        );
    }
}
