//! What an expression yields, as JSON, text or content.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cel::ExecutionError;
use cel::common::types::{
    CelBool, CelBytes, CelDouble, CelInt, CelMap, CelOptional, CelString, CelUInt, Kind,
};
use cel::common::value::{CowVal, Val};
use crosstie_a2a::{Json, Part};
use crosstie_engine::Content;

use super::number::Digits;
use super::operators::{self, ENVIRONMENT};
use super::refusal;
use super::tree::{Origin, Tree};

/// A string becomes a text part, a whole content keeps its parts, and the rest becomes a data part.
pub(super) fn content(value: &dyn Val) -> Result<Content, ExecutionError> {
    let value = present(value);
    if let Some(Origin::Outcome(outcome)) = value.downcast_ref::<Tree>().map(Tree::origin) {
        return match &outcome.branches {
            None => Ok(outcome.content.clone()),
            Some(branches) => content(&Tree::new(Origin::Branches(branches.clone()))),
        };
    }
    let part = match value.downcast_ref::<CelString>() {
        Some(text) => Part::text(text.inner()),
        None if is_written_as_string(value) => Part::text(text(value)?),
        None => Part::data(json(value)?),
    };
    Ok(part.into())
}

/// A string as it is, and anything else as JSON.
pub(super) fn text(value: &dyn Val) -> Result<String, ExecutionError> {
    let value = present(value);
    if let Some(text) = value.downcast_ref::<CelString>() {
        return Ok(text.inner().to_owned());
    }
    if let Some(bytes) = value.downcast_ref::<CelBytes>() {
        return Ok(BASE64_STANDARD.encode(bytes.inner()));
    }
    if is_written_as_string(value) {
        let arguments = vec![CowVal::Borrowed(value)];
        if let Some(string) = ENVIRONMENT.find_overload("string", &arguments) {
            return text(&*string(arguments)?);
        }
        return Err(unwritable(value));
    }
    let mut written = String::new();
    push(&mut written, value)?;
    Ok(written)
}

pub(super) fn json(value: &dyn Val) -> Result<Json, ExecutionError> {
    let mut written = String::new();
    push(&mut written, value)?;
    finish(&written)
}

/// Takes text that was written as JSON for JSON.
pub(super) fn finish(written: &str) -> Result<Json, ExecutionError> {
    let json = written.parse();
    json.map_err(|error| refusal(format!("the result is not JSON: {error}")))
}

/// Appends a value as JSON.
pub(super) fn push(out: &mut String, value: &dyn Val) -> Result<(), ExecutionError> {
    let value = present(value);
    if let Some(tree) = value.downcast_ref::<Tree>() {
        if let Origin::Text(json, range) = tree.origin() {
            out.push_str(&json.as_str()[range.clone()]);
            return Ok(());
        }
        tree.check()?;
    }
    if let Some(elements) = operators::list(value) {
        return push_all(out, ['[', ']'], elements, push);
    }
    if let Some(map) = value.downcast_ref::<CelMap>() {
        return push_map(
            out,
            value,
            operators::sorted_keys(map).map(|key| key.inner()),
        );
    }
    if let Some(keys) = operators::members(value) {
        return push_map(out, value, keys);
    }
    if is_written_as_string(value) {
        push_string(out, &text(value)?);
    } else {
        out.push_str(&scalar(value)?);
    }
    Ok(())
}

pub(super) fn push_string(out: &mut String, text: &str) {
    out.push_str(&serde_json::to_string(text).expect("any string is JSON"));
}

/// Appends members between brackets, with commas between them.
pub(super) fn push_all<T, E>(
    out: &mut String,
    [open, close]: [char; 2],
    members: impl IntoIterator<Item = T>,
    mut push_member: impl FnMut(&mut String, T) -> Result<(), E>,
) -> Result<(), E> {
    out.push(open);
    for (position, member) in members.into_iter().enumerate() {
        if position > 0 {
            out.push(',');
        }
        push_member(out, member)?;
    }
    out.push(close);
    Ok(())
}

fn push_map<'b, 'v: 'b>(
    out: &mut String,
    map: &dyn Val,
    keys: impl Iterator<Item = &'b (dyn Val + 'v)>,
) -> Result<(), ExecutionError> {
    let fields = map.as_indexer().ok_or_else(|| unwritable(map))?;
    push_all(out, ['{', '}'], keys, |out, key| {
        push_string(out, &text(key)?);
        out.push(':');
        push(out, &*fields.get(key)?)
    })
}

fn scalar(value: &dyn Val) -> Result<String, ExecutionError> {
    if let Some(digits) = Digits::of(value) {
        Ok(digits.to_owned())
    } else if let Some(double) = value.downcast_ref::<CelDouble>() {
        let number = serde_json::Number::from_f64(**double)
            .ok_or_else(|| refusal(format!("JSON has no number for {}", **double)))?;
        Ok(number.to_string())
    } else if let Some(int) = value.downcast_ref::<CelInt>() {
        Ok(int.inner().to_string())
    } else if let Some(uint) = value.downcast_ref::<CelUInt>() {
        Ok(uint.inner().to_string())
    } else if let Some(boolean) = value.downcast_ref::<CelBool>() {
        Ok(boolean.inner().to_string())
    } else if value.get_type().kind() == Kind::NullType {
        Ok("null".to_owned())
    } else {
        Err(unwritable(value))
    }
}

/// What an optional holds, which is null if it holds nothing.
pub(super) fn present<'b, 'v>(value: &'b (dyn Val + 'v)) -> &'b (dyn Val + 'v) {
    match value.downcast_ref::<CelOptional>() {
        Some(optional) => optional
            .option()
            .map_or(&cel::common::types::CelNull, present),
        None => value,
    }
}

fn is_written_as_string(value: &dyn Val) -> bool {
    matches!(
        value.get_type().kind(),
        Kind::String | Kind::Bytes | Kind::Timestamp | Kind::Duration
    )
}

fn unwritable(value: &dyn Val) -> ExecutionError {
    let kind = operators::type_name(value);
    refusal(format!("a {kind} cannot be written as JSON"))
}
