//! Holds a value against what a case says of it. A pattern names only what matters.

use crosstie_a2a::Part;
use crosstie_engine::Content;
use serde_json::{Value, json};

/// The keys of [`of_content`].
pub(super) const CONTENT: [&str; 3] = ["text", "data", "files"];

const CONTAINS: &str = "contains";

/// A value that is shown in a failure is cut after so many characters.
const LONGEST: usize = 400;

/// A message or a result, in the shape that expressions know.
pub(super) fn of_content(parts: &[Part]) -> Value {
    let content = Content::from(parts.to_vec());
    let file = |file: &Part| json!({"filename": file.filename, "media_type": file.media_type});
    json!({
        "text": content.text(),
        "data": content.data().and_then(|data| data.parse::<Value>().ok()),
        "files": Vec::from_iter(content.files().map(file)),
    })
}

/// Whether the pattern is text, or `{contains: TEXT}`.
pub(super) fn is_for_text(pattern: &Value) -> bool {
    pattern.is_string() || part_wanted(pattern).is_some_and(Value::is_string)
}

fn part_wanted(pattern: &Value) -> Option<&Value> {
    let pattern = pattern.as_object().filter(|keys| keys.len() == 1)?;
    pattern.get(CONTAINS)
}

pub(super) fn fits(pattern: &Value, value: &Value) -> bool {
    difference(pattern, value, "").is_none()
}

/// The first way in which the value, which is called `path`, does not fit.
pub(super) fn difference(pattern: &Value, value: &Value, path: &str) -> Option<String> {
    let is_same = match (pattern, part_wanted(pattern), value) {
        (_, Some(Value::String(part)), Value::String(text)) => text.contains(part),
        (_, Some(part), Value::Array(list)) => list.iter().any(|element| fits(part, element)),
        (_, _, Value::Object(fields)) if is_for_text(pattern) && fields.contains_key("text") => {
            return difference(pattern, &value["text"], &format!("{path}.text"));
        }
        // A reply or an answer that is written as a bare number is text too.
        (Value::Number(_) | Value::Bool(_), _, Value::Object(fields)) => {
            fields.get("text").and_then(Value::as_str) == Some(&*pattern.to_string())
        }
        (Value::Object(wanted), _, Value::Object(fields)) => {
            return wanted.iter().find_map(|(key, pattern)| {
                let field = fields.get(key).unwrap_or(&Value::Null);
                difference(pattern, field, &format!("{path}.{key}"))
            });
        }
        (Value::Array(wanted), _, Value::Array(list)) if wanted.len() == list.len() => {
            let mut pairs = wanted.iter().zip(list).enumerate();
            return pairs.find_map(|(index, (pattern, element))| {
                difference(pattern, element, &format!("{path}[{index}]"))
            });
        }
        // 7 fits 7.0, and no whole number is rounded to fit another.
        (Value::Number(a), _, Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        _ => pattern == value,
    };
    (!is_same).then(|| {
        format!(
            "{path}: expected {}, found {}",
            shown(pattern),
            shown(value)
        )
    })
}

/// Whether each pattern fits a value of its own, in any order.
pub(super) fn pair_up(patterns: &[Value], values: &[Value]) -> bool {
    /// Finds a value for one pattern, moving those that were placed before it if need be.
    fn place(
        pattern: usize,
        fitting: &[Vec<usize>],
        taken: &mut [Option<usize>],
        tried: &mut [bool],
    ) -> bool {
        fitting[pattern].iter().any(|&value| {
            let is_free = !std::mem::replace(&mut tried[value], true)
                && taken[value].is_none_or(|other| place(other, fitting, taken, tried));
            if is_free {
                taken[value] = Some(pattern);
            }
            is_free
        })
    }
    let fitting =
        |pattern| Vec::from_iter((0..values.len()).filter(|it| fits(pattern, &values[*it])));
    let fitting = Vec::from_iter(patterns.iter().map(fitting));
    let mut taken = vec![None; values.len()];
    patterns.len() == values.len()
        && (0..patterns.len())
            .all(|it| place(it, &fitting, &mut taken, &mut vec![false; values.len()]))
}

pub(super) fn shown(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_names_only_what_matters() {
        let big = 9_007_199_254_740_993_u64;
        let value =
            json!({"text": "Paid in full", "data": {"n": 7, "big": big, "tags": ["a", "b"]}});
        for (pattern, is_fit) in [
            (json!({}), true),
            (json!("Paid in full"), true),
            (json!("Paid"), false),
            (json!({"contains": "in f"}), true),
            (json!({"contains": "unpaid"}), false),
            (json!({"data": {"n": 7.0, "absent": null}}), true),
            (json!({"data": {"n": "7"}}), false),
            (json!({"data": {"n": null}}), false),
            (json!({"data": {"big": big - 1}}), false),
            (json!({"data": {"tags": ["a"]}}), false),
            (json!({"data": {"tags": {"contains": "b"}}}), true),
            (json!({"data": {"tags": {"contains": "c"}}}), false),
        ] {
            assert_eq!(fits(&pattern, &value), is_fit, "{pattern}");
        }
        assert!(fits(&json!(42), &json!({"text": "42"})) && !fits(&json!(42), &value));
        let found = difference(&json!({"data": {"tags": ["a", "c"]}}), &value, "output");
        assert_eq!(
            found.unwrap(),
            r#"output.data.tags[1]: expected "c", found "b""#
        );
    }

    #[test]
    fn a_loose_pattern_does_not_take_the_value_that_a_strict_one_needs() {
        let (one, two) = (json!({"n": 1}), json!({"n": 2}));
        let values = [one.clone(), two];
        assert!(pair_up(&[json!({}), one.clone()], &values));
        assert!(!pair_up(&[one.clone(), one.clone()], &values));
        assert!(!pair_up(&[one], &values));
    }
}
