use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{Form, StreamEvent, Translate, card};
use crate::*;

fn written<T: Translate>(value: &T) -> String {
    serde_json::to_string(&Form(value)).unwrap()
}

fn read<T: Translate>(json: impl ToString) -> T {
    let form: Form<T> = serde_json::from_str(&json.to_string()).unwrap();
    form.0
}

/// The two are one value, read and written.
fn assert_same<T: Translate + serde::Serialize>(old: Value, new: Value) {
    let value: T = read(&old);
    assert_eq!(json!(value), new);
    assert_eq!(json!(Form(&value)), old);
}

#[test]
fn a_request_has_the_shape_of_the_specification() {
    assert_same::<SendMessageRequest>(
        json!({
            "message": {"kind": "message", "messageId": "m", "role": "user", "parts": [
                {"kind": "text", "text": "a"},
                {"kind": "file", "file": {"bytes": "+/8=", "name": "f", "mimeType": "a/b"}},
                {"kind": "file", "file": {"uri": "urn:f"}},
                {"kind": "data", "data": {"value": [1]}, "metadata": {"data_part_compat": true}},
            ]},
            "configuration": {"acceptedOutputModes": [], "blocking": false, "pushNotificationConfig":
                {"url": "urn:w", "authentication": {"schemes": ["Bearer"], "credentials": "c"}}},
        }),
        json!({
            "message": {"messageId": "m", "role": "ROLE_USER", "parts": [
                {"text": "a"},
                {"raw": "+/8=", "filename": "f", "mediaType": "a/b"},
                {"url": "urn:f"},
                {"data": [1]},
            ]},
            "configuration": {"returnImmediately": true, "taskPushNotificationConfig":
                {"url": "urn:w", "authentication": {"scheme": "Bearer", "credentials": "c"}}},
        }),
    );
    for configuration in [json!({}), json!({"blocking": null})] {
        assert!(!read::<SendMessageConfiguration>(configuration).return_immediately);
    }
}

#[test]
fn a_status_update_says_whether_it_is_final() {
    let old = json!({"kind": "status-update", "taskId": "t", "contextId": "c",
        "status": {"state": "input-required"}, "final": true});
    let event = StreamEvent {
        event: &read(&old),
        is_final: true,
    };
    assert_eq!(json!(event), old);
}

#[test]
fn nulls_a_missing_kind_and_a_time_without_a_zone_are_read() {
    let event: StreamResponse = read(json!({"id": "t", "history": null, "metadata": null,
        "status": {"state": "working", "message": null, "timestamp": "2030-01-01T02:00:00.5"}}));
    let status = json!({"state": "TASK_STATE_WORKING", "timestamp": "2030-01-01T02:00:00.500000Z"});
    assert_eq!(json!(event), json!({"task": {"id": "t", "status": status}}));
}

#[test]
fn a_wrong_field_is_named() {
    let json = br#"{"message":{"parts":[{"text":"a"},{"kind":"file","file":{}}]}}"#;
    let error = jsonrpc::read_object::<Form<SendMessageRequest>>(json).unwrap_err();
    assert_eq!(error.field.as_deref(), Some("message.parts[1]"));
}

#[test]
fn an_old_card_is_read_as_a_new_one_and_written_for_both() {
    let old = json!({"name": "a", "url": "http://a/", "protocolVersion": "0.3.0",
        "additionalInterfaces": [{"url": "http://a/", "transport": "JSONRPC"}],
        "supportsAuthenticatedExtendedCard": true, "security": [{"key": ["read"]}],
        "securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "K"}}});
    let card = card::read(format!("\u{feff}{old}").as_bytes()).unwrap();
    let both = card::for_both_versions(&card);
    let interface =
        json!({"url": "http://a/", "protocolBinding": "JSONRPC", "protocolVersion": "0.3.0"});
    assert_eq!(both["supportedInterfaces"], json!([interface]));
    let required = json!([{"schemes": {"key": {"list": ["read"]}}}]);
    assert_eq!(both["securityRequirements"], required);
    let scheme = json!({"type": "apiKey", "in": "header", "name": "K",
        "apiKeySecurityScheme": {"location": "header", "name": "K"}});
    assert_eq!(both["securitySchemes"]["key"], scheme);
    for (key, value) in old.as_object().unwrap() {
        assert!(both[key] == *value || key == "securitySchemes", "{key}");
    }
    assert_eq!(card::read(both.to_string().as_bytes()), Ok(card));
}

fn number() -> impl Strategy<Value = String> {
    r"-?[1-9][0-9]{0,30}(\.[0-9]{1,5})?(e[1-4][0-9]{0,2})?"
}

fn metadata() -> impl Strategy<Value = Option<Json>> {
    prop::option::of(number().prop_map(|n| format!(r#"{{"n":{n}}}"#).parse().unwrap()))
}

fn part() -> impl Strategy<Value = Part> {
    let data = (number(), 0..5_usize).prop_map(|(n, shape)| {
        let text = ["N", "[N]", r#"{"value":N}"#, "null", r#""N""#][shape].replace('N', &n);
        Payload::Data(text.parse().unwrap())
    });
    let payload = prop_oneof![
        ".{0,5}".prop_map(|text| Payload::Text(text.into())),
        any::<Vec<u8>>().prop_map(|bytes| Payload::Raw(bytes.into())),
        ".{0,5}".prop_map(Payload::Url),
        data,
    ];
    (payload, ".{0,2}", ".{0,2}", metadata()).prop_map(|(payload, name, media_type, metadata)| {
        let mut part = Part::from(payload);
        if part.is_file() {
            (part.filename, part.media_type) = (name, media_type);
        }
        Part { metadata, ..part }
    })
}

prop_compose! {
    fn message()(parts in prop::collection::vec(part(), 0..3), id in ".{0,2}", is_user: bool,
            metadata in metadata(), names in prop::collection::vec(".{0,2}", 0..2)) -> Message {
        let role = if is_user { Role::User } else { Role::Agent };
        Message { message_id: id.clone(), context_id: id.clone(), task_id: id, role, parts,
            metadata, extensions: names.clone(), reference_task_ids: names }
    }
}

prop_compose! {
    fn event()(message in message(), state in 0..9_usize, kind in 0..4, append: bool,
            micros in 0..1_i64 << 55) -> StreamResponse {
        let Message { task_id, context_id, metadata, parts, extensions, .. } = message.clone();
        let status = TaskStatus { state: TaskState::ALL[state], message: Some(message.clone()),
            timestamp: Some(Timestamp::from_micros(micros)) };
        let artifact = Artifact { artifact_id: task_id.clone(), name: task_id.clone(),
            description: task_id.clone(), parts, metadata: metadata.clone(), extensions };
        match kind {
            0 => StreamResponse::Message(message),
            1 => StreamResponse::Task(Task { id: task_id, context_id, status,
                artifacts: vec![artifact], history: vec![message], metadata }),
            2 => StreamResponse::StatusUpdate(
                TaskStatusUpdateEvent { task_id, context_id, status, metadata }),
            _ => StreamResponse::ArtifactUpdate(TaskArtifactUpdateEvent {
                task_id, context_id, artifact, append, last_chunk: !append, metadata }),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_event_survives_with_its_digits(event in event()) {
        prop_assert_eq!(read::<StreamResponse>(written(&event)), event);
    }

    #[test]
    fn data_is_always_written_as_an_object(part in part()) {
        let is_object = written(&part).starts_with(r#"{"kind":"data","data":{"#);
        prop_assert_eq!(is_object, part.as_data().is_some());
    }
}
