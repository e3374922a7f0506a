use std::future::Future;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Poll, Wake};

use futures::task::AtomicWaker;

/// Wakes a driver, and remembers having done so.
///
/// It is also the waker of the agent's future. That is how the driver can tell an agent that is
/// blocked from one that has only yielded.
#[derive(Default)]
pub(super) struct Bell {
    rung: AtomicBool,
    agent_woken: AtomicBool,
    driver: AtomicWaker,
}

impl Bell {
    pub(super) fn ring(&self) {
        if !self.rung.swap(true, Ordering::AcqRel) {
            self.driver.wake();
        }
    }

    pub(super) fn reset(&self) {
        self.rung.swap(false, Ordering::AcqRel);
    }

    /// Whether the agent's future has asked to be polled.
    pub(super) fn is_agent_woken(&self) -> bool {
        self.agent_woken.load(Ordering::Acquire)
    }

    /// Call it before each poll of the agent's future.
    pub(super) fn reset_agent(&self) {
        self.agent_woken.swap(false, Ordering::AcqRel);
    }

    pub(super) fn rung(&self) -> impl Future<Output = ()> {
        std::future::poll_fn(|cx| {
            self.driver.register(cx.waker());
            if self.rung.load(Ordering::Acquire) {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.agent_woken.store(true, Ordering::Release);
        self.ring();
    }
}
