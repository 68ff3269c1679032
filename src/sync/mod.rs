//! Syncing the tree with peers, through rsync.
//!
//! A transfer first asks rsync what differs ([`survey`]), then names each file that is to move. No
//! flags of a single rsync run keep the guarantees of `docs/sync-rules.md`: `--ignore-existing` writes
//! through a symlinked folder, and `--update` compares whole seconds.

mod download;
mod link;
mod location;
mod peers;
mod plan;
mod presence;
mod rsync;
mod survey;
mod version;
mod watch;

pub use link::{Direction, Link, Outcome};
pub use location::{Location, anchored};
pub use peers::{Peer, Peers};
pub use presence::{Missing, Presence};
pub use rsync::Rsync;
pub use version::{Unfit, rsync_version};
pub use watch::{Report, Watch};
