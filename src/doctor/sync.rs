//! rsync, and the peers.

use smalltalk_store::Store;

use super::{Check, Finding};
use crate::sync::{Location, Missing, Peer, Peers, Presence, Rsync, Unfit, rsync_version};

const RSYNC: Check = Check("rsync");
const PEERS: Check = Check("peers");

pub fn examine(store: Option<Store>, may_contact: bool) -> impl Iterator<Item = Finding> {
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
    let peers =
        list.into_iter().filter_map(move |one| Some(peer(loaded.as_ref().ok()?, &one, store.as_ref(), may_contact)));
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

fn peer(peers: &Peers, Peer { name, spec }: &Peer, store: Option<&Store>, may_contact: bool) -> Finding {
    let replace = format!("`st peer rm {}` and add it again", smalltalk_store::text::shell_word(name.as_bytes()));
    let location = match peers.locate(spec) {
        Err(error) => return PEERS.fault(format!("{name}: {error:#}"), replace),
        Ok(location) => location,
    };
    let rsync = Rsync::new(Rsync::PROBE_TIMEOUT).unattended();
    let probed = match store {
        _ if may_contact => rsync.probe_for(store, &location),
        // A look at a folder contacts nobody.
        Some(store) if matches!(location, Location::Local(_)) => Presence::of(store, &location).check(&rsync),
        _ => Ok(()),
    };
    if let Some(missing) = probed.as_ref().err().and_then(anyhow::Error::downcast_ref::<Missing>) {
        return PEERS.fault(format!("{name}: {}", missing.problem()), missing.cure());
    }
    match probed.map_err(anyhow::Error::downcast) {
        _ if !may_contact => PEERS.ok(format!("{name} is {spec}; not contacted without --peers")),
        Ok(()) => PEERS.ok(format!("{name} answers at {location}")),
        Err(Ok(Unfit { problem, cure })) => PEERS.fault(format!("{name}: {problem}"), cure),
        Err(Err(error)) => PEERS.fault(
            format!("{name}: {error:#}"),
            format!("see that {location} exists and that you reach it with no password, or {replace}"),
        ),
    }
}
