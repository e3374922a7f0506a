//! Which values of a configuration are secrets.

use std::ops::Range;

use crosstie_agents::expr::{self, Environment};
use crosstie_agents::{Place, nearest};
use crosstie_engine::secrets;
use serde_json::Value;
use url::Url;

/// A name that ends in one of these says that its value is a secret.
const ENDINGS: [&str; 10] = [
    "key",
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "credential",
    "credentials",
    "authorization",
    "cookie",
];

/// These say so only as a last word of their own, unlike in `BYPASS`.
const LAST_WORDS: [&str; 5] = ["pass", "pwd", "pat", "auth", "jwt"];

/// The keys that open nothing.
const PLAIN_KEYS: [&str; 7] = [
    "sort",
    "primary",
    "partition",
    "public",
    "project",
    "cache",
    "idempotency",
];

/// Whether the name of a variable, a header or a field says that its value is a secret.
pub(super) fn says_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let name = name.trim_end_matches(|c: char| !c.is_ascii_alphabetic());
    let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    match words[..] {
        [.., kind, "key"] if PLAIN_KEYS.contains(&kind) => false,
        [.., "file" | "path" | "dir" | "url" | "id" | "name"] => false,
        [.., last] if LAST_WORDS.contains(&last) => true,
        _ => {
            ENDINGS.iter().any(|ending| name.ends_with(ending))
                || words
                    .iter()
                    .any(|word| ["secret", "password"].contains(word))
        }
    }
}

/// Tells the process of every secret in a file, also in one with mistakes.
pub(super) fn register(root: &Value, environment: &Environment) {
    walk(root, &mut Vec::new(), Some(environment));
}

/// Like [`register`], for values whose variables have been filled in.
pub(super) fn register_expanded(root: &Value) {
    walk(root, &mut Vec::new(), None);
}

fn walk<'a>(value: &'a Value, path: &mut Vec<&'a str>, environment: Option<&Environment>) {
    let written = match value {
        Value::Object(entries) => {
            for (key, value) in entries {
                path.push(key);
                walk(value, path, environment);
                path.pop();
            }
            return;
        }
        Value::Array(elements) => {
            return elements.iter().for_each(|it| walk(it, path, environment));
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let expanded = environment.map(|it| expr::expand(&written, it, &Place::default()));
    let Ok(text) = expanded.unwrap_or(Ok(written)) else {
        return;
    };
    let is_secret = match path[..] {
        ["auth", "keys", _] | ["auth", "keys", _, "key"] | ["server", "secret" | "old_secret"] => {
            true
        }
        ["credentials", _] | ["credentials", .., "key" | "client_secret"] => true,
        ["models", _, "api_key"] | ["auth", "jwt", .., "client_secret"] => true,
        [_, _, "env" | "headers", name] => says_secret(name),
        _ => false,
    };
    if is_secret {
        secrets::add(&text);
        // Whoever gets `Bearer KEY` may repeat the key alone.
        if let [_scheme, key] = text.split_whitespace().collect::<Vec<_>>()[..]
            && !matches!(path[..], [_, _, "env", _])
        {
            secrets::add(key);
        }
    }
    // The database's URL has a reader of its own.
    if let Ok(url) = Url::parse(&text)
        && path[..] != ["server", "database"]
    {
        url.password().into_iter().for_each(secrets::add);
        if let [_, _, "url" | "http" | "base_url"] = path[..] {
            let keys = url.query_pairs().filter(|(name, _)| says_secret(name));
            keys.for_each(|(_, key)| secrets::add(&key));
        }
    }
}

/// Whether a value that is meant for a secret only says where to find it.
pub(super) fn is_reference(written: &str) -> bool {
    written.contains("${") && !written.contains(":-") && !secrets::are_in(written)
}

/// A line of a file with `*` for each byte of a secret. It need not be valid YAML.
pub(super) fn starred(line: &str) -> String {
    let mut bytes = line.as_bytes().to_vec();
    let written = line
        .match_indices(':')
        .filter_map(|(colon, _)| secret_after(line, colon));
    for secret in written.chain(secrets::find(line.as_bytes())) {
        bytes[secret].fill(b'*');
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn secret_after(line: &str, colon: usize) -> Option<Range<usize>> {
    let before = line[..colon].trim_end_matches(['"', '\'', ' ']);
    let name = before.rsplit([' ', '\t', '{', ',', '"', '\'']).next()?;
    let is_misspelt = nearest(name, ["api_key", "client_secret"]).is_some();
    // `credentials` holds the name of an entry.
    if name == "credentials" || name.contains('/') || !(says_secret(name) || is_misspelt) {
        return None;
    }
    let rest = line[colon + 1..].trim_start();
    let (start, value) = match rest.chars().next()? {
        '{' | '[' => return None,
        quote @ ('"' | '\'') => (1, rest[1..].split(quote).next()?),
        _ if before.contains('{') && !rest.contains("${") => (0, rest.split([',', '}']).next()?),
        _ => (0, rest),
    };
    let start = line.len() - rest.len() + start;
    (!is_reference(value)).then_some(start..start + value.len())
}

#[cfg(test)]
mod tests {
    use super::{says_secret, starred};

    #[test]
    fn a_name_says_whether_its_value_is_a_secret() {
        for name in
            "ERP_KEY apiKey X-API-Key PGPASSWORD Authorization GITHUB_PAT SECRET_KEY_BASE TOKEN_2"
                .split(' ')
        {
            assert!(says_secret(name), "{name}");
        }
        for name in
            "PATH MAX_TOKENS SORT_KEY TOKEN_URL PASSWORD_FILE BYPASS AUTHOR Accept".split(' ')
        {
            assert!(!says_secret(name), "{name}");
        }
    }

    #[test]
    fn a_line_is_shown_without_its_secrets() {
        for (line, shown) in [
            ("  api_key: é1", "  api_key: ***"),
            ("  api_kye: abc", "  api_kye: ***"),
            ("a: {key: abc, roles: [hr]}", "a: {key: ***, roles: [hr]}"),
            (r#"{"X-Token":"a,b", "n": 1"#, r#"{"X-Token":"***", "n": 1"#),
            ("key: ${K:-abc}", "key: *********"),
            ("key: ${UNSET}", "key: ${UNSET}"),
            ("credentials: erp", "credentials: erp"),
        ] {
            assert_eq!(starred(line), shown);
        }
    }
}
