//! The agent that stands in for a peer.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use crosstie_a2a::client::{Error, carrying};
use crosstie_a2a::{Json, Message, Role};
use crosstie_engine::map::{AgentKind, Outline};
use crosstie_engine::{Agent, Content, Context, Failure, Remote, Rules, Undelivered};
use parking_lot::Mutex;

use super::brief::{self, Brief, Clearance, Receipt};
use super::follow::Following;
use super::inquiry::Inquiry;
use super::line::Line;
use super::link::Link;
use super::question::{Answer, Question};
use super::trouble;
use crate::arguments::{Arguments, check_judgeable};

pub(super) struct Proxy {
    pub(super) link: Arc<Link>,
    pub(super) rules: Arc<Rules>,
    pub(super) inquiry: Inquiry,
}

#[async_trait]
impl Agent for Proxy {
    async fn run(&self, task: Context) -> Result<Content, Failure> {
        let brief = Arc::new(Brief {
            link: Arc::clone(&self.link),
            rules: Arc::clone(&self.rules),
            caller: task.caller().id.clone(),
            follower: Mutex::default(),
        });
        check_judgeable(&self.rules, &task.message().parts)?;
        let mut described = Arguments::new(&task.input(), None);
        let arguments = brief::arguments(&task, &described);
        // A peer may do all its work before it replies, so only the step's `timeout` limits this.
        let sent = task.call(&self.link.name, brief.clone(), arguments, Duration::MAX);
        let sent = sent.await?;
        let Some(receipt) = Receipt::within(&sent) else {
            return Ok(sent);
        };

        let mut follower = brief.follower.lock().take();
        let (mut answer, mut answers) = (None, 0);
        loop {
            let step = match answer {
                None => "follow the peer's task",
                Some(_) => "send the answer, and follow on",
            };
            let result = task.with_credentials(|| {
                let (opened, given) = (follower.take(), answer.clone());
                task.watch(step, |task| {
                    let trace = task.trace_fields();
                    let following = Following::new(&self.link, &receipt.task_id, task, given);
                    carrying(trace, following.run(opened))
                })
            });
            let result = result.await?;
            let Some(question) = Question::within(&result) else {
                return Ok(result);
            };
            let asked = question.content(&self.link.name);
            answers += 1;
            let said = self.inquiry.answer(&task, asked.clone(), answers).await?;
            // What the rules would stop in the first message must not get through in the second.
            if self.rules.is_guarded() {
                check_judgeable(&self.rules, &said.parts)?;
                described.add_answer(&asked.text(), &said, None);
                let (gate, arguments) = (
                    Clearance::by(&self.rules),
                    brief::arguments(&task, &described),
                );
                task.call(&self.link.name, gate, arguments, Duration::MAX)
                    .await?;
            }
            let parts = said.parts;
            let message = Message {
                message_id: format!("{}-answer-{answers}", task.id()),
                task_id: receipt.task_id.clone(),
                context_id: receipt.context_id.clone(),
                role: Role::User,
                parts,
                ..Message::default()
            };
            answer = Some(Answer { question, message });
        }
    }

    async fn abandoned(&self, note: &Json) -> Result<(), Undelivered> {
        let about = |why: &dyn std::fmt::Display| format!("the peer's task is not canceled: {why}");
        let receipt: Receipt = (note.parse()).map_err(|why| Undelivered::ForGood(about(&why)))?;
        let mut line = Line::new(&self.link, &receipt.caller);
        let unready = |failure: Failure| match failure.need {
            Some(_) => Undelivered::ForNow(about(&"its caller's credential has ended")),
            None => Undelivered::ForNow(about(&failure)),
        };
        let mut canceled = line
            .client()
            .await
            .map_err(unready)?
            .cancel(&receipt.task_id)
            .await;
        if canceled.as_ref().is_err_and(|error| line.doubt(error)) {
            canceled = line
                .client()
                .await
                .map_err(unready)?
                .cancel(&receipt.task_id)
                .await;
        }
        match canceled {
            Ok(_) => Ok(()),
            Err(error) if trouble::may_pass(&error) => {
                Err(Undelivered::ForNow(about(&self.link.report(&error))))
            }
            Err(Error::Refused(error)) => Err(Undelivered::ForGood(about(&error))),
            Err(error) => Err(Undelivered::ForGood(about(&self.link.report(&error)))),
        }
    }

    fn outline(&self) -> Outline {
        Outline {
            kind: AgentKind::Peer,
            effect: Some(self.rules.effect),
            ..Outline::default()
        }
    }

    fn remote(&self) -> Option<&dyn Remote> {
        Some(&*self.link)
    }
}
