//! The root, the identity and the drafts that were set aside.

use std::fmt::Display;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{Access, access, statvfs};
use smalltalk_store::text::{counted, shell_path};
use smalltalk_store::{Client, Dir, Store, Suspicion};

use super::{Check, Finding};
use crate::request::identity;

const ROOT: Check = Check("root");
const IDENTITY: Check = Check("identity");
pub const DRAFTS: Check = Check("drafts");

pub fn no_root(error: &impl Display) -> Finding {
    ROOT.fault(error.to_string(), "export ST_ROOT=<the folder that holds a folder for each agent>")
}

pub fn root(client: &Client) -> Finding {
    let store = client.store();
    let path = shell_path(store.root());
    let unusable =
        |why: String| ROOT.fault(why, "make it a folder that you can read and write, or set ST_ROOT elsewhere");
    let agents = match store.agents() {
        Ok(agents) => agents,
        Err(error) => return unusable(error.to_string()),
    };
    let nearest = store.root().ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
    if !nearest.is_dir() {
        return unusable(format!("{} is not a folder", shell_path(nearest)));
    }
    if let Err(cause) = access(nearest, Access::WRITE_OK | Access::EXEC_OK) {
        return unusable(format!("cannot write in {}: {cause}", shell_path(nearest)));
    }
    if statvfs(nearest)
        .is_ok_and(|disk| disk.f_blocks > 0 && disk.f_bavail == 0 || disk.f_files > 0 && disk.f_favail == 0)
    {
        return ROOT.fault(format!("the disk of {path} is full"), "free some room, as with `st message archive trim`");
    }
    match store.suspicion() {
        Some(Suspicion::TooShallow { inner, .. }) => ROOT.warning(
            format!("{path} has another root inside it"),
            format!("if that is the one you mean: export ST_ROOT={}", shell_path(inner)),
        ),
        Some(Suspicion::NoAgents(_)) => ROOT.warning(
            format!("{path} holds files, but no agent with an inbox or an archive"),
            "set ST_ROOT to the folder that holds a folder for each agent, or to an empty one",
        ),
        None if nearest != store.root() => {
            ROOT.warning(format!("{path} does not exist yet"), "the first message makes it")
        }
        None if !client.is_through_mount() && is_open_to_all(store) => ROOT.warning(
            format!("{path} is open to every user of this machine, who can read its mail"),
            format!("unless you share it on purpose: chmod go-rwx {path}"),
        ),
        None => ROOT.ok(format!("{path}, with {}", counted(agents.len(), "agent"))),
    }
}

/// A folder that lets others in shows them any file whose name they can guess.
fn is_open_to_all(store: &Store) -> bool {
    store.root().metadata().is_ok_and(|meta| meta.mode() & 0o001 != 0)
}

pub fn identity(store: Option<&Store>) -> Finding {
    const CURE: &str = "export ST_AGENT=<your name, in lowercase letters, digits and ->";
    let agent = match identity::from_env() {
        Ok(Some(agent)) => agent,
        Ok(None) => return IDENTITY.warning("ST_AGENT is not set, so commands do not know who you are", CURE),
        Err(error) => return IDENTITY.fault(format!("{error:#}"), CURE),
    };
    if store.is_some_and(|store| store.is_retired(&agent)) {
        let cure = format!("take another name, or bring it back: st retire {agent} --undo");
        return IDENTITY.warning(format!("{agent} has retired, so it takes no mail and does no work"), cure);
    }
    let Some(store) = store.filter(|store| !store.has_agent(&agent)) else { return IDENTITY.ok(agent.as_str()) };
    let cure = match agent.lookalike(&store.agents().unwrap_or_default()) {
        Some(other) => format!("if you meant {other}: export ST_AGENT={other}"),
        None => "check the name against `st agents`, since the first command that is run as it makes the agent".into(),
    };
    IDENTITY.warning(format!("{agent} has no folder in this root yet"), cure)
}

pub fn drafts(store: &Store) -> Finding {
    let list = || -> smalltalk_store::Result<_> {
        let folder = store.local_state()?.undelivered();
        let names = Dir::open(&folder)?.map_or(Ok(Vec::new()), |dir| dir.files())?;
        Ok((shell_path(folder), names.len()))
    };
    match list() {
        Ok((_, 0)) => DRAFTS.ok("none set aside"),
        Ok((folder, count)) => DRAFTS.warning(
            format!("{} set aside and not delivered, in {folder}", counted(count, "draft")),
            "`st violations` says why; copy a draft into an inbox on the mount to send it, then delete it here",
        ),
        Err(error) => DRAFTS.fault(error.to_string(), "set XDG_STATE_HOME to a folder that you can read and write"),
    }
}
