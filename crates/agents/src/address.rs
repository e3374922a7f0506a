//! The `url` and `headers` of something that a configuration names.

use http::{HeaderName, HeaderValue};
use indexmap::IndexMap;
use url::Url;

use crate::{Place, Problem};

/// Every protocol here sets these itself.
const RESERVED_HEADERS: [&str; 4] = ["accept", "content-length", "content-type", "last-event-id"];

/// Reads the `url` of the entry at `place`.
pub(crate) fn url(text: &str, example: &str, place: &Place) -> Result<Url, Problem> {
    url_at(text, example, &place.key("url"))
}

/// Reads the URL at `place` itself.
pub(crate) fn url_at(text: &str, example: &str, place: &Place) -> Result<Url, Problem> {
    let url = Url::parse(text).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| {
            Problem::new(place, "this is not an HTTP address")
                .suggest(format!("write one such as {example}"))
        })
}

/// Reads the `headers` of the entry at `place`. The `protocol` keeps the `reserved` ones.
pub(crate) fn headers<T: FromIterator<(HeaderName, HeaderValue)>>(
    headers: &IndexMap<String, String>,
    protocol: &str,
    reserved: &[&str],
    place: &Place,
) -> Result<T, Problem> {
    let reserved = [&RESERVED_HEADERS, reserved].concat();
    plain_headers(headers, protocol, &reserved, place)
}

/// Like [`headers`], where `setter` keeps none but the `reserved` ones.
pub(crate) fn plain_headers<T: FromIterator<(HeaderName, HeaderValue)>>(
    headers: &IndexMap<String, String>,
    setter: &str,
    reserved: &[&str],
    place: &Place,
) -> Result<T, Problem> {
    let headers = headers.iter().map(|(name, value)| {
        let place = &place.key("headers").key(name);
        let name = HeaderName::try_from(name)
            .map_err(|_| Problem::new(place, "this is not the name of a header").at_key())?;
        if reserved.contains(&name.as_str()) {
            let problem = Problem::new(place, format!("{setter} sets this header itself"));
            return Err(problem.suggest("remove it").at_key());
        }
        let mut value = HeaderValue::try_from(value.trim())
            .map_err(|_| Problem::new(place, "a header cannot hold a control character"))?;
        value.set_sensitive(true);
        Ok((name, value))
    });
    headers.collect()
}

/// Without password or query, where people put keys.
pub(crate) fn for_log(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}
