use serde_json::Value;

/// A response of server-sent events.
pub(crate) struct Stream {
    response: reqwest::Response,
    unread: Vec<u8>,
    /// The `id` of the last event.
    pub(crate) last_id: u64,
    /// How many comment lines have come.
    pub(crate) comments: usize,
}

impl Stream {
    pub(crate) async fn open(request: reqwest::RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        if response.headers()["content-type"] != "text/event-stream" {
            panic!("not a stream: {}", response.text().await.unwrap());
        }
        Self::of(response)
    }

    pub(crate) fn of(response: reqwest::Response) -> Self {
        Self {
            response,
            unread: Vec::new(),
            last_id: 0,
            comments: 0,
        }
    }

    /// The next line, or `None` at the end.
    pub(crate) async fn line(&mut self) -> Option<String> {
        loop {
            if let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                let line = String::from_utf8(self.unread.drain(..=end).collect()).unwrap();
                super::assert_no_secret("a stream", &line);
                self.comments += usize::from(line.starts_with(':'));
                return Some(line.trim_end().to_owned());
            }
            self.unread.extend(self.response.chunk().await.unwrap()?);
        }
    }

    /// The next event, out of its JSON-RPC envelope if it has one, or `None` at the end.
    pub(crate) async fn next(&mut self) -> Option<Value> {
        loop {
            let line = self.line().await?;
            if let Some(id) = line.strip_prefix("id: ") {
                let id = id.parse().unwrap();
                assert!(id > self.last_id, "event {id} came after {}", self.last_id);
                self.last_id = id;
            } else if let Some(data) = line.strip_prefix("data: ") {
                let mut event: Value = serde_json::from_str(data).unwrap();
                return Some(event.get_mut("result").map(Value::take).unwrap_or(event));
            }
        }
    }

    /// The task that the stream must begin with.
    pub(crate) async fn task(&mut self) -> Value {
        let mut first = self.next().await.unwrap();
        assert!(first["task"].is_object(), "not a task: {first}");
        first["task"].take()
    }

    /// All events up to the end.
    pub(crate) async fn rest(&mut self) -> Vec<Value> {
        let mut events = Vec::new();
        while let Some(event) = self.next().await {
            events.push(event);
        }
        events
    }
}
