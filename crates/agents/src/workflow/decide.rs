//! The `decide` step: what it compares and checks, and its result. The engine holds the vote.

use crosstie_a2a::Json;
use crosstie_engine::decision::{Ballot, whole_value};
use crosstie_engine::{Assessment, Content, Context, Failure, Panel};
use serde_json::Value;

use super::frame::Frame;
use crate::expr::{DECISION_FIELDS, Datum, Template};

pub(super) struct Decide {
    pub panel: Panel,
    pub question: Option<Template>,
    pub compare: Option<Template>,
    pub check: Option<Template>,
}

impl Decide {
    pub(super) async fn run(
        &self,
        task: &Context,
        question: Content,
        frame: &Frame<'_>,
    ) -> Result<Datum, Failure> {
        let assess = |answer: &Content| self.assess(answer, frame);
        let (answer, decision) = task.decide(&self.panel, question, &assess).await?;
        let ballots = decision.ballots.iter().map(Ballot::abridged);
        let dissent = decision.dissent().map(Ballot::abridged);
        let fields = fields(&decision.value, ballots.collect(), dissent.collect())?;
        Ok(Datum::done_with(answer, fields))
    }

    fn assess(&self, answer: &Content, frame: &Frame<'_>) -> Assessment {
        let scope = frame.for_answer(answer.clone());
        let value = match &self.compare {
            None => Ok(whole_value(answer)),
            Some(compare) => match compare.json(&scope) {
                Ok(value) if is_absent(&value, compare, frame) => {
                    Ok(serde_json::Value::Null.into())
                }
                value => value.map_err(|error| error.to_string()),
            },
        };
        let objection = match self.check.as_ref().map(|check| check.holds(&scope)) {
            None | Some(Ok(true)) => None,
            Some(Ok(false)) => Some("its answer does not pass `check`".into()),
            Some(Err(error)) => Some(error.to_string()),
        };
        Assessment { value, objection }
    }
}

/// Whether `value` only stands for a part that the answer lacks, as `answer.text` does for data.
/// An empty list in the answer's data is a real value.
fn is_absent(value: &Json, compare: &Template, frame: &Frame<'_>) -> bool {
    let of_nothing = || compare.json(&frame.for_answer(Content::default()));
    value.parse().is_ok_and(|it| is_hollow(&it)) && of_nothing().is_ok_and(|it| it == *value)
}

fn is_hollow(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(list) => list.iter().all(is_hollow),
        Value::Object(map) => map.values().all(is_hollow),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// Gives the result of a decision that failed or was skipped the fields that it lacks.
pub(super) fn complete(result: Datum) -> Result<Datum, Failure> {
    Ok(result.or_with(fields(&None, Vec::new(), Vec::new())?))
}

fn fields(
    value: &Option<Json>,
    ballots: Vec<Ballot>,
    dissent: Vec<Ballot>,
) -> Result<Vec<(&'static str, Datum)>, Failure> {
    let values = [Json::new(value), Json::new(&ballots), Json::new(&dissent)];
    let fields = DECISION_FIELDS.into_iter().zip(values).map(|(name, json)| {
        let json = json.map_err(|error| Failure::permanent(error.to_string()))?;
        Ok((name, Datum::json(&json)?))
    });
    fields.collect()
}
