//! Removing a mount. It decides first and then acts, so a refusal ends nobody's wait.

use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::mount::UnmountFlags;
use smalltalk_store::mounts::{END_WAITS_FILE, briefly};

use super::holders::{self, Process};
use super::{Health, control, find};
use crate::sys::{HELPER, obstacle_to_mounting};
use crate::{Error, Result};

/// How long a mount may stay busy with a command that is about to end.
const BUSY_LIMIT: Duration = Duration::from_secs(1);
/// A copy of the mount in another namespace can keep the daemon alive, so the wait for it has an end.
const EXIT_LIMIT: Duration = Duration::from_secs(10);

/// Takes a mount out of the table.
pub(crate) fn detach(path: &Path, is_lazy: bool) -> Result<()> {
    let failed = |cause: String| Error::Failed("unmount", path.into(), cause);
    match rustix::mount::unmount(path, if is_lazy { UnmountFlags::DETACH } else { UnmountFlags::empty() }) {
        Ok(()) => return Ok(()),
        Err(Errno::BUSY) => return Err(Error::Busy(path.into())),
        Err(Errno::PERM) => {}
        Err(cause) => return Err(failed(cause.to_string())),
    }
    let output = run_helper(path, is_lazy).map_err(|_| Error::NoHelper)?;
    match String::from_utf8_lossy(&output.stderr).trim() {
        _ if output.status.success() => Ok(()),
        complaint if complaint.contains("busy") => Err(Error::Busy(path.into())),
        _ if obstacle_to_mounting().is_some() => {
            Err(failed("this process is confined; run `st unmount` where it was mounted".into()))
        }
        complaint => Err(failed(complaint.into())),
    }
}

/// systemd stops a unit or a login by signalling its processes until no new one appears, so it can kill the helper too.
fn run_helper(path: &Path, is_lazy: bool) -> std::io::Result<Output> {
    let mut helper = Command::new(HELPER);
    helper.env("LC_ALL", "C").stdin(Stdio::null()).arg(if is_lazy { "-uz" } else { "-u" }).arg("--").arg(path);
    let deadline = Instant::now() + EXIT_LIMIT;
    loop {
        let output = helper.output()?;
        if output.status.code().is_some() || Instant::now() > deadline {
            return Ok(output);
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Unmounts the [absolute](super::absolute) `path`, and waits for its daemon to finish its deliveries.
///
/// A mount that only waiters hold is not busy: their waits end. `is_lazy` detaches a busy mount too,
/// whose daemon then stays until the last file is closed.
pub fn unmount(path: &Path, is_lazy: bool) -> Result<()> {
    let mounted = find(path)?.ok_or_else(|| Error::NotMounted(path.into()))?;
    let last_to_end = match mounted.health() {
        Health::Live(pid) => Process::of(mounted.daemon().map_or(pid, |daemon| daemon.keeper)),
        Health::Dead => return detach(path, true),
        // Our own unanswered question keeps the mount busy.
        Health::Silent => return detach(path, is_lazy || holders::under(path).is_empty()),
    };
    let mut result = Ok(());
    let mut may_end_waits = is_lazy;
    retry_for(BUSY_LIMIT, || {
        result = detach(path, false);
        may_end_waits = is_lazy || is_busy(&result) && matches!(holders::obstacle(path), Ok(true));
        may_end_waits || !is_busy(&result)
    });
    if is_busy(&result) && may_end_waits {
        let end_waits = control(path, END_WAITS_FILE);
        briefly(|| fs::write(end_waits, "\n"));
        retry_for(BUSY_LIMIT, || {
            result = detach(path, false);
            !is_busy(&result)
        });
    }
    if result.is_err() && may_end_waits {
        return detach(path, true);
    }
    result?;
    retry_for(EXIT_LIMIT, || !last_to_end.as_ref().is_some_and(Process::is_running));
    Ok(())
}

/// The pid and the command of a process that keeps the mount at `path` [busy](Error::Busy).
pub fn holder(path: &Path) -> Option<(u32, String)> {
    holders::obstacle(path).err().map(|process| (process.pid, process.command))
}

fn is_busy(result: &Result<()>) -> bool {
    matches!(result, Err(Error::Busy(_)))
}

fn retry_for(patience: Duration, mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() && start.elapsed() < patience {
        std::thread::sleep((start.elapsed() / 4).clamp(Duration::from_millis(5), Duration::from_millis(100)));
    }
}
