//! Which team a command means.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use smalltalk_store::Store;
use smalltalk_store::local::resolve;
use smalltalk_store::teams::Team;

use super::tmux::Tmux;
use super::{file, worktree};
use crate::harness::tmux_pane;

/// The absolute path of the file that `typed` names, or that is in it. A symlink counts where it lies.
pub fn path_of(typed: &Path) -> PathBuf {
    match typed.parent().zip(typed.file_name()).filter(|_| !typed.is_dir()) {
        Some((folder, name)) => resolve(&Path::new(".").join(folder)).join(name),
        None => resolve(typed).join(file::NAME),
    }
}

/// The team of the `named` file, else of this folder's, else one that has been up from this folder or one above it,
/// else the one in whose window this runs. A file in a folder above is never taken unasked: it may be anybody's.
pub fn meant(store: &Store, named: Option<&Path>) -> Option<Team> {
    if let Some(typed) = named {
        return Some(store.team(&path_of(typed)));
    }
    let here = worktree::original(&resolve(Path::new(".")));
    if here.join(file::NAME).exists() {
        return Some(store.team(&here.join(file::NAME)));
    }
    let teams = store.teams();
    let from = |folder: &Path| teams.iter().filter(|team| team.file.parent() == Some(folder)).collect::<Vec<_>>();
    match here.ancestors().map(from).find(|teams| !teams.is_empty()).as_deref() {
        Some([only]) => Some((*only).clone()),
        _ => teams.iter().find(|team| is_inside(team)).cloned(),
    }
}

/// Whether this process is in one of `team`'s windows.
pub fn is_inside(team: &Team) -> bool {
    tmux_pane().is_some_and(|(socket, _)| team.has_socket(&socket))
}

/// The teams whose servers run.
pub fn running(store: &Store) -> Vec<Team> {
    let is_up = |team: &Team| matches!(Tmux::of(team).and_then(|tmux| tmux.panes()), Ok(Some(_)));
    store.teams().into_iter().filter(is_up).collect()
}

/// Fails for want of a team to do `verb` to.
pub fn none<T>(store: &Store, verb: &str) -> Result<T> {
    let commands: Vec<_> = running(store).iter().map(|team| format!("`{}`", team.command(verb))).collect();
    if commands.is_empty() {
        bail!("there is no {} here, and no team is up; `st team init` writes one, or --file names one", file::NAME);
    }
    bail!("there is no {} here; name the team, as in {}", file::NAME, commands.join(" or "))
}
