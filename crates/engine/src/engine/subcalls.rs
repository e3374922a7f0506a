//! Handing a program's subcall to its task.

use crosstie_a2a::{Error, ErrorKind};

use super::Engine;
use crate::runtime::Command;
use crate::subcall::{Inquiry, Standing};
use crate::{Content, Failure, Pass, Subcall};

impl Engine {
    /// The pass that a token stands for, if this server or its cluster made it.
    pub fn pass(&self, token: &str) -> Option<Pass> {
        Pass::open(token, &self.shared.vault)
    }

    /// Has a subcall made, however long that takes. `None` means that the run to which the pass
    /// belongs is over. Dropping the future does nothing to the subcall.
    ///
    /// A server that is stopping still takes subcalls, so that running programs can finish.
    pub async fn subcall(
        &self,
        pass: &Pass,
        subcall: Subcall,
    ) -> Result<Option<Result<Content, Failure>>, Error> {
        let mut inquiry = Inquiry::Make(subcall);
        loop {
            let command = |reply| Command::Subcall(pass.call.clone(), Box::new(inquiry), reply);
            match self.command_while_draining(pass.task, command).await {
                Ok(Standing::Running(place)) => inquiry = Inquiry::Await(place),
                Ok(Standing::Ended(result)) => return Ok(Some(result)),
                Ok(Standing::Over) => return Ok(None),
                Err(error) if error.kind == ErrorKind::TaskNotFound => return Ok(None),
                Err(error) => return Err(error),
            }
        }
    }
}
