//! Resources and prompts. A prompt's name gets its server's prefix. A URI stays as it is, since
//! results link to it.

use axum::response::Response;
use crosstie_a2a::Json;
use crosstie_engine::{Offering, Target};
use futures::future::{join, join_all};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Exported, gather, open_to, order, reply};
use crate::mcp::call::Continuation;
use crate::mcp::message::Request;
use crate::mcp::{Fault, Visit};
use crate::routes::App;

pub(in crate::mcp) async fn list(visit: &Visit, offering: Offering, member: &str) -> Response {
    visit.reply_listing(&json!({ member: gather(visit, offering).await }))
}

pub(in crate::mcp) async fn read_resource(
    visit: Visit,
    request: &Request<'_>,
) -> Result<Response, Fault> {
    let app = visit.app.clone();
    let exported = home_of(&app, &visit, &visit.subject).await?;
    let arguments = json!({"uri": visit.subject}).into();
    let order = order::new(&visit, Target::Resource, arguments);
    order::place(visit, exported.agent, order, true, request.params()?).await
}

#[derive(Deserialize)]
struct Get {
    arguments: Option<Json>,
}

pub(in crate::mcp) async fn get_prompt(
    visit: Visit,
    request: &Request<'_>,
) -> Result<Response, Fault> {
    let (app, Get { arguments }) = (visit.app.clone(), request.params()?);
    let (exported, name) = author_of(&app, &visit, &visit.subject).await?;
    let arguments = json!({"name": name, "arguments": arguments}).into();
    let order = order::new(&visit, Target::Prompt, arguments);
    order::place(visit, exported.agent, order, true, request.params()?).await
}

pub(in crate::mcp) async fn complete(
    visit: Visit,
    mut params: Map<String, Value>,
) -> Result<Response, Fault> {
    let app = visit.app.clone();
    params.remove("_meta");
    let mut params = Value::from(params);
    let exported = if let Some(name) = params["ref"]["name"].as_str() {
        let (exported, name) = author_of(&app, &visit, name).await?;
        params["ref"]["name"] = name.into();
        exported
    } else if let Some(uri) = params["ref"]["uri"].as_str() {
        home_of(&app, &visit, uri).await?
    } else {
        return Err(Fault::invalid_params("`ref` needs a `name` or a `uri`"));
    };
    // We have declared completions for all servers, and a host asks as its user types.
    if !exported.server.completes(&visit.identity.caller).await {
        return Ok(visit.reply(&json!({"completion": {"values": []}})));
    }
    let order = order::new(&visit, Target::Completion, params.into());
    order::place(visit, exported.agent, order, false, Continuation::default()).await
}

/// The server that lists a prompt, and its own name for it.
async fn author_of<'a>(
    app: &'a App,
    visit: &Visit,
    name: &str,
) -> Result<(Exported<'a>, String), Fault> {
    let mut unreachable = None;
    for exported in open_to(app, &visit.identity).collect::<Vec<_>>() {
        let Some(own) = name.strip_prefix(exported.server.prefix()) else {
            continue;
        };
        let listed = exported
            .server
            .list(Offering::Prompts, &visit.identity.caller);
        match listed.await {
            Ok(prompts) if prompts.iter().any(|prompt| prompt["name"] == own) => {
                return Ok((exported, own.into()));
            }
            Ok(_) => {}
            Err(_) => unreachable = unreachable.or(Some((exported, own.into()))),
        }
    }
    let message = format!("there is no prompt named `{name:.200}`; prompts/list names them");
    unreachable.ok_or_else(|| Fault::invalid_params(message))
}

/// The server whose resources are most like `uri`. It need not list that very one.
pub(super) async fn home_of<'a>(
    app: &'a App,
    visit: &Visit,
    uri: &str,
) -> Result<Exported<'a>, Fault> {
    let candidates: Vec<_> = open_to(app, &visit.identity).collect();
    if let [only] = candidates[..] {
        return Ok(only);
    }
    let likenesses = candidates.iter().map(|it| likeness(*it, visit, uri));
    let likenesses = join_all(likenesses).await;
    // Of equals, this takes the last.
    let best = (candidates.into_iter().zip(likenesses).rev()).max_by_key(|(_, likeness)| *likeness);
    let best = best.filter(|(_, likeness)| likeness.is_some());
    best.map(|(exported, _)| exported)
        .ok_or_else(|| reply::no_resource(visit, uri))
}

async fn likeness(exported: Exported<'_>, visit: &Visit, uri: &str) -> Option<Likeness> {
    let list = |offering| exported.list(offering, visit);
    let (resources, templates) = join(list(Offering::Resources), list(Offering::Templates)).await;
    let resources = resources.iter().map(|it| &it["uri"]);
    let known = resources.chain(templates.iter().map(|it| &it["uriTemplate"]));
    known.filter_map(|it| Likeness::of(it.as_str()?, uri)).max()
}

/// Least alike first. The number is how many bytes the two begin with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Scheme(usize),
    Template(usize),
    Same,
}

impl Likeness {
    fn of(known: &str, uri: &str) -> Option<Self> {
        let pairs = known.bytes().zip(uri.bytes());
        let shared = pairs.take_while(|(known, given)| known == given).count();
        if known == uri {
            Some(Self::Same)
        } else if known.find('{').is_some_and(|variable| variable <= shared) {
            Some(Self::Template(shared))
        } else {
            (shared > uri.find(':')?).then_some(Self::Scheme(shared))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Likeness;

    #[test]
    fn a_listed_uri_outranks_a_template_which_outranks_a_neighbour() {
        let known = [
            "crm://people/7",
            "crm://people/{id}",
            "crm://{+any}",
            "crm://people/71",
        ];
        let ranks = known.map(|known| Likeness::of(known, "crm://people/7").unwrap());
        assert!(ranks.is_sorted_by(|a, b| a > b), "{ranks:?}");
        assert_eq!(Likeness::of("crms://people/7", "crm://people/7"), None);
    }
}
