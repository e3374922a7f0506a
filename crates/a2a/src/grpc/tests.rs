//! Our JSON and our conversions against `a2a-pb`, which is generated from the proto file.

use std::fmt::Debug;

use a2a_pb::protojson as oracle;
use bytes::BytesMut;
use http::{HeaderMap, HeaderValue};
use proptest::collection::{btree_map, vec};
use proptest::option::of as maybe;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use prost::Message as _;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::*;
use crate::*;

fn text() -> BoxedStrategy<String> {
    prop_oneof![Just(String::new()), "[a-zé\"\\\\\n\u{2028}😀]{1,5}"].boxed()
}

fn texts() -> BoxedStrategy<Vec<String>> {
    vec(text(), 0..3).boxed()
}

/// Keys are in order and numbers are exact as doubles, so a value comes back as the same text.
fn value() -> BoxedStrategy<Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (-(1_i64 << 53)..1 << 53).prop_map(Value::from),
        any::<i32>().prop_map(|whole| Value::from(f64::from(whole) + 0.5)),
        text().prop_map(Value::from),
    ];
    let tree = leaf.prop_recursive(3, 8, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            btree_map(text(), inner, 0..3).prop_map(Value::from_iter),
        ]
    });
    tree.boxed()
}

fn object() -> BoxedStrategy<Option<Json>> {
    maybe(btree_map(text(), value(), 0..3).prop_map(|map| Value::from_iter(map).into())).boxed()
}

fn time() -> BoxedStrategy<Option<Timestamp>> {
    maybe((-1_i64 << 50..1 << 55).prop_map(Timestamp::from_micros)).boxed()
}

fn state() -> BoxedStrategy<TaskState> {
    proptest::sample::select(&TaskState::ALL[..]).boxed()
}

/// A strategy for a struct, from one for each field.
macro_rules! any_of {
    ($name:ident { $($field:ident: $strategy:expr),* $(; $rest:expr)? }) => {
        ($($strategy,)*).prop_map(|($($field,)*)| $name { $($field,)* $(..$rest)? }).boxed()
    };
}

fn parts() -> BoxedStrategy<Vec<Part>> {
    let payload = prop_oneof![
        text().prop_map(|text| Payload::Text(text.into())),
        vec(any::<u8>(), 0..8).prop_map(|bytes| Payload::Raw(bytes.into())),
        text().prop_map(Payload::Url),
        value().prop_map(|value| Payload::Data(value.into())),
    ];
    let part = any_of! { Part {
        payload: payload, filename: text(), media_type: text(), metadata: object()
    }};
    vec(part, 0..3).boxed()
}

fn message() -> BoxedStrategy<Message> {
    any_of! { Message {
        message_id: text(), context_id: text(), task_id: text(),
        role: proptest::sample::select(&Role::ALL[..]), parts: parts(), metadata: object(),
        extensions: texts(), reference_task_ids: texts()
    }}
}

fn status() -> BoxedStrategy<TaskStatus> {
    any_of! { TaskStatus { state: state(), message: maybe(message()), timestamp: time() }}
}

fn artifact() -> BoxedStrategy<Artifact> {
    any_of! { Artifact {
        artifact_id: text(), name: text(), description: text(), parts: parts(),
        metadata: object(), extensions: texts()
    }}
}

fn task() -> BoxedStrategy<Task> {
    any_of! { Task {
        id: text(), context_id: text(), status: status(), artifacts: vec(artifact(), 0..2),
        history: vec(message(), 0..2), metadata: object()
    }}
}

fn webhook() -> BoxedStrategy<TaskPushNotificationConfig> {
    let authentication = any_of! { AuthenticationInfo { scheme: text(), credentials: text() }};
    any_of! { TaskPushNotificationConfig {
        tenant: text(), id: text(), task_id: text(), url: text(), token: text(),
        authentication: maybe(authentication); Default::default()
    }}
}

fn for_all<T: Debug>(strategy: impl Strategy<Value = T>, check: impl Fn(T)) {
    let config = Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        check(value);
        Ok(())
    });
    outcome.unwrap();
}

/// What one type's JSON is to another type's reader.
fn reread<T: DeserializeOwned>(value: &impl Serialize) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

/// JSON in which the order of keys, and how a number is spelled, make no difference.
fn numbers_aside(value: &impl Serialize) -> Value {
    let proto: prost_types::Value = Json::new(value).unwrap().convert().unwrap();
    Convert::<Json>::convert(proto).unwrap().parse().unwrap()
}

