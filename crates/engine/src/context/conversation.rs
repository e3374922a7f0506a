//! The messages of a task.

use crosstie_a2a::Message;

use super::Context;

impl Context {
    /// Inside a step or a call: the message that started the task, and then each question that has
    /// been answered, with its answer. Messages that answered nothing are left out.
    pub fn conversation(&self) -> Vec<Message> {
        self.0.run.read(|machine| machine.conversation())
    }
}
