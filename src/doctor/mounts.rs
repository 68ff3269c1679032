//! FUSE, and the mounts in the kernel's table.

use std::path::Path;

use anyhow::Result;
use smalltalk_mount::mountpoint::{self, Health, Mounted};
use smalltalk_store::text::{one_line, shell_path};
use smalltalk_store::{Client, LocalState, Store};

use super::tree::DRAFTS;
use super::{Check, Finding};

const FUSE: Check = Check("fuse");
const MOUNTS: Check = Check("mounts");
const MANY_DRAFTS: usize = 100;

/// Gives the tree, found without waiting long for a mount: `$ST_ROOT` may name one that hangs.
pub fn examine(findings: &mut Vec<Finding>) -> Result<Client> {
    if let Some(client) = Client::open(None).ok().filter(Client::is_through_mount) {
        let path = shell_path(client.store().root());
        findings.push(MOUNTS.ok(format!("st works through {path}, since it cannot write the plain tree")));
        return Ok(client);
    }
    let store = crate::request::locate::plain_store();
    let root = store.as_ref().ok().map(Store::root);
    let usual = crate::request::locate::mount_folder(None).ok();
    match mountpoint::list() {
        Err(error) => findings.extend([fuse(false), MOUNTS.fault(error.to_string(), "mount /proc")]),
        Ok(mut mounts) => {
            mounts.retain(|mounted| Some(&*mounted.root) == root || Some(&mounted.path) == usual.as_ref());
            findings.push(fuse(!mounts.is_empty()));
            if mounts.is_empty() {
                let stray = usual.zip(store.as_ref().ok()).and_then(|(folder, store)| stray_files(store, &folder));
                findings.push(stray.unwrap_or_else(|| MOUNTS.ok("none of this root; `st mount` makes one")));
            }
            mounts.iter().for_each(|mounted| examine_one(mounted, store.as_ref().ok(), findings));
        }
    }
    store.map(Client::new)
}

/// Whoever has a mount already need not be able to make one.
fn fuse(has_mount: bool) -> Finding {
    let Err(error) = mountpoint::check_fuse().and_then(|()| mountpoint::check_privileges()) else {
        return FUSE.ok("this user can open /dev/fuse");
    };
    let error = error.to_string();
    let (cause, cure) = error.split_once("; ").unwrap_or((&error, "install the package fuse3"));
    if has_mount { FUSE.warning(cause, cure) } else { FUSE.fault(cause, cure) }
}

/// What lies in the folder where the mount would go.
fn stray_files(store: &Store, folder: &Path) -> Option<Finding> {
    folder.read_dir().ok().filter(|_| folder != store.root())?.next()?.ok()?;
    let detail = format!("{} holds files, with nothing mounted there", shell_path(folder));
    Some(match store.root_of_mount_folder(folder) {
        Some(_) => MOUNTS.warning(detail, "`st mount` delivers them or sets them aside"),
        None => MOUNTS.warning(detail, "`st mount` refuses such a folder: move them away, or set ST_MOUNT to another"),
    })
}

fn examine_one(mounted: &Mounted, store: Option<&Store>, findings: &mut Vec<Finding>) {
    let health = mounted.health();
    let state = store.and_then(|store| store.local_state().ok());
    findings.push(describe(mounted, health, state.as_ref()));
    if let Health::Live(_) = health {
        examine_daemon(mounted, findings);
    }
    let drafts = if let Health::Live(_) = health { mounted.waiting_drafts() } else { Vec::new() };
    findings.extend(drafts.into_iter().filter(|(_, count)| *count >= MANY_DRAFTS).map(|(folder, count)| {
        let author = folder.file_name().unwrap_or_default().display();
        DRAFTS.warning(
            format!("{author} has left {count} drafts unsent, and at the limit can write no more"),
            format!("rm -f {}/*", shell_path(&folder)),
        )
    }));
}

fn examine_daemon(mounted: &Mounted, findings: &mut Vec<Finding>) {
    let path = shell_path(&mounted.path);
    match mounted.daemon() {
        Ok(daemon) if !daemon.is_this_program() => findings.push(MOUNTS.warning(
            format!("the daemon of {path} is another program than this st; it is st {}", one_line(&daemon.version)),
            format!("`st mount --upgrade {path}` replaces it while agents go on working"),
        )),
        Ok(_) => {}
        Err(error) => {
            let error = error.to_string();
            let (cause, cure) = error.split_once("; ").unwrap_or((&error, "try again"));
            findings.push(MOUNTS.warning(cause, cure));
        }
    }
}

fn describe(mounted: &Mounted, health: Health, state: Option<&LocalState>) -> Finding {
    let (path, root) = (shell_path(&mounted.path), shell_path(&mounted.root));
    match health {
        Health::Live(pid) => MOUNTS.ok(match mounted.daemon().map_or(0, |daemon| daemon.crashes) {
            0 => format!("{path} shows {root} (pid {pid})"),
            crashes => format!("{path} shows {root} (pid {pid}; crashes so far: {crashes}, each noted in its log)"),
        }),
        Health::Dead => MOUNTS.fault(
            match state.and_then(|state| mounted.why_given_up(state)) {
                Some(why) => format!("{path} is dead: {}", one_line(&why)),
                None => format!("{path} is dead: its daemon ended without unmounting"),
            },
            format!("`st mount --root {root} {path}` mounts it again and recovers its drafts; `st unmount {path}` only removes it"),
        ),
        Health::Silent => MOUNTS.fault(
            format!("{path} does not answer: its daemon is stopped, or is another user's"),
            format!("resume the daemon with `kill -CONT`, or run `st unmount --lazy {path}`"),
        ),
    }
}
