//! The two functions with which a model finds and reads a server's resources.

use crosstie_a2a::Part;
use crosstie_engine::{Content, Context, Failure};
use globset::Glob;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Function, Offer, Target, name, with_one_text};
use crate::mcp::{LIST_RESOURCES, READ_RESOURCE, uri};

pub(super) const URI: &str = "uri";
pub(super) const CONTAINING: &str = "containing";

/// Of each kind. The model narrows a longer list.
const MOST_LISTED: usize = 200;

/// The resources of one server that a model may read.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::model) struct Shelf {
    pub(super) server: String,
    /// Globs over URIs.
    pub(super) patterns: Vec<String>,
}

impl Offer {
    pub(super) fn add_shelf(&mut self, shelf: &Shelf) {
        let server = &shelf.server;
        let containing = json!({"type": "string", "description": "Only those with this text."});
        let list = Function {
            description: format!(
                "List the resources that you can read from {server}: documents, records and \
                 files. A template gives a URI once you fill in its variables."
            ),
            parameters: json!({"type": "object", "properties": {CONTAINING: containing}}).into(),
            target: Target::List(shelf.clone()),
        };
        let description = format!("Read the resource of {server} that has this URI.");
        let read = with_one_text(&description, URI, Target::Read(shelf.clone()));
        for (usual, reserved, function) in [
            ("list_resources", LIST_RESOURCES, list),
            ("read_resource", READ_RESOURCE, read),
        ] {
            // The server may have a tool of the usual name.
            let name = Some(name::of_tool(server, usual));
            let name = name.filter(|name| !self.functions.contains_key(name));
            let name = name.unwrap_or_else(|| name::of_tool(server, reserved));
            self.functions.insert(name, function);
        }
    }
}

impl Shelf {
    /// The call that reads `uri`, unless that is not the model's to read.
    pub(super) fn read(&self, uri: &str) -> Result<(String, Value), String> {
        if uri::climbs(uri) {
            return Err("a URI cannot have `..` in its path".into());
        }
        if !self.matcher()(uri) {
            return Err(format!("you may read only {}", self.patterns.join(", ")));
        }
        let name = format!("{}.{READ_RESOURCE}", self.server);
        Ok((name, json!({"uri": uri})))
    }

    pub(in crate::model) async fn list(
        &self,
        task: &Context,
        containing: &str,
    ) -> Result<Content, Failure> {
        let name = format!("{}.{LIST_RESOURCES}", self.server);
        let listed = task.picked_tool(&name, json!({})).await?;
        let listed = listed.data().and_then(|data| data.parse().ok());
        Ok(Part::data(self.select(&listed.unwrap_or_default(), containing)).into())
    }

    fn select(&self, listed: &Value, containing: &str) -> Value {
        let (containing, is_match) = (containing.to_lowercase(), self.matcher());
        let mut selected = Map::new();
        for (kind, key) in [("resources", "uri"), ("templates", "uriTemplate")] {
            let all = listed[kind].as_array().into_iter().flatten();
            let readable = all.filter(|it| {
                let uri = it[key].as_str().unwrap_or_default();
                is_match(uri) || self.may_come_of(uri)
            });
            let described = readable.map(|it| {
                let members = [key, "name", "title", "description", "mimeType"].into_iter();
                Value::from_iter(members.filter_map(|name| Some((name, it.get(name)?.clone()))))
            });
            let mut wanted =
                described.filter(|it| it.to_string().to_lowercase().contains(&containing));
            selected.insert(kind.into(), wanted.by_ref().take(MOST_LISTED).collect());
            if let more @ 1.. = wanted.count() {
                let note = format!("{more} more; narrow the list with `{CONTAINING}`");
                selected.insert(format!("further_{kind}"), note.into());
            }
        }
        selected.into()
    }

    /// Whether `template` has variables, and they may be filled to fit a pattern.
    fn may_come_of(&self, template: &str) -> bool {
        let start = template.split_once('{').map(|(start, _)| start);
        start.is_some_and(|start| self.patterns.iter().any(|it| it.starts_with(start)))
    }

    fn matcher(&self) -> impl Fn(&str) -> bool + use<> {
        let globs = self.patterns.iter().flat_map(|pattern| Glob::new(pattern));
        let globs: Vec<_> = globs.map(|glob| glob.compile_matcher()).collect();
        move |uri| globs.iter().any(|glob| glob.is_match(uri))
    }
}
