//! `st team`: one file names a team, and a tmux server of the team's own runs it.
//!
//! Nothing here watches over the agents. Each runs in a pane, below a [seat](seat), and tmux keeps the pane of one that
//! has died. So the panes are all that a later command needs to know.

pub mod attach;
pub mod down;
mod environment;
pub mod file;
pub mod find;
pub mod init;
mod lock;
pub mod seat;
mod starting;
mod stopping;
mod tmux;
pub mod up;
mod worktree;

pub use tmux::HOW_TO_INSTALL;
