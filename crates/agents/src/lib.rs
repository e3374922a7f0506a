//! The kinds of agent, and the connections that they use.
