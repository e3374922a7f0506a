//! The A2A protocol: wire types and a client.
