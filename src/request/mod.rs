//! What a command was given: its arguments, its stdin, and the agent and the tree that its environment names.

pub mod args;
pub mod identity;
pub mod input;
pub mod locate;
