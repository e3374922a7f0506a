//! The function's end of one call.

use std::future::{pending, poll_fn};
use std::task::Poll;

use super::board::Board;
use super::{Answer, Sequencer};
use crate::journal::Request;
use crate::{Context, Failure};

/// Dropping it calls the call off.
pub(super) struct Ticket<'a> {
    sequencer: &'a Sequencer,
    pub(super) number: u32,
    pub(super) branch: Context,
}

impl<'a> Ticket<'a> {
    pub(super) async fn make(
        sequencer: &'a Sequencer,
        request: Request,
        step: Option<&str>,
    ) -> Result<Self, Failure> {
        let made = {
            let mut board = sequencer.board.lock();
            board.check_home(&request.what)?;
            let number = board.make(request, step);
            number.map(|number| (number, board.branch(number)))
        };
        match made {
            Some((number, branch)) => Ok(Self {
                sequencer,
                number,
                branch,
            }),
            // An error could be caught. The runner is about to drop the function instead.
            None => pending().await,
        }
    }

    pub(super) async fn may_start(&self) -> Result<(), Failure> {
        self.until(|board| board.may_start(self.number).then_some(()))
            .await
    }

    pub(super) async fn take(self) -> Answer {
        self.until(|board| board.take(self.number)).await?
    }

    async fn until<T>(&self, found: impl Fn(&mut Board) -> Option<T>) -> Result<T, Failure> {
        poll_fn(|cx| {
            let mut board = self.sequencer.board.lock();
            board.check_home("a call")?;
            if let Some(found) = found(&mut board) {
                return Poll::Ready(Ok(found));
            }
            board.register(self.number, cx.waker());
            Poll::Pending
        })
        .await
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.sequencer.board.lock().drop_call(self.number);
    }
}