macro_rules! agrees {
    ($name:ident, $strategy:expr) => {
        agrees!($name = $name, $strategy)
    };
    ($ours:ident = $theirs:ident, $strategy:expr) => {
        for_all($strategy, |ours: $ours| {
            let read: oracle::$theirs = reread(&ours);
            let back: $ours = reread(&read);
            assert_eq!(numbers_aside(&back), numbers_aside(&ours));
            // Our JSON, as the oracle puts it on the wire, converts back to what we began with.
            let theirs = pb::$theirs::decode(&read.encode_to_vec()[..]).unwrap();
            assert_eq!(Convert::<$ours>::convert(theirs).unwrap(), ours);
            // And what we put on the wire is, in the oracle's JSON, what we began with.
            let converted: pb::$theirs = ours.clone().convert().unwrap();
            let theirs = oracle::$theirs::decode(&converted.encode_to_vec()[..]).unwrap();
            let back: $ours = reread(&theirs);
            assert_eq!(numbers_aside(&back), numbers_aside(&ours));
        })
    };
}

#[test]
fn responses_agree_with_protojson() {
    let status_update = any_of! { TaskStatusUpdateEvent {
        task_id: text(), context_id: text(), status: status(), metadata: object()
    }};
    let artifact_update = any_of! { TaskArtifactUpdateEvent {
        task_id: text(), context_id: text(), artifact: artifact(), append: any::<bool>(),
        last_chunk: any::<bool>(), metadata: object()
    }};
    let event = prop_oneof![
        task().prop_map(StreamResponse::Task),
        message().prop_map(StreamResponse::Message),
        status_update.prop_map(StreamResponse::StatusUpdate),
        artifact_update.prop_map(StreamResponse::ArtifactUpdate),
    ];
    agrees!(StreamResponse, event);
    let sent = prop_oneof![
        task().prop_map(SendMessageResponse::Task),
        message().prop_map(SendMessageResponse::Message),
    ];
    agrees!(SendMessageResponse, sent);
    let tasks = any_of! { ListTasksResponse {
        tasks: vec(task(), 0..2), next_page_token: text(), page_size: 0..3, total_size: any::<i32>()
    }};
    agrees!(ListTasksResponse, tasks);
    let webhooks = any_of! { ListTaskPushNotificationConfigsResponse {
        configs: vec(webhook(), 0..3), next_page_token: text()
    }};
    agrees!(ListTaskPushNotificationConfigsResponse, webhooks);
}

#[test]
fn requests_agree_with_protojson() {
    let count = || maybe(-1..3);
    let configuration = any_of! { SendMessageConfiguration {
        accepted_output_modes: texts(), task_push_notification_config: maybe(webhook()),
        history_length: count(), return_immediately: any::<bool>()
    }};
    let send = any_of! { SendMessageRequest {
        tenant: text(), message: maybe(message()), configuration: maybe(configuration),
        metadata: object()
    }};
    agrees!(SendMessageRequest, send);
    let get = any_of! { GetTaskRequest { tenant: text(), id: text(), history_length: count() }};
    agrees!(GetTaskRequest, get);
    let list = any_of! { ListTasksRequest {
        tenant: text(), context_id: text(), status: state(), page_size: count(),
        page_token: text(), history_length: count(), status_timestamp_after: time(),
        include_artifacts: any::<Option<bool>>()
    }};
    agrees!(ListTasksRequest, list);
    let cancel = any_of! { CancelTaskRequest { tenant: text(), id: text(), metadata: object() }};
    agrees!(CancelTaskRequest, cancel);
    let subscribe = any_of! { SubscribeToTaskRequest { tenant: text(), id: text() }};
    agrees!(SubscribeToTaskRequest, subscribe);
    let one = any_of! { TaskPushNotificationConfigRequest {
        tenant: text(), task_id: text(), id: text()
    }};
    agrees!(
        TaskPushNotificationConfigRequest = GetTaskPushNotificationConfigRequest,
        one
    );
    let all = any_of! { ListTaskPushNotificationConfigsRequest {
        tenant: text(), task_id: text(), page_size: maybe(1..3), page_token: text()
    }};
    agrees!(ListTaskPushNotificationConfigsRequest, all);
}

