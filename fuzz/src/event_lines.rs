//! The lines that a program with `events: true` answers in.

use crosstie_a2a::Payload;
use crosstie_agents::program::{Event, Lines};

use crate::written;

pub(crate) fn check(input: &[u8]) -> bool {
    let events = read([input]);
    // However a pipe cuts the output, and whichever line breaks it has.
    for size in [1, 2 + input.len() % 7] {
        assert_eq!(read(input.chunks(size)), events);
    }
    let lines = Vec::from_iter(input.split(|byte| *byte == b'\n'));
    assert_eq!(read([&*lines.join(&b"\r\n"[..])]), events);

    // No line is passed over, and none counts after a question.
    let is_blank = |line: &[u8]| {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        line.trim_ascii().is_empty()
    };
    assert_eq!(
        events.len(),
        lines.iter().filter(|line| !is_blank(line)).count()
    );
    let from_question = events
        .iter()
        .skip_while(|it| !matches!(it, Ok(Event::Ask(..))));
    assert!(from_question.skip(1).all(Result::is_err));

    for event in events.iter().flatten() {
        assert_eq!(read([line(event).as_bytes()]), [Ok(event.clone())]);
    }
    events.iter().any(Result::is_ok)
}

fn read<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Vec<Result<Event, String>> {
    let (mut lines, mut events) = (Lines::default(), Vec::new());
    for piece in pieces {
        events.extend(lines.push(piece));
    }
    events.extend(lines.finish());
    events
}

fn line(event: &Event) -> String {
    let (key, value) = match event {
        Event::Status(text) => ("status", written(text)),
        Event::Reject(text) => ("reject", written(text)),
        Event::Fail(text) => ("fail", written(text)),
        Event::Ask(text, None) => ("ask", written(text)),
        Event::Ask(text, Some(state)) => ("ask", format!(r#"{},"state":{state}"#, written(text))),
        Event::Part(part) => match &part.payload {
            Payload::Text(text) => ("text", written(text)),
            Payload::Data(data) => ("data", written(data)),
            Payload::Raw(_) | Payload::Url(_) => ("file", written(part)),
        },
    };
    format!(r#"{{"{key}":{value}}}"#)
}
