//! What a program needs to know about a tree's mounts. A daemon may be stopped, so nothing here waits
//! for one without a limit.

mod follow;
mod record;
mod route;
mod socket;
mod state;

use std::time::Duration;

pub use follow::{absolute, briefly, is_mount, plain_path, plain_root_behind, read_control};
pub use route::bound_desk;
pub(crate) use route::{Reached, desk_at, reach};
pub use socket::{Answer, Question, SETTLE_LIMIT, SOCKET_FILE, socket_path};
pub(crate) use state::StateHome;

pub use crate::sys::mount_table::{MOUNT_TABLE, TableEntry, is_fuse};

/// A mount's filesystem type is `fuse.` and this.
pub const SUBTYPE: &str = "st";
/// The mount's folder of control files.
pub const CONTROL_FOLDER: &str = ".st";
/// The control file that holds the plain root's path.
pub const ROOT_FILE: &str = "root";
/// The control file that holds the plain root's inode number. In a container, the same path may
/// lead to some other folder.
pub const ROOT_INODE_FILE: &str = "root-inode";
/// The control file that holds the daemon's pid.
pub const PID_FILE: &str = "pid";
/// The control file that says, as JSON, which program the daemon is and where it listens.
pub const DAEMON_FILE: &str = "daemon";
/// The control file that holds the caller's name, and takes a new one.
pub const ME_FILE: &str = "me";
/// The control file that holds the caller's latest refusal, with its cure.
pub const WHY_FILE: &str = "why";
/// What follows the cause there, if a job was refused.
pub const BOARD_ADVICE: &str = ". To see the jobs";
/// The control file that ends every blocked wait when it is written.
pub const END_WAITS_FILE: &str = "end-waits";
/// The control folder whose files block until an agent has mail.
pub const WAIT_FOLDER: &str = "wait";
/// The control folder whose files block until a message has a reply.
pub const REPLY_FOLDER: &str = "reply";
/// The control folder whose files block until a message is archived.
pub const DONE_FOLDER: &str = "done";
/// The control folder that lists, by author, the closed drafts that wait to be renamed.
pub const DRAFTS_FOLDER: &str = "drafts";
/// The control folder whose files block until the caller has claimed a job.
pub const CLAIM_FOLDER: &str = "claim";
/// The control folder that lists the claimed jobs of each queue.
pub const CLAIMS_FOLDER: &str = "claims";
/// The control folder that holds a folder for each lock.
pub const LOCKS_FOLDER: &str = "locks";
/// The control file that holds every claim and lock, as JSON.
pub const HOLDINGS_FILE: &str = "holdings";
/// The control file that lists the inboxes that are queues, one a line.
pub const QUEUES_FILE: &str = "queues";
/// The control file that holds the caller's needs, as JSON.
pub const NEEDS_FILE: &str = "needs";
/// The homes of the queues as JSON, or `null` if the root has no mark.
pub const HOMES_FILE: &str = "homes";
/// The control file that says where the mount's local state is.
pub const STATE_FILE: &str = "state";
/// The control folder whose files are sessions too, each named after the [run](crate::holds::Run) that it is.
pub const RUN_FOLDER: &str = "run";
/// The file in a lock that names who has it.
pub const HOLDER_FILE: &str = "holder";
/// The unlisted file in a lock that names the repository in which it was taken.
pub const REPOSITORY_FILE: &str = "repository";
/// The control folder in which a file that is named after a job finishes it.
pub const FINISH_FOLDER: &str = "finish";
/// The control folder in which such a file fails it.
pub const FAIL_FOLDER: &str = "fail";
/// The control folder whose files say, as JSON, which job the caller means by their name.
pub const WHICH_FOLDER: &str = "which";
/// The control folder that holds the drafts that were set aside.
pub const UNDELIVERED_FOLDER: &str = "undelivered";
/// The control file that holds the path of the caller's latest mail.
pub const LAST_FILE: &str = "last";
/// The control file that is a session of the caller until it is closed or synced.
pub const SESSION_FILE: &str = "session";

/// The control file that blocks until the caller has claimed whatever is next for it.
pub const WORK_FILE: &str = "work";

/// The name of the control file that gives `st` what [`WORK_FILE`] gives, as JSON. A blocked read cannot be given a
/// limit, so that is in the name.
pub fn work_file(limit: Option<Duration>) -> String {
    let millis = limit.and_then(|limit| u64::try_from(limit.as_millis()).ok());
    millis.map_or_else(|| format!("{WORK_FILE}.json"), |millis| format!("{WORK_FILE}-{millis}.json"))
}

/// The limit in a name that [`work_file`] made. `None` for any other name.
pub fn limit_of_work_file(name: &str) -> Option<Option<Duration>> {
    match name.strip_prefix(WORK_FILE)?.strip_suffix(".json")? {
        "" => Some(None),
        limit => Some(Some(Duration::from_millis(limit.strip_prefix('-')?.parse().ok()?))),
    }
}

/// Every mount of ours in the kernel's table, alive or not, lowest first. Its source is its plain root.
pub fn table() -> crate::Result<Vec<TableEntry>> {
    crate::sys::mount_table::fuse_mounts(SUBTYPE).map_err(|cause| crate::Error::io("read", MOUNT_TABLE, cause))
}
