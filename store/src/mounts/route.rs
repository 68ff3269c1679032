//! How a command reaches the tree that it was given: directly where it can write there, else through a mount.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, StatVfsMountFlags, access, statvfs};

use super::follow::{
    ask_for_root, behind_bare_folder, briefly, is_barred, is_folder, is_mount, plain_root, read_control,
};
use super::state::{self, StateHome};
use super::{ME_FILE, is_fuse, table};
use crate::sys::mount_table::{may_be_confined, may_be_fuse};
use crate::{Agent, LocalState, Result, local};

/// A desk holds this, and the top of a mount does not.
const DESK_MARK: &str = "INBOX";

/// Where a command is to work.
pub(crate) enum Reached {
    Plain(PathBuf),
    /// The top of a mount, or a desk. The plain tree cannot be written, and may be out of sight.
    Mount {
        top: PathBuf,
        plain: Option<PathBuf>,
    },
}

/// The tree that `named` is or shows, the agent at whose desk the command then is, and where local state is.
pub(crate) fn reach(named: PathBuf, state_home: Option<&Path>) -> Result<(Reached, Option<Agent>, StateHome)> {
    let (desk, plain) = match desk_by_name(&named, state_home)? {
        Some((agent, top)) => (Some(agent), Some(plain_root(top.clone(), state_home)?).filter(|plain| *plain != top)),
        None if is_mount(&named) => {
            (None, Some(plain_root(named.clone(), state_home)?).filter(|plain| *plain != named))
        }
        None => match ask(&named) {
            Some(answer) => (answer.desk, answer.plain),
            None => (None, Some(plain_root(named.clone(), state_home)?)),
        },
    };
    let Some(plain) = plain else { return Ok((Reached::Mount { top: named, plain: None }, desk, StateHome::Own)) };
    let mounts = if named == plain { mounts_of(&plain) } else { vec![named] };
    let state = state::locate(&plain, &mounts, state_home);
    Ok(match way_round(mounts, &plain, &state) {
        Some((top, answer)) => (Reached::Mount { top, plain: Some(plain) }, desk.or(answer.desk), state),
        None => (Reached::Plain(plain), desk, state),
    })
}

fn mounts_of(plain: &Path) -> Vec<PathBuf> {
    let resolved = local::resolve(plain);
    table().into_iter().flatten().filter(|entry| entry.source == resolved).map(|entry| entry.path).collect()
}

/// The agent whose desk `root` is, under whatever path that was mounted.
pub(crate) fn desk_at(root: &Path, state_home: Option<&Path>) -> Result<Option<Agent>> {
    Ok(match desk_by_name(root, state_home)? {
        Some((agent, _)) => Some(agent),
        None if is_mount(root) => None,
        None => ask(root).and_then(|answer| answer.desk),
    })
}

/// The agent whose desk is bound at `path`, apart from the mount that it belongs to.
pub fn bound_desk(path: &Path) -> Option<Agent> {
    let is_in_its_mount = path.parent().is_some_and(is_mount);
    if is_in_its_mount || is_mount(path) { None } else { ask(path)?.desk }
}

/// The agent and the top, for `<mount>/@alice`. This needs no daemon, nor even that the mount is still there.
fn desk_by_name(path: &Path, state_home: Option<&Path>) -> Result<Option<(Agent, PathBuf)>> {
    let agent = path.file_name().and_then(|name| Agent::of_desk(name.to_str()?));
    let Some((agent, top)) = agent.zip(path.parent().map(|top| Path::new(".").join(top))) else { return Ok(None) };
    let state = state_home.map(|home| LocalState::new(home, Path::new("/")));
    Ok((is_mount(&top) || behind_bare_folder(top.clone(), state.as_ref())? != top).then_some((agent, top)))
}

/// What the top of a mount, or a desk, says of itself.
struct Answer {
    desk: Option<Agent>,
    /// The plain tree, if it is in sight.
    plain: Option<PathBuf>,
}

/// This needs no `/proc`, which a container may lack.
fn ask(path: &Path) -> Option<Answer> {
    let path = may_be_fuse(path).then(|| path.to_owned())?;
    briefly(move || {
        let (root, inode) = is_fuse(&path).then(|| ask_for_root(&path))??;
        let me = || Agent::new(str::from_utf8(&read_control(&path, ME_FILE).ok()?).ok()?.trim()).ok();
        let desk = path.join(DESK_MARK).exists().then(me).flatten();
        Some(Answer { desk, plain: is_folder(&root, inode).then_some(root) })
    })?
}

/// One of `mounts` to work through, if this process cannot write in `plain` or in the mount's local state, or if both
/// are another user's, whose folders only the mount may write. A top comes before a desk, which may be another agent's.
fn way_round(mounts: Vec<PathBuf>, plain: &Path, state: &StateHome) -> Option<(PathBuf, Answer)> {
    let lacks_state = *state == StateHome::OutOfReach;
    // `access` knows nothing of Landlock.
    let is_free = !is_anothers(plain) && access(plain, Access::WRITE_OK).is_ok() && !may_be_confined();
    if mounts.is_empty() || is_free && !lacks_state {
        return None;
    }
    let is_barred = lacks_state || is_barred(plain);
    if !is_barred && !is_anothers(plain) {
        return None;
    }
    let is_writable = |mount: &Path| statvfs(mount).is_ok_and(|disk| !disk.f_flag.contains(StatVfsMountFlags::RDONLY));
    let answers = mounts.into_iter().filter_map(|mount| ask(&mount).map(|answer| (mount, answer)));
    let usable = answers.filter(|(mount, answer)| answer.plain.is_some() && is_writable(mount));
    let usable = usable.filter(|(mount, _)| is_barred || is_anothers(mount));
    usable.min_by_key(|(_, answer)| answer.desk.is_some())
}

fn is_anothers(path: &Path) -> bool {
    let user = rustix::process::geteuid();
    !user.is_root() && path.metadata().is_ok_and(|meta| meta.uid() != user.as_raw())
}
