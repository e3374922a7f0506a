//! Headers that belong to a piece of work and not to a client, such as those of a trace.

use std::future::Future;

use reqwest::RequestBuilder;

type Headers = Vec<(&'static str, String)>;

tokio::task_local! {
    static CARRIED: Headers;
}

/// Runs `work` so that each request which a client makes in it has these headers too.
pub fn carrying<F: Future>(headers: Headers, work: F) -> impl Future<Output = F::Output> {
    CARRIED.scope(headers, work)
}

pub(super) fn add_to(request: RequestBuilder) -> RequestBuilder {
    let headers = CARRIED.try_with(Clone::clone).unwrap_or_default();
    (headers.into_iter()).fold(request, |request, (name, value)| {
        request.header(name, value)
    })
}
