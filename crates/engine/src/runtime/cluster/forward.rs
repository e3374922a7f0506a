//! Taking a command to the node that holds its task, and the answer back.

use std::sync::Arc;
use std::time::Duration;

use crosstie_a2a::{Error, ErrorKind, Json};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::request::Request;
use crate::cluster::{Cluster, MailId, NodeId};
use crate::runtime::{Command, Shared};
use crate::store::StoreError;
use crate::{TaskId, event};

/// A request that has not been read by then is taken back, as its node may be dead.
const PICKUP: Duration = Duration::from_millis(250);

/// A node that lives answers within this, once it has read a request.
const ANSWER: Duration = Duration::from_secs(10);

/// Mail is sealed, as a message has not been through the machine's mask yet.
const PLACE: &str = "mail";

#[derive(Serialize, Deserialize)]
enum Mail {
    Request {
        from: NodeId,
        number: u64,
        task: TaskId,
        request: Request,
    },
    Answer(u64, Json),
}

impl Shared {
    /// Has `holder` carry out a command. If it is dead, the command waits for the takeover.
    pub(in crate::runtime) fn forward(
        self: &Arc<Self>,
        task: TaskId,
        holder: NodeId,
        command: Command,
    ) {
        let Some(request) = Request::of(&command) else {
            return;
        };
        let shared = Arc::clone(self);
        tokio::spawn(async move {
            let (number, (reply, replied)) = (rand::random(), oneshot::channel());
            shared.dealings.asked.insert(number, reply);
            let answer = shared.ask(holder, number, task, request, replied).await;
            shared.dealings.asked.remove(&number);
            match answer {
                Ok(Some(answer)) => command.answer(&answer),
                Ok(None) if shared.is_draining() => command.refuse(&unanswered()),
                Ok(None) => shared.post(task, command),
                Err(error) => command.refuse(&error),
            }
        });
    }

    /// Gives nothing if the request was taken back unread.
    async fn ask(
        &self,
        holder: NodeId,
        number: u64,
        task: TaskId,
        request: Request,
        mut replied: oneshot::Receiver<Json>,
    ) -> Result<Option<Json>, Error> {
        let cluster = self.store.cluster().ok_or_else(unanswered)?;
        let mail = Mail::Request {
            from: cluster.node(),
            number,
            task,
            request,
        };
        let sent = self.mail(cluster, holder, mail).await?;
        let mut answer = timeout(PICKUP, &mut replied).await;
        if answer.is_err() {
            if cluster.withdraw(sent).await? {
                return Ok(None);
            }
            answer = timeout(ANSWER, replied).await;
        }
        answer
            .ok()
            .and_then(Result::ok)
            .map(Some)
            .ok_or_else(unanswered)
    }

    async fn mail(
        &self,
        cluster: &dyn Cluster,
        to: NodeId,
        mail: Mail,
    ) -> Result<MailId, StoreError> {
        cluster
            .send(to, self.vault.seal(PLACE, event::encoded(&mail)))
            .await
    }

    pub(super) fn open_mail(self: Arc<Self>, sealed: Vec<u8>) {
        let opened = self.vault.open(PLACE, sealed);
        match opened.and_then(|mail| Ok(serde_json::from_slice(&mail)?)) {
            Ok(Mail::Request {
                from,
                number,
                task,
                request,
            }) => {
                let (command, answer) = request.into_command();
                self.post(task, command);
                tokio::spawn(async move {
                    if let (Some(answer), Some(cluster)) = (answer.await, self.store.cluster()) {
                        // The store reports its own failures, and the asker gives up in time.
                        drop(self.mail(cluster, from, Mail::Answer(number, answer)).await);
                    }
                });
            }
            Ok(Mail::Answer(number, answer)) => {
                let asker = self.dealings.asked.remove(&number);
                drop(asker.map(|(_, reply)| reply.send(answer)));
            }
            Err(error) => tracing::error!("another node's request cannot be read: {error}"),
        }
    }
}

pub(super) fn unanswered() -> Error {
    Error::new(
        ErrorKind::Unavailable,
        "the node that runs the task did not answer; try again with the same messageId",
    )
}
