//! Content negotiation: a message against the media types on its agent's card.

use crosstie_a2a::{AgentCard, AgentSkill, Error, ErrorKind, Message, Part, Payload};

use crate::SKILL_KEY;

/// Refuses a part that the agent does not take, and a caller that can use nothing that it makes.
pub(super) fn check(card: &AgentCard, message: &Message, accepted: &[String]) -> Result<(), Error> {
    let refusal = |text| Err(Error::new(ErrorKind::ContentTypeNotSupported, text));
    let takes = modes(card, message, &card.default_input_modes, |it| {
        &it.input_modes
    });
    // An agent that asks a question must be able to hear the answer.
    let is_answer = |part: &Part| !message.task_id.is_empty() && !part.is_file();
    for (index, part) in message.parts.iter().enumerate() {
        if !takes.is_empty() && !is_answer(part) && !takes.iter().any(|mode| fits(part, mode)) {
            let (found, takes) = (media_type(part), takes.join(", "));
            return refusal(format!(
                "message.parts[{index}] is {found:.100}, and this agent takes {takes}"
            ));
        }
    }
    if accepted.is_empty() {
        return Ok(());
    }
    let makes = modes(card, message, &card.default_output_modes, |it| {
        &it.output_modes
    });
    let is_accepted = |made: &&str| accepted.iter().any(|mode| overlap(mode, made));
    if makes.is_empty() || makes.iter().any(is_accepted) {
        return Ok(());
    }
    let (accepted, makes) = (accepted.join(", "), makes.join(", "));
    refusal(format!(
        "acceptedOutputModes allows only {accepted:.200}, and this agent makes {makes}"
    ))
}

/// Those of the skill that the message names, or else of any skill. None means any type.
fn modes<'a>(
    card: &'a AgentCard,
    message: &Message,
    default: &'a [String],
    own: fn(&AgentSkill) -> &[String],
) -> Vec<&'a str> {
    let differs = || card.skills.iter().any(|skill| !own(skill).is_empty());
    let mut modes: Vec<_> = default.iter().map(String::as_str).collect();
    match differs().then(|| named_skill(card, message)).flatten() {
        Some(skill) if !own(skill).is_empty() => {
            modes = own(skill).iter().map(|it| &**it).collect()
        }
        None if !modes.is_empty() => {
            for mode in card.skills.iter().flat_map(own) {
                if !modes.contains(&&**mode) {
                    modes.push(mode);
                }
            }
        }
        _ => {}
    }
    modes
}

fn named_skill<'a>(card: &'a AgentCard, message: &Message) -> Option<&'a AgentSkill> {
    let metadata: serde_json::Value = message.metadata.as_ref()?.parse().ok()?;
    card.skills
        .iter()
        .find(|skill| metadata[SKILL_KEY] == skill.id)
}

fn media_type(part: &Part) -> &str {
    match &part.payload {
        _ if !part.media_type.is_empty() => &part.media_type,
        Payload::Text(_) => "text/plain",
        Payload::Data(_) => "application/json",
        Payload::Raw(_) | Payload::Url(_) => "application/octet-stream",
    }
}

/// Most clients, and all of 0.3, leave text and data unlabelled. They pass for any type of their
/// kind.
fn fits(part: &Part, mode: &str) -> bool {
    let (kind, subtype) = essence(mode);
    let is_of_kind = match &part.payload {
        _ if !part.media_type.is_empty() => false,
        Payload::Text(_) => kind.eq_ignore_ascii_case("text"),
        Payload::Data(_) => subtype.to_ascii_lowercase().ends_with("+json"),
        Payload::Raw(_) | Payload::Url(_) => false,
    };
    is_of_kind || covers(mode, media_type(part))
}

fn overlap(one: &str, other: &str) -> bool {
    covers(one, other) || covers(other, one)
}

fn covers(range: &str, media_type: &str) -> bool {
    let matches = |range: &str, name: &str| range == "*" || range.eq_ignore_ascii_case(name);
    let (range, media_type) = (essence(range), essence(media_type));
    matches(range.0, media_type.0) && matches(range.1, media_type.1)
}

/// The type and the subtype. The bare words are what the protocol's first samples taught.
fn essence(media_type: &str) -> (&str, &str) {
    let essence = media_type.split(';').next().unwrap_or_default().trim();
    match essence {
        "json" | "data" => ("application", "json"),
        _ => essence.split_once('/').unwrap_or((essence, "*")),
    }
}
