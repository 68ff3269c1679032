//! What the mount needs of the machine: the time, `/proc`, and a share of descriptors and memory.

mod clock;
mod daemon;
pub(crate) mod descriptors;
mod permissions;
mod privileges;
mod processes;
mod procfs;

pub use clock::{Clock, SystemClock};
pub(crate) use daemon::give_back_memory;
pub use daemon::{close_inherited_descriptors, tune_allocator};
pub(crate) use permissions::OtherUser;
pub(crate) use privileges::{HELPER, find_helper, obstacle_to_mounting};
pub use processes::{AgentVariables, Processes};
pub(crate) use procfs::{Procfs, is_being_killed};
