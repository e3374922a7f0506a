//! The agent. It waits for input on `wait`, streams on `COUNT WORD`, and echoes any other text.

use a2a::{
    A2AError, Artifact, Part, StreamResponse, Task, TaskArtifactUpdateEvent, TaskState, TaskStatus,
    TaskStatusUpdateEvent,
};
use a2a_server::{AgentExecutor, ExecutorContext};
use anyhow::Context;
use futures::stream::{self, BoxStream, StreamExt};
use rmcp::model::CallToolRequestParams;
use rmcp::{Peer, RoleClient};

type Events = BoxStream<'static, Result<StreamResponse, A2AError>>;

pub struct Echo {
    pub tool: Option<Peer<RoleClient>>,
}

impl AgentExecutor for Echo {
    fn execute(&self, context: ExecutorContext) -> Events {
        let text = context.message.as_ref().and_then(|it| it.text());
        let text = text.unwrap_or_default().to_owned();
        if text == "wait" {
            return stream::iter([Ok(task(context, TaskState::InputRequired, None))]).boxed();
        }
        if let Some((count, word)) = text.split_once(' ')
            && let Ok(count) = count.parse()
        {
            return chunks(context, count, word.to_owned());
        }
        stream::once(complete(context, text, self.tool.clone())).boxed()
    }

    fn cancel(&self, context: ExecutorContext) -> Events {
        stream::iter([Err(A2AError::task_not_cancelable(&context.task_id))]).boxed()
    }
}

/// The finished task as one event. The SDK copies and saves the task for each event, so this is
/// its cheapest way to the result.
async fn complete(
    context: ExecutorContext,
    mut text: String,
    tool: Option<Peer<RoleClient>>,
) -> Result<StreamResponse, A2AError> {
    if let Some(tool) = tool {
        let echoed = call_echo(&tool, text).await;
        text = echoed.map_err(|error| A2AError::internal(error.to_string()))?;
    }
    Ok(task(context, TaskState::Completed, Some(artifact(text))))
}

async fn call_echo(tool: &Peer<RoleClient>, text: String) -> anyhow::Result<String> {
    let arguments = serde_json::Map::from_iter([("text".to_owned(), text.into())]);
    let call = CallToolRequestParams::new("echo").with_arguments(arguments);
    let result = tool.call_tool(call).await?;
    let block = result.content.first().and_then(|block| block.as_text());
    Ok(block.context("the tool returned no text")?.text.clone())
}

/// It yields before each event, since the SDK drops a reader that is 32 events behind.
fn chunks(context: ExecutorContext, count: usize, word: String) -> Events {
    let (task_id, context_id) = (context.task_id.clone(), context.context_id.clone());
    let last = StreamResponse::StatusUpdate(TaskStatusUpdateEvent {
        task_id: task_id.clone(),
        context_id: context_id.clone(),
        status: status(TaskState::Completed),
        metadata: None,
    });
    let chunks = (0..count).map(move |number| {
        StreamResponse::ArtifactUpdate(TaskArtifactUpdateEvent {
            task_id: task_id.clone(),
            context_id: context_id.clone(),
            artifact: artifact(format!("{word}-{number} ")),
            append: Some(number > 0),
            last_chunk: Some(number + 1 == count),
            metadata: None,
        })
    });
    let first = task(context, TaskState::Working, None);
    let events = stream::iter([first].into_iter().chain(chunks).chain([last]));
    let paced = events.then(|event| async {
        tokio::task::yield_now().await;
        Ok(event)
    });
    paced.boxed()
}

fn task(context: ExecutorContext, state: TaskState, artifact: Option<Artifact>) -> StreamResponse {
    StreamResponse::Task(Task {
        id: context.task_id,
        context_id: context.context_id,
        status: status(state),
        artifacts: artifact.map(|artifact| vec![artifact]),
        history: context.message.map(|message| vec![message]),
        metadata: None,
    })
}

fn status(state: TaskState) -> TaskStatus {
    TaskStatus {
        state,
        message: None,
        timestamp: None,
    }
}

fn artifact(text: String) -> Artifact {
    Artifact {
        artifact_id: "result".into(),
        name: None,
        description: None,
        parts: vec![Part::text(text)],
        metadata: None,
        extensions: None,
    }
}
