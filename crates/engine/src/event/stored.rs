//! Events as they are stored.
//!
//! They carry the texts and files of every task, so they are in postcard: a payload is copied as it
//! is, where JSON would escape it or turn it into base64. Postcard names nothing. A new variant
//! goes last, and any other change to these types is a new format.

use crosstie_a2a::{
    Artifact, Json, Message, Part, Payload, Role, TaskState, TaskStatus, Timestamp,
};
use serde::{Deserialize, Serialize, Serializer};

use super::Event;
use crate::reaction::{Reacted, Reaction};
use crate::store::{Segment, StoreError};

/// Writes events into a segment. The first of them follows the event numbered `after`.
pub(crate) fn encode(after: u64, events: &[Event], segment: &mut Segment) {
    for (seq, event) in (after + 1..).zip(events) {
        let column = match event {
            Event::Artifact { .. } => &mut segment.artifacts,
            _ => &mut segment.conversation,
        };
        column.reserve(if column.is_empty() { 384 } else { 0 });
        postcard::to_io(&(seq, StoredEvent::of(event)), column).expect("a Vec takes any bytes");
    }
    segment.last_seq = after + events.len() as u64;
}

/// Reads the events of a log, in order, with their sequence numbers.
pub(crate) fn decode(log: &[Segment]) -> Result<Vec<(u64, Event)>, StoreError> {
    let mut events = Vec::new();
    for column in log.iter().flat_map(|it| [&it.conversation, &it.artifacts]) {
        let mut unread = &column[..];
        while !unread.is_empty() {
            let ((seq, event), rest) = postcard::take_from_bytes::<(u64, StoredEvent<'_>)>(unread)
                .map_err(|error| StoreError::Damaged(error.to_string()))?;
            events.push((seq, event.read()?));
            unread = rest;
        }
    }
    events.sort_by_key(|(seq, _)| *seq);
    Ok(events)
}

/// Times are microseconds since 1970. States and roles are A2A's numbers.
#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
enum StoredEvent<'a> {
    Submitted(StoredMessage<'a>, i64),
    Message(StoredMessage<'a>),
    Status {
        state: u8,
        message: Option<StoredMessage<'a>>,
        at: Option<i64>,
        progress: Option<&'a str>,
    },
    Artifact {
        id: &'a str,
        name: &'a str,
        description: &'a str,
        body: Body<'a>,
        append: bool,
        last_chunk: bool,
    },
    Held(&'a str),
    Replied,
    Reacted(&'a str, Reaction),
}

impl<'a> StoredEvent<'a> {
    fn of(event: &'a Event) -> Self {
        match event {
            Event::Submitted { message, at } => {
                Self::Submitted(StoredMessage::of(message), at.as_micros())
            }
            Event::Message(message) => Self::Message(StoredMessage::of(message)),
            Event::Status { status, progress } => Self::Status {
                state: status.state as u8,
                message: status.message.as_ref().map(StoredMessage::of),
                at: status.timestamp.map(Timestamp::as_micros),
                progress: progress.as_deref(),
            },
            Event::Artifact {
                artifact,
                append,
                last_chunk,
            } => Self::Artifact {
                id: &artifact.artifact_id,
                name: &artifact.name,
                description: &artifact.description,
                body: Body::of(&artifact.parts, &artifact.metadata, &artifact.extensions),
                append: *append,
                last_chunk: *last_chunk,
            },
            Event::Held(text) => Self::Held(text),
            Event::Replied => Self::Replied,
            Event::Reacted(it) => Self::Reacted(&it.wait, it.reaction),
        }
    }

    fn read(self) -> Result<Event, StoreError> {
        Ok(match self {
            Self::Submitted(message, at) => Event::Submitted {
                message: message.read()?,
                at: Timestamp::from_micros(at),
            },
            Self::Message(message) => Event::Message(message.read()?),
            Self::Status {
                state,
                message,
                at,
                progress,
            } => Event::Status {
                status: TaskStatus {
                    state: numbered(&TaskState::ALL, state)?,
                    message: message.map(StoredMessage::read).transpose()?,
                    timestamp: at.map(Timestamp::from_micros),
                },
                progress: progress.map(String::from),
            },
            Self::Artifact {
                id,
                name,
                description,
                body,
                append,
                last_chunk,
            } => Event::Artifact {
                artifact: Artifact {
                    artifact_id: id.into(),
                    name: name.into(),
                    description: description.into(),
                    parts: body.read_parts()?,
                    metadata: read_json(body.metadata)?,
                    extensions: owned(&body.extensions),
                },
                append,
                last_chunk,
            },
            Self::Held(text) => Event::Held(text.into()),
            Self::Replied => Event::Replied,
            Self::Reacted(wait, reaction) => Event::Reacted(Reacted {
                wait: wait.into(),
                reaction,
            }),
        })
    }
}

/// Its task and context are those of the log.
#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct StoredMessage<'a> {
    id: &'a str,
    role: u8,
    body: Body<'a>,
    references: Vec<&'a str>,
}

impl<'a> StoredMessage<'a> {
    fn of(message: &'a Message) -> Self {
        Self {
            id: &message.message_id,
            role: message.role as u8,
            body: Body::of(&message.parts, &message.metadata, &message.extensions),
            references: borrowed(&message.reference_task_ids),
        }
    }

    fn read(self) -> Result<Message, StoreError> {
        Ok(Message {
            message_id: self.id.into(),
            context_id: String::new(),
            task_id: String::new(),
            role: numbered(&Role::ALL, self.role)?,
            parts: self.body.read_parts()?,
            metadata: read_json(self.body.metadata)?,
            extensions: owned(&self.body.extensions),
            reference_task_ids: owned(&self.references),
        })
    }
}

/// What messages and artifacts both have.
#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Body<'a> {
    parts: Vec<StoredPart<'a>>,
    metadata: Option<&'a str>,
    extensions: Vec<&'a str>,
}

impl<'a> Body<'a> {
    fn of(parts: &'a [Part], metadata: &'a Option<Json>, extensions: &'a [String]) -> Self {
        Self {
            parts: parts.iter().map(StoredPart::of).collect(),
            metadata: metadata.as_ref().map(Json::as_str),
            extensions: borrowed(extensions),
        }
    }

    fn read_parts(&self) -> Result<Vec<Part>, StoreError> {
        self.parts.iter().map(StoredPart::read).collect()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct StoredPart<'a> {
    payload: StoredPayload<'a>,
    filename: &'a str,
    media_type: &'a str,
    metadata: Option<&'a str>,
}

#[derive(Serialize, Deserialize)]
enum StoredPayload<'a> {
    Text(&'a str),
    Raw(#[serde(serialize_with = "all_at_once")] &'a [u8]),
    Url(&'a str),
    Data(&'a str),
}

impl<'a> StoredPart<'a> {
    fn of(part: &'a Part) -> Self {
        Self {
            payload: match &part.payload {
                Payload::Text(text) => StoredPayload::Text(text),
                Payload::Raw(bytes) => StoredPayload::Raw(bytes),
                Payload::Url(url) => StoredPayload::Url(url),
                Payload::Data(data) => StoredPayload::Data(data.as_str()),
            },
            filename: &part.filename,
            media_type: &part.media_type,
            metadata: part.metadata.as_ref().map(Json::as_str),
        }
    }

    fn read(&self) -> Result<Part, StoreError> {
        Ok(Part {
            payload: match self.payload {
                StoredPayload::Text(text) => Payload::Text(text.into()),
                StoredPayload::Raw(bytes) => Payload::Raw(bytes.to_vec().into()),
                StoredPayload::Url(url) => Payload::Url(url.into()),
                StoredPayload::Data(data) => Payload::Data(data.parse()?),
            },
            filename: self.filename.into(),
            media_type: self.media_type.into(),
            metadata: read_json(self.metadata)?,
        })
    }
}

/// Serde would hand over a slice one byte at a time.
fn all_at_once<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

fn numbered<T: Copy>(all: &[T], number: u8) -> Result<T, StoreError> {
    let unknown = || StoreError::Damaged(format!("{number} is no state or role"));
    all.get(usize::from(number)).copied().ok_or_else(unknown)
}

fn read_json(text: Option<&str>) -> serde_json::Result<Option<Json>> {
    text.map(str::parse).transpose()
}

fn borrowed(texts: &[String]) -> Vec<&str> {
    texts.iter().map(String::as_str).collect()
}

fn owned(texts: &[&str]) -> Vec<String> {
    texts.iter().copied().map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn events() -> Vec<Event> {
        let message: Message = serde_json::from_value(json!({
            "messageId": "m", "role": "ROLE_USER", "metadata": {"a": 1}, "extensions": ["e"],
            "referenceTaskIds": ["r"],
            "parts": [
                {"text": "é\n\""},
                {"raw": "AP8=", "filename": "f", "mediaType": "a/b", "metadata": {"b": 2}},
                {"url": "u"},
                {"data": 9_007_199_254_740_993_u64},
            ],
        }))
        .unwrap();
        let at = Timestamp::from_micros(1_000);
        let artifact = Artifact {
            artifact_id: "i".into(),
            name: "n".into(),
            description: "d".into(),
            parts: vec![Part::text("t")],
            ..Artifact::default()
        };
        let status = TaskStatus {
            state: TaskState::InputRequired,
            message: None,
            timestamp: Some(at),
        };
        vec![
            Event::Submitted { message, at },
            Event::Artifact {
                artifact,
                append: false,
                last_chunk: true,
            },
            Event::Status {
                status,
                progress: Some("p".into()),
            },
            Event::Message(Message::default()),
            Event::Held("h".into()),
            Event::Replied,
            Event::Reacted(Reacted {
                wait: "w".into(),
                reaction: Reaction::Opened,
            }),
        ]
    }

    fn segment() -> Segment {
        let mut segment = Segment::default();
        encode(0, &events(), &mut segment);
        segment
    }

    #[test]
    fn every_kind_of_event_comes_back_whole_and_in_order() {
        let numbered: Vec<_> = (1..).zip(events()).collect();
        assert_eq!(decode(&[segment()]).unwrap(), numbered);
    }

    #[test]
    fn a_log_that_is_cut_short_never_passes_for_the_whole() {
        for length in 0..segment().conversation.len() {
            let mut segment = segment();
            segment.conversation.truncate(length);
            match decode(&[segment]) {
                Ok(read) => assert!(read.len() < events().len()),
                Err(error) => assert!(matches!(error, StoreError::Damaged(_))),
            }
        }
    }
}
