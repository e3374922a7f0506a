//! JSON and results as CEL sees them.
//!
//! A list or a map is opened one level at a time, when an expression first looks into it, and is
//! shared from then on. What is only passed along is copied as the text that it came in.

use std::any::Any;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cel::ExecutionError;
use cel::common::traits::{self, Container, Indexer, Iterable, Sizer, Zeroer};
use cel::common::types::{
    self, CelBool, CelInt, CelMapKey, CelNull, CelString, CelUInt, Kind, Type,
};
use cel::common::value::{CowVal, StaticVal, Val};
use crosstie_a2a::{Json, Part, Payload};
use crosstie_engine::Content;
use indexmap::{IndexMap, IndexSet};
use serde_json::value::RawValue;

use super::number::Digits;
use super::outcome::{Ending, Outcome};

/// A list or a map. A clone shares it.
#[derive(Clone, Debug)]
pub(super) struct Tree(Arc<Node>);

#[derive(Debug)]
struct Node {
    origin: Origin,
    members: OnceLock<Result<Members, ExecutionError>>,
}

#[derive(Debug)]
pub(super) enum Origin {
    /// An array or an object, as a range of a JSON text.
    Text(Json, Range<usize>),
    /// The input, or the result of a step.
    Outcome(Outcome),
    /// The results of branches.
    Branches(Arc<[Tree]>),
    /// A map of values that are already made.
    Fields(Fields),
    /// The files of a content.
    Files(Content),
}

