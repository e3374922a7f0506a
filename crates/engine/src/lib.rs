//! Durable tasks: the journal, the gate and the inbox.
