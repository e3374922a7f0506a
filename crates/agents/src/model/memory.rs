//! What the model is told of the earlier tasks of its context.

use std::pin::pin;

use crosstie_a2a::Part;
use crosstie_engine::{Content, Context, Exchange, Failure};
use futures::TryStreamExt;

use super::MemorySpec;
use super::files::{self, Form};
use super::provider::Model;
use super::transcript::{BYTES_PER_TOKEN, Entry, Reply};

/// What a provider adds around each part.
const TOKENS_PER_PART: usize = 4;

/// An image or a page costs about this much, and far less for each byte than text does.
const TOKENS_PER_FILE: usize = 1_500;
const FILE_BYTES_PER_TOKEN: usize = 256;

/// The newest tasks that fit the budget, each one whole, oldest first.
pub(super) async fn recall(
    task: &Context,
    budget: MemorySpec,
    model: &Model,
) -> Result<Vec<Entry>, Failure> {
    let mut remembered = Vec::new();
    let mut left = budget.tokens;
    let mut earlier = pin!(task.earlier(budget.tasks));
    while let Some(exchange) = earlier.try_next().await? {
        let mut pairs = pairs(exchange);
        // A large file must not cost the model the words around it, and all that came before.
        if tokens(&pairs, model) > left {
            pairs.iter_mut().for_each(|(said, _)| name_files(said));
        }
        let Some(rest) = left.checked_sub(tokens(&pairs, model)) else {
            break;
        };
        left = rest;
        remembered.push(pairs);
    }
    let pairs = remembered.into_iter().rev().flatten();
    let entries = pairs.flat_map(|(said, text)| {
        let reply = Reply {
            text,
            ..Reply::default()
        };
        [Entry::Said(said), Entry::Replied(reply, Vec::new())]
    });
    Ok(entries.collect())
}

/// Each thing that the caller said, with what the agent said to it.
fn pairs(exchange: Exchange) -> Vec<(Content, String)> {
    let (questions, answers): (Vec<_>, Vec<_>) = exchange.questions.into_iter().unzip();
    let said = [exchange.input].into_iter().chain(answers);
    let replies = questions.into_iter().chain([exchange.result]);
    let replies = replies.map(|reply| match reply.data() {
        Some(data) => data.to_string(),
        None => reply.text(),
    });
    said.zip(replies).collect()
}

fn name_files(content: &mut Content) {
    for part in content.parts.iter_mut().filter(|part| part.is_file()) {
        *part = Part::text(files::absent(part));
    }
}

fn tokens(pairs: &[(Content, String)], model: &Model) -> usize {
    let of_text = |text: &str| TOKENS_PER_PART + text.len() / BYTES_PER_TOKEN;
    let of_part = |part: &Part| match files::form(part, model) {
        Form::File(_, bytes) => TOKENS_PER_FILE + bytes.len() / FILE_BYTES_PER_TOKEN,
        Form::Text(text) => of_text(&text),
        Form::Unreadable => of_text(&files::absent(part)),
    };
    let of_pair = |(said, reply): &(Content, String)| {
        said.parts.iter().map(of_part).sum::<usize>() + of_text(reply)
    };
    pairs.iter().map(of_pair).sum()
}