pub(super) type Fields = Vec<(&'static str, Box<dyn Val>)>;

type Keys = IndexSet<CelMapKey<'static>>;

#[derive(Debug)]
struct Members {
    /// Empty for a list.
    keys: Cow<'static, Keys>,
    values: Vec<Box<dyn Val>>,
}

/// The fields of an outcome, in the order that `Tree::open` gives their values.
pub(super) const OUTCOME_FIELDS: &[&str] = &["text", "data", "files", "ok", "error", "skipped"];

/// What the result of a decision has besides.
pub(crate) const DECISION_FIELDS: [&str; 3] = ["value", "ballots", "dissent"];

static OUTCOME_KEYS: LazyLock<Keys> =
    LazyLock::new(|| OUTCOME_FIELDS.iter().map(|&field| field.into()).collect());

/// The value that a JSON text stands for.
pub(super) fn from_json(json: &Json) -> Result<Box<dyn Val>, ExecutionError> {
    from_slice(json, json.as_str())
}

/// The value of `text`, which is a slice of `json`.
fn from_slice(json: &Json, text: &str) -> Result<Box<dyn Val>, ExecutionError> {
    Ok(match text.as_bytes().first() {
        Some(b'{' | b'[') => {
            let start = text.as_ptr().addr() - json.as_str().as_ptr().addr();
            Box::new(Tree::new(Origin::Text(
                json.clone(),
                start..start + text.len(),
            )))
        }
        Some(b'"') => Box::new(CelString::from(parse::<String>(text)?)),
        Some(b't') => Box::new(CelBool::from(true)),
        Some(b'f') => Box::new(CelBool::from(false)),
        Some(b'n') => Box::new(CelNull),
        _ => match (text.parse::<i64>(), text.parse::<u64>()) {
            (Ok(int), _) if text != "-0" => Box::new(CelInt::from(int)),
            (_, Ok(uint)) => Box::new(CelUInt::from(uint)),
            _ => Box::new(Digits::new(text)),
        },
    })
}

fn parse<'a, T: serde::Deserialize<'a>>(text: &'a str) -> Result<T, ExecutionError> {
    serde_json::from_str(text).map_err(|error| super::refusal(format!("unreadable JSON: {error}")))
}

impl Tree {
    pub(super) fn new(origin: Origin) -> Self {
        Self(Arc::new(Node {
            origin,
            members: OnceLock::new(),
        }))
    }

    pub(super) fn origin(&self) -> &Origin {
        &self.0.origin
    }

    /// Fails if what is directly inside cannot be read, which iterating could not report.
    pub(super) fn check(&self) -> Result<(), ExecutionError> {
        self.members().map(drop)
    }

    fn is_map(&self) -> bool {
        match self.origin() {
            Origin::Text(json, range) => json.as_str().as_bytes()[range.start] == b'{',
            Origin::Outcome(_) | Origin::Fields(_) => true,
            Origin::Branches(_) | Origin::Files(_) => false,
        }
    }

    fn members(&self) -> Result<&Members, ExecutionError> {
        let members = self.0.members.get_or_init(|| self.open());
        members.as_ref().map_err(Clone::clone)
    }

    fn open(&self) -> Result<Members, ExecutionError> {
        let mut keys = Cow::Owned(Keys::default());
        let mut values = match self.origin() {
            Origin::Text(json, range) => {
                let text = &json.as_str()[range.clone()];
                let values: Vec<&RawValue> = if self.is_map() {
                    let fields: IndexMap<String, &RawValue> = parse(text)?;
                    let values = fields.values().copied().collect();
                    keys = Cow::Owned(fields.into_keys().map(Into::into).collect());
                    values
                } else {
                    parse(text)?
                };
                let values = values.iter().map(|raw| from_slice(json, raw.get()));
                values.collect::<Result<_, _>>()?
            }
            Origin::Outcome(outcome) => {
                keys = Cow::Borrowed(&*OUTCOME_KEYS);
                outcome_values(outcome)?
            }
            Origin::Branches(branches) => branches.iter().map(Val::clone_as_boxed).collect(),
            Origin::Fields(_) => Vec::new(),
            Origin::Files(content) => {
                let files = content.parts.iter().filter_map(file);
                let files = files.map(|file| from_json(&file));
                files.collect::<Result<_, _>>()?
            }
        };
        if let Origin::Fields(fields) | Origin::Outcome(Outcome { extra: fields, .. }) =
            self.origin()
        {
            for (key, value) in fields {
                keys.to_mut().insert((*key).into());
                values.push(value.clone());
            }
        }
        Ok(Members { keys, values })
    }

    fn position(&self, index: &dyn Val) -> Result<Option<usize>, ExecutionError> {
        let members = self.members()?;
        if self.is_map() {
            let keys: &IndexSet<CelMapKey<'_>> = &members.keys;
            let name = index.downcast_ref::<CelString>();
            return Ok(name.and_then(|name| keys.get_index_of(&CelMapKey::from(name.inner()))));
        }
        let index = super::number::whole(index)
            .ok_or_else(|| super::refusal("a list is indexed by a whole number"))?;
        let position = usize::try_from(index).ok();
        Ok(position.filter(|&position| position < members.values.len()))
    }
}

fn outcome_values(outcome: &Outcome) -> Result<Vec<Box<dyn Val>>, ExecutionError> {
    let data: Box<dyn Val> = match (&outcome.branches, outcome.content.data()) {
        (Some(branches), _) => Box::new(Tree::new(Origin::Branches(branches.clone()))),
        (None, Some(data)) => from_json(data)?,
        (None, None) => Box::new(CelNull),
    };
    let error = match &outcome.ending {
        Ending::Failed(reason) => reason.clone(),
        Ending::Done | Ending::Skipped => String::new(),
    };
    Ok(vec![
        Box::new(CelString::from(outcome.content.text())),
        data,
        Box::new(Tree::new(Origin::Files(outcome.content.clone()))),
        Box::new(CelBool::from(outcome.ending == Ending::Done)),
        Box::new(CelString::from(error)),
        Box::new(CelBool::from(outcome.ending == Ending::Skipped)),
    ])
}

fn file(part: &Part) -> Option<Json> {
    let (key, value) = match &part.payload {
        Payload::Raw(bytes) => ("base64", BASE64_STANDARD.encode(bytes)),
        Payload::Url(url) => ("url", url.clone()),
        Payload::Text(_) | Payload::Data(_) => return None,
    };
    let file =
        serde_json::json!({"filename": part.filename, "media_type": part.media_type, key: value});
    Some(file.into())
}

impl StaticVal for Tree {}

impl Val for Tree {
    fn get_type(&self) -> &Type {
        if self.is_map() {
            &types::MAP_TYPE
        } else {
            &types::LIST_TYPE
        }
    }

    fn cel_type() -> &'static Type {
        &types::DYN_TYPE
    }

    fn as_container(&self) -> Option<&dyn Container> {
        Some(self)
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)>
    where
        Self: 'v,
    {
        self.members().ok().map(|members| members as _)
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        self.members().ok().map(|members| members as _)
    }

    fn as_zeroer(&self) -> Option<&dyn Zeroer> {
        self.members().ok().map(|members| members as _)
    }

    fn equals(&self, other: &dyn Val) -> bool {
        super::operators::same(self, other)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl Container for Tree {
    fn contains(&self, wanted: &dyn Val) -> Result<bool, ExecutionError> {
        if self.get_type().kind() == Kind::Map {
            return Ok(self.position(wanted)?.is_some());
        }
        let mut values = self.members()?.values.iter();
        Ok(values.any(|value| super::operators::same(value.as_ref(), wanted)))
    }
}

impl Indexer for Tree {
    fn get<'b, 'v>(&'b self, index: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        match self.position(index)? {
            Some(position) => Ok(CowVal::Borrowed(self.members()?.values[position].as_ref())),
            None if self.is_map() => Err(ExecutionError::no_such_key(&super::write::text(index)?)),
            None => Err(ExecutionError::IndexOutOfBounds(index.try_into()?)),
        }
    }

    fn steal<'v>(self: Box<Self>, index: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        self.get(index).map(CowVal::into_owned)
    }
}

impl Sizer for Members {
    fn size(&self) -> CelInt {
        i64::try_from(self.values.len()).unwrap_or(i64::MAX).into()
    }
}

impl Zeroer for Members {
    fn is_zero_value(&self) -> bool {
        self.values.is_empty()
    }
}

impl Iterable for Members {
    fn iter<'b, 'v>(&'b self) -> Box<dyn traits::Iterator<'b, 'v> + 'b>
    where
        Self: 'v,
    {
        Box::new(Cursor {
            members: self,
            next: 0,
        })
    }
}

/// Goes over a map's keys or a list's elements, in the order in which they were written.
struct Cursor<'b> {
    members: &'b Members,
    next: usize,
}

impl<'b, 'v> traits::Iterator<'b, 'v> for Cursor<'b> {
    fn next(&mut self) -> Option<&'b (dyn Val + 'v)> {
        let position = self.next;
        self.next += 1;
        match self.members.keys.get_index(position) {
            Some(key) => Some(key.inner()),
            None => self.members.values.get(position).map(|value| &**value as _),
        }
    }
}
