//! What a model's call of a function comes to.

use crosstie_a2a::Part;
use crosstie_engine::Content;
use serde_json::{Map, Value};

use super::resources::{CONTAINING, Shelf, URI};
use super::{Offer, Target};
use crate::model::transcript::FunctionCall;
use crate::{Place, Problem};

pub(super) const MESSAGE: &str = "message";
pub(super) const DATA: &str = "data";
pub(super) const QUESTION: &str = "question";
pub(super) const REASON: &str = "reason";

pub(in crate::model) enum Action {
    Tool(String, Value),
    /// Lists the resources that have this text.
    List(Shelf, String),
    Delegate(String, Content),
    Ask(String),
    Reject(String),
    /// The call makes no sense, for this reason. The model is told, and may try again.
    Mistake(String),
}

impl Action {
    pub(in crate::model) fn rejection(&self) -> Option<&str> {
        match self {
            Self::Reject(reason) => Some(reason),
            _ => None,
        }
    }
}

impl Offer {
    /// Only what was offered can be called, whatever name the model comes up with.
    pub(in crate::model) fn action(&self, call: &FunctionCall) -> Action {
        let Some(function) = self.functions.get(&call.name) else {
            let known = self.functions.keys().map(String::as_str);
            let problem = Problem::unknown(&Place::default(), "function", &call.name, known);
            return Action::Mistake(problem.to_string());
        };
        let Ok(arguments) = call.arguments.parse::<Map<String, Value>>() else {
            let what = format!("the arguments are not a JSON object: {}", call.arguments);
            return Action::Mistake(what);
        };
        let text = |name| {
            let text = arguments.get(name).and_then(Value::as_str);
            text.filter(|text| !text.trim().is_empty())
                .map(str::to_owned)
        };
        let lacking = |name| Action::Mistake(format!("the argument `{name}` must be a text"));
        match &function.target {
            Target::Tool { name, renamed } => {
                let arguments = arguments.into_iter();
                let own = |(key, value)| (renamed.get(&key).cloned().unwrap_or(key), value);
                Action::Tool(name.clone(), Value::Object(arguments.map(own).collect()))
            }
            Target::List(shelf) => {
                Action::List(shelf.clone(), text(CONTAINING).unwrap_or_default())
            }
            Target::Read(shelf) => match text(URI).map(|uri| shelf.read(&uri)) {
                Some(Ok((name, arguments))) => Action::Tool(name, arguments),
                Some(Err(why)) => Action::Mistake(why),
                None => lacking(URI),
            },
            Target::Delegate(name) => {
                // Models fill in what is optional, and an empty part would only be in the way.
                let message = text(MESSAGE).map(Part::text);
                let is_filler = |data: &Value| {
                    let is_empty = data.as_object().is_some_and(Map::is_empty);
                    data.is_null() || (is_empty && message.is_some())
                };
                let data = arguments.get(DATA).filter(|data| !is_filler(data));
                let parts: Vec<_> = message.into_iter().chain(data.map(Part::data)).collect();
                match parts.is_empty() {
                    true => lacking(MESSAGE),
                    false => Action::Delegate(name.clone(), parts.into()),
                }
            }
            Target::Ask => text(QUESTION).map_or_else(|| lacking(QUESTION), Action::Ask),
            Target::Reject => text(REASON).map_or_else(|| lacking(REASON), Action::Reject),
        }
    }
}
