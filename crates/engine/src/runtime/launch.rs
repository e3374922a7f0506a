//! Starting a task's driver.

use std::pin::Pin;

use futures::future::BoxFuture;

/// A driver that has yet to run. Whoever waits for its reply can lend it their own turn, which
/// spares a short task the trips through the scheduler. Once dropped, it goes on by itself.
pub(crate) struct Launch(Option<BoxFuture<'static, ()>>);

impl Launch {
    pub(super) fn new(driver: Option<BoxFuture<'static, ()>>) -> Self {
        Self(driver)
    }

    /// Runs the driver until `reply` has come.
    pub(crate) async fn until<F: Future + Unpin>(mut self, mut reply: F) -> F::Output {
        std::future::poll_fn(|cx| {
            // Taken out first, so that a driver that has panicked is not polled again.
            if let Some(mut driver) = self.0.take() {
                self.0 = driver.as_mut().poll(cx).is_pending().then_some(driver);
            }
            Pin::new(&mut reply).poll(cx)
        })
        .await
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        // Without a runtime the process is ending, and the store has the task for the next one.
        if let Some(driver) = self.0.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(driver);
        }
    }
}
