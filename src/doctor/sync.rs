//! rsync, and the peers.

use super::{Check, Finding};
use crate::sync::{Peer, Peers, Rsync, Unfit, rsync_version};

const RSYNC: Check = Check("rsync");
const PEERS: Check = Check("peers");

pub fn examine(may_contact: bool) -> impl Iterator<Item = Finding> {
    let loaded = Peers::load();
    let list = loaded.as_ref().map(|peers| peers.list().to_vec()).unwrap_or_default();
    let mut findings = vec![rsync(!list.is_empty())];
    match &loaded {
        Err(error) => {
            findings.push(PEERS.fault(format!("{error:#}"), "mend the file, or delete it and use `st peer add`"))
        }
        Ok(_) if list.is_empty() => findings.push(PEERS.ok("none; `st peer add` adds one")),
        Ok(_) => {}
    }
    let peers = list.into_iter().filter_map(move |one| Some(peer(loaded.as_ref().ok()?, &one, may_contact)));
    findings.into_iter().chain(peers)
}

/// Only sync needs it, so without peers its lack is no fault.
fn rsync(is_needed: bool) -> Finding {
    match rsync_version() {
        Ok(version) => RSYNC.ok(format!("version {version}")),
        Err(Unfit { problem, cure }) if is_needed => RSYNC.fault(problem, cure),
        Err(Unfit { problem, cure }) => RSYNC.warning(problem, cure),
    }
}

fn peer(peers: &Peers, Peer { name, spec }: &Peer, may_contact: bool) -> Finding {
    let replace = format!("`st peer rm {}` and add it again", smalltalk_store::text::shell_word(name.as_bytes()));
    match peers.locate(spec) {
        Err(error) => PEERS.fault(format!("{name}: {error:#}"), replace),
        Ok(_) if !may_contact => PEERS.ok(format!("{name} is {spec}; not contacted without --peers")),
        Ok(location) => {
            match Rsync::new(Rsync::PROBE_TIMEOUT).unattended().probe(&location).map_err(anyhow::Error::downcast) {
                Ok(()) => PEERS.ok(format!("{name} answers at {location}")),
                Err(Ok(Unfit { problem, cure })) => PEERS.fault(format!("{name}: {problem}"), cure),
                Err(Err(error)) => PEERS.fault(
                    format!("{name}: {error:#}"),
                    format!("see that {location} exists and that you reach it with no password, or {replace}"),
                ),
            }
        }
    }
}
