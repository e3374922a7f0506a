//! Who answers a peer's questions, and how many.

use crosstie_engine::{Content, Context, Failure};
use serde_json::json;

use super::PeerSpec;
use crate::model::{Answerer, Models};
use crate::{Place, Problem};

const DEFAULT_MAX_QUESTIONS: u32 = 3;

pub(super) struct Inquiry {
    peer: String,
    max_questions: u32,
    /// Without it, our caller answers.
    answerer: Option<Answerer>,
}

impl Inquiry {
    pub(super) fn new(
        peer: &str,
        spec: &PeerSpec,
        models: &Models,
        reply_limit: usize,
        problems: &mut Vec<Problem>,
    ) -> Self {
        let place = Place::default().key("peers").key(peer);
        let place = place.key("questions").key("answer_with");
        let model = spec.questions.as_ref().map(|it| it.answer_with.as_str());
        Self {
            peer: peer.to_owned(),
            max_questions: spec.max_questions.unwrap_or(DEFAULT_MAX_QUESTIONS),
            answerer: model.and_then(|it| Answerer::new(it, models, reply_limit, &place, problems)),
        }
    }

    /// The answer to the peer's question with this `number`, the first being 1. A failure ends
    /// the delegation, and with it the peer's task.
    pub(super) async fn answer(
        &self,
        task: &Context,
        question: Content,
        number: u32,
    ) -> Result<Content, Failure> {
        let (peer, most) = (&self.peer, self.max_questions);
        if number > most {
            let reason = format!(
                "peer {peer} asked more questions than the {most} that it may \
                 (peers.{peer}.max_questions)"
            );
            return self.refuse(task, &question, reason).await;
        }
        let Some(answerer) = &self.answerer else {
            return task.ask(question).await;
        };
        let Some(answer) = answerer.answer(task, &question, number).await? else {
            let reason = format!("peer {peer} asked a question that was ruled off-topic");
            return self.refuse(task, &question, reason).await;
        };
        let turn = format!("{:.300} A model answered: {answer:.300}", question.text());
        let answered = task.step(&turn, |_| std::future::ready(Ok(Content::from(answer))));
        answered.await
    }

    /// The reason leaves out the question, because a model may read why a delegation failed.
    async fn refuse(
        &self,
        task: &Context,
        question: &Content,
        reason: String,
    ) -> Result<Content, Failure> {
        let turn = format!("{:.300}", question.text());
        let refused = task.step(&turn, |task| {
            let asked = json!({"question": question.text(), "data": question.data()});
            task.audit_refusal(&self.peer, asked.into(), &reason);
            std::future::ready(Err(Failure::permanent(reason)))
        });
        refused.await
    }
}
