//! A2A 0.3, to and from 1.0.

use crosstie_a2a::v0_3::{Form, Translate, card};
use crosstie_a2a::{
    Part, Payload, SendMessageRequest, StreamResponse, TaskPushNotificationConfig, TaskState,
};

use crate::written;

pub(crate) fn check(input: &[u8]) -> bool {
    new_event(input);
    settles::<TaskPushNotificationConfig>(input);
    old_card(input) | settles::<StreamResponse>(input) | settles::<SendMessageRequest>(input)
}

fn there_and_back<T: Translate>(value: &T) -> T {
    let old = written(&Form(value));
    let back = serde_json::from_str(&old).map(|Form(value)| value);
    back.unwrap_or_else(|error| panic!("{old} is not read back: {error}"))
}

/// What is read as 0.3 is written as 0.3, and no further trip changes that.
fn settles<T: Translate>(input: &[u8]) -> bool {
    let Ok(Form(value)) = serde_json::from_slice::<Form<T>>(input) else {
        return false;
    };
    assert_eq!(
        written(&Form(&there_and_back(&value))),
        written(&Form(&value))
    );
    true
}

/// An event of 1.0 reaches a caller of 0.3 with its state and every payload, digit for digit.
fn new_event(input: &[u8]) {
    let Ok(event) = serde_json::from_slice::<StreamResponse>(input) else {
        return;
    };
    let back = there_and_back(&event);
    // With this mark in its metadata, a part says that it is wrapped already.
    if !written(&event).contains("data_part_compat") {
        assert_eq!(substance(&back), substance(&event));
    }
}

fn substance(event: &StreamResponse) -> (Option<TaskState>, Vec<&Payload>) {
    let (status, mut parts): (_, Vec<&Part>) = match event {
        StreamResponse::Message(message) => (None, message.parts.iter().collect()),
        StreamResponse::ArtifactUpdate(it) => (None, it.artifact.parts.iter().collect()),
        StreamResponse::StatusUpdate(update) => (Some(&update.status), Vec::new()),
        StreamResponse::Task(task) => {
            let made = task.artifacts.iter().flat_map(|it| &it.parts);
            let said = task.history.iter().flat_map(|it| &it.parts);
            (Some(&task.status), made.chain(said).collect())
        }
    };
    parts.extend(
        status
            .into_iter()
            .flat_map(|it| &it.message)
            .flat_map(|it| &it.parts),
    );
    let payloads = parts.into_iter().map(|part| &part.payload);
    (status.map(|status| status.state), payloads.collect())
}

/// A card of any version can be served to clients of both, and still says what its agent does.
fn old_card(input: &[u8]) -> bool {
    let Ok(first) = card::read(input) else {
        return false;
    };
    let both = written(&card::for_both_versions(&first));
    let again = card::read(both.as_bytes());
    let again = again.unwrap_or_else(|error| panic!("{both} is not read back: {error}"));
    assert_eq!(again.name, first.name);
    assert_eq!(again.supported_interfaces, first.supported_interfaces);
    assert!(
        again
            .skills
            .iter()
            .map(|it| &it.id)
            .eq(first.skills.iter().map(|it| &it.id))
    );
    true
}
