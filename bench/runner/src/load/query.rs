//! `GetTask` and `ListTasks`.

use std::ops::RangeInclusive;

use anyhow::ensure;
use serde::Deserialize;
use serde_json::{Value, json};

use super::http::{Connection, Endpoint};
use super::rpc::request;
use super::task::{Response, TEXT_BYTES, Task, random_text};
use super::{Client, Sent, checked};

pub const PAGE: usize = 50;

/// Gets one of the stored tasks at random each time.
pub struct Getter<'a> {
    pub connection: Connection,
    pub stored: &'a [Sent],
}

impl Client for Getter<'_> {
    async fn once(&mut self) -> anyhow::Result<()> {
        let (id, seed) = &self.stored[fastrand::usize(..self.stored.len())];
        let body =
            format!(r#"{{"jsonrpc":"2.0","id":1,"method":"GetTask","params":{{"id":"{id}"}}}}"#);
        let reply = self.connection.post(body.as_bytes()).await?;
        let task = Response::<Task>::result_of(1, reply);
        let text = random_text(*seed, TEXT_BYTES);
        checked(reply, task.and_then(|task| task.check_echo_of(&text)))
    }
}

/// Gets the first page of a list each time.
pub struct Lister {
    connection: Connection,
    filter: Value,
    request: Vec<u8>,
    total: RangeInclusive<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<'a> {
    #[serde(borrow)]
    tasks: Vec<Listed<'a>>,
    total_size: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed<'a> {
    context_id: &'a str,
    #[serde(borrow)]
    status: super::task::Status<'a>,
}

impl Lister {
    /// `total` is how many tasks `filter` matches.
    pub async fn open(
        endpoint: &Endpoint,
        mut filter: Value,
        total: RangeInclusive<usize>,
    ) -> anyhow::Result<Self> {
        filter["pageSize"] = json!(PAGE);
        Ok(Self {
            connection: Connection::open(endpoint).await?,
            request: request("ListTasks", filter.clone()),
            filter,
            total,
        })
    }
}

impl Client for Lister {
    async fn once(&mut self) -> anyhow::Result<()> {
        let reply = self.connection.post(&self.request).await?;
        let check = |Page { tasks, total_size }: Page| {
            let expected = &self.total;
            ensure!(
                expected.contains(&total_size),
                "the total is {total_size}, and not in {expected:?}"
            );
            ensure!(tasks.len() == total_size.min(PAGE), "the page is not full");
            let fits = |key, value: &str| self.filter.get(key).is_none_or(|it| it == value);
            let matches = |task: &Listed| {
                fits("contextId", task.context_id) && fits("status", task.status.state)
            };
            ensure!(tasks.iter().all(matches), "a task does not match");
            Ok(())
        };
        checked(reply, Response::result_of(1, reply).and_then(check))
    }
}
