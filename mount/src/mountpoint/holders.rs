//! Who has a file open, or its working folder, under a path. Reading the links in `/proc` does not
//! touch what they lead to. Another user's processes are not seen.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use smalltalk_store::header::decode_text;
use smalltalk_store::mounts::{CLAIM_FOLDER, DONE_FOLDER, REPLY_FOLDER, WAIT_FOLDER, WORK_FILE, limit_of_work_file};
use smalltalk_store::text::one_line;

use super::control;

pub(super) struct Process {
    pub pid: u32,
    pub command: String,
    parent: u32,
    group: u32,
    start_time: u64,
}

impl Process {
    /// `None` once it has ended, even if nobody has reaped it.
    pub fn of(pid: u32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = decode_text(&stat);
        let (command, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
        // Numbered from 3 in proc_pid_stat(5).
        let fields: Vec<_> = rest.split_whitespace().collect();
        let [state, parent, group, ..] = fields[..] else { return None };
        (state != "Z").then_some(Self {
            pid,
            command: one_line(command).into(),
            parent: parent.parse().ok()?,
            group: group.parse().ok()?,
            start_time: fields.get(22 - 3)?.parse().ok()?,
        })
    }

    pub fn is_running(&self) -> bool {
        Self::of(self.pid).is_some_and(|now| now.start_time == self.start_time)
    }

    fn and_ancestors(self) -> impl Iterator<Item = Self> {
        // The limit ends a circle that reused pids could make.
        std::iter::successors(Some(self), |process| Self::of(process.parent)).take(1024)
    }
}

/// Each pid with each path that it holds under `top`.
pub(super) fn under(top: &Path) -> Vec<(u32, PathBuf)> {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let mut held = Vec::new();
    for process in entries(Path::new("/proc")) {
        let Some(pid) = process.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
        let links = entries(&process.path().join("fd")).map(|link| link.path()).chain([process.path().join("cwd")]);
        let paths = links.filter_map(|link| link.read_link().ok());
        held.extend(paths.filter(|path| path.starts_with(top)).map(|path| (pid, path)));
    }
    held
}

/// Fails with a process that would still hold `mount` after its waits have ended. Otherwise says
/// whether anyone waits.
///
/// A waiter's ancestors in its process group are taken for the script that it is part of, which ends
/// with it. Our own ancestors are not: they are waiting for us.
pub(super) fn obstacle(mount: &Path) -> Result<bool, Process> {
    let held = under(mount);
    // At the top, or at any desk.
    let folders = [WAIT_FOLDER, REPLY_FOLDER, DONE_FOLDER, CLAIM_FOLDER].map(|name| control(Path::new(""), name));
    let is_wait = |path: &Path| path.parent().is_some_and(|parent| folders.iter().any(|name| parent.ends_with(name)));
    let is_work = |path: &Path| {
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        path.ends_with(control(Path::new(""), name)) && (name == WORK_FILE || limit_of_work_file(name).is_some())
    };
    let waits = held.iter().filter(|(_, path)| is_wait(path) || is_work(path));
    let ours: HashSet<_> =
        Process::of(std::process::id()).into_iter().flat_map(Process::and_ancestors).map(|own| own.pid).collect();
    let mut leaving = HashSet::new();
    for waiter in waits.filter_map(|(pid, _)| Process::of(*pid)) {
        let group = waiter.group;
        let script =
            waiter.and_ancestors().take_while(|process| process.group == group && !ours.contains(&process.pid));
        leaving.extend(script.map(|process| process.pid));
    }
    let staying = held.iter().filter(|(pid, _)| !leaving.contains(pid)).find_map(|(pid, _)| Process::of(*pid));
    staying.map_or(Ok(!leaving.is_empty()), Err)
}