#[test]
fn cards_agree_with_protojson() {
    let flag = any::<Option<bool>>;
    let interface = any_of! { AgentInterface {
        url: text(), protocol_binding: text(), tenant: text(), protocol_version: text()
    }};
    let extension = any_of! { AgentExtension {
        uri: text(), description: text(), required: any::<bool>(), params: object()
    }};
    let capabilities = any_of! { AgentCapabilities {
        streaming: flag(), push_notifications: flag(), extensions: vec(extension, 0..2),
        extended_agent_card: flag()
    }};
    let skill = any_of! { AgentSkill {
        id: text(), name: text(), description: text(), tags: texts(), examples: texts(),
        input_modes: texts(), output_modes: texts(); Default::default()
    }};
    let provider = any_of! { AgentProvider { url: text(), organization: text() }};
    let signature = any_of! { AgentCardSignature {
        protected: text(), signature: text(), header: object()
    }};
    let card = any_of! { AgentCard {
        name: text(), description: text(), supported_interfaces: vec(interface, 0..3),
        provider: maybe(provider), version: text(), documentation_url: maybe(text()),
        capabilities: capabilities, default_input_modes: texts(), default_output_modes: texts(),
        skills: vec(skill, 0..2), signatures: vec(signature, 0..2), icon_url: maybe(text());
        Default::default()
    }};
    for_all(card, |card| {
        let back: AgentCard = reread(&reread::<oracle::AgentCard>(&card));
        assert_eq!(numbers_aside(&back), numbers_aside(&card));
    });
}

#[test]
fn a_whole_double_reads_as_an_integer() {
    let json: Json = "[7.0, -0.0, 2.5, 9007199254740993, 1e300]".parse().unwrap();
    let proto: prost_types::Value = json.convert().unwrap();
    let back: Json = proto.convert().unwrap();
    assert!(
        back.as_str().starts_with("[7,0,2.5,9007199254740992,1e"),
        "{back}"
    );
}

#[test]
fn what_the_other_side_cannot_hold_is_named() {
    let data = |number: f64| pb::Part {
        content: Some(pb::part::Content::Data(number.into())),
        ..pb::Part::default()
    };
    for (role, part, field) in [
        (1, data(f64::NAN), "message.parts[1].data"),
        (1, pb::Part::default(), "message.parts[1]"),
        (9, data(1.0), "message.role"),
    ] {
        let request = pb::SendMessageRequest {
            message: Some(pb::Message {
                role,
                parts: vec![data(1.0), part],
                ..pb::Message::default()
            }),
            ..pb::SendMessageRequest::default()
        };
        let error = Convert::<SendMessageRequest>::convert(request).unwrap_err();
        assert_eq!(error.field.as_deref(), Some(field));
        assert!(error.message.starts_with(&format!("{field}: ")), "{error}");
    }
    let huge = Part::data("1e999".parse::<Json>().unwrap());
    let error = Convert::<pb::Part>::convert(huge).unwrap_err();
    assert_eq!(error.field.as_deref(), Some("data"));
}

#[test]
fn frames_are_read_wherever_they_are_cut() {
    for_all((texts(), 1..9_usize), |(messages, size)| {
        let mut wire = Vec::new();
        for message in &messages {
            put_frame(message, &mut wire);
        }
        let (mut buffer, mut read) = (BytesMut::new(), Vec::new());
        for chunk in wire.chunks(size) {
            buffer.extend_from_slice(chunk);
            while let Some(frame) = take_frame(&mut buffer, 100).unwrap() {
                read.push(String::decode(frame).unwrap());
            }
        }
        assert_eq!(read, messages);
    });
    let refused = |prefix: [u8; 5]| take_frame(&mut &prefix[..], 100).unwrap_err();
    assert_eq!(refused([0, 0, 0, 0, 101]), FrameError::TooLarge(100));
    assert_eq!(refused([1, 0, 0, 0, 1]), FrameError::Compressed);
}

#[test]
fn a_status_survives_its_headers_and_broken_details_are_skipped() {
    let error = Error::invalid_field("pageSize", "100% zu\ngroß");
    let status = Status::of(Code::InvalidArgument, error);
    let mut headers = HeaderMap::new();
    status.write(&mut headers);
    assert_eq!(Status::read(headers.clone()).unwrap(), status);

    headers.insert("grpc-status-details-bin", HeaderValue::from_static("?"));
    let read = Status::read(headers).unwrap();
    assert_eq!((read.message, read.kind), (status.message, None));
}
