//! The JSON of A2A 1.0, and its JSON-RPC envelope.

use std::fmt::Debug;

use crosstie_a2a::jsonrpc::{Failure, Request, read_object};
use crosstie_a2a::{
    AgentCard, GetTaskRequest, Json, ListTaskPushNotificationConfigsRequest, ListTasksRequest,
    ListTasksResponse, SendMessageRequest, StreamResponse, TaskPushNotificationConfig,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::written;

pub(crate) fn check(input: &[u8]) -> bool {
    raw_json(input);
    envelope(input);
    survives::<AgentCard>(input);
    survives::<GetTaskRequest>(input);
    survives::<ListTaskPushNotificationConfigsRequest>(input);
    survives::<ListTasksRequest>(input);
    survives::<ListTasksResponse>(input);
    survives::<TaskPushNotificationConfig>(input);
    survives::<StreamResponse>(input) | survives::<SendMessageRequest>(input)
}

/// Whatever is read can be written, and is then read as the same.
fn survives<T: DeserializeOwned + Serialize + PartialEq + Debug>(input: &[u8]) -> bool {
    let Ok(value) = read_object::<T>(input) else {
        return false;
    };
    assert_eq!(read_object(written(&value).as_bytes()), Ok(value));
    true
}

/// JSON that is kept as text keeps its meaning, and its depth is known without parsing it.
fn raw_json(input: &[u8]) {
    let is_deeper = |limit| Json::nests_deeper_than(input, limit);
    assert!(is_deeper(1) || !is_deeper(2));
    let Ok(value) = serde_json::from_slice::<Value>(input) else {
        return;
    };
    let json: Json = serde_json::from_slice(input).expect("it is JSON");
    assert_eq!(written(&json).parse().ok().as_ref(), Some(&value));
    assert_eq!(json.is_object(), value.is_object());
    let depth = depth(&value);
    assert!(depth == 0 || is_deeper(depth - 1));
    // Not of the input, in which a key that is given twice may hide something deeper.
    assert!(!Json::nests_deeper_than(written(&value).as_bytes(), depth));
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(elements) => 1 + elements.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// A request is taken as a plain parser sees it, and a refusal can be sent.
fn envelope(input: &[u8]) {
    match (
        Request::parse(input),
        serde_json::from_slice::<Value>(input),
    ) {
        (Ok(request), Ok(plain)) => {
            assert_eq!(plain["method"], *request.method);
            assert_eq!(request.id.get().parse().ok().as_ref(), plain.get("id"));
            drop(request.params::<SendMessageRequest>());
        }
        (Err((id, error)), _) => drop(written(&Failure::new(id, &error))),
        // Such as a number that no double holds, in a part that is passed on as it is.
        (Ok(_), Err(_)) => {}
    }
}
