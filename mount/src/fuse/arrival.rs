//! How a daemon comes by its mount: as the first, after a crash, or from a daemon that hands it over.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustix::io::Errno;

use crate::fs::{Core, Inheritance};
use crate::logbook::{Entry, Reader};
use crate::model::KernelRead;
use crate::protocol::{Connection, Consent, Go, Report, Sessions, Site};
use crate::sys::is_being_killed;
use crate::wire::Channel;

pub(super) enum Way<'a> {
    First,
    AfterCrash(Sessions),
    /// From the daemon at the other end of this.
    Upgrade(&'a Channel),
}

/// What a daemon has still to do once its core has the state.
pub(super) struct Arrived {
    /// The reads to go on with, which the kernel will not send again.
    pub reads: Vec<KernelRead>,
    pub socket: Option<OwnedFd>,
}

/// Gives the core all that it inherits. After this the mount is ours.
pub(super) fn arrive(core: &mut Core, site: &Site, way: Way<'_>, keeper: &Arc<Channel>) -> io::Result<Arrived> {
    let mut reader = Reader::new(&site.logbook, matches!(way, Way::First))?;
    core.read_logbook(&mut reader)?;
    let has_crashed = matches!(way, Way::AfterCrash(_));
    let (socket, sessions) = match way {
        Way::First => Default::default(),
        Way::AfterCrash(sessions) => (None, sessions),
        Way::Upgrade(predecessor) => (succeed(core, &mut reader, predecessor)?, keeper.receive::<Go>(None)?.0),
    };
    // A daemon can die between giving the keeper a session and noting it.
    let mut unknown = sessions.keys().filter(|handle| !reader.summary.handles.contains_key(handle));
    unknown.try_for_each(|handle| keeper.send(&Report::LetGo(*handle)))?;
    let mut reads: Vec<_> = reader.summary.blocked.values().copied().collect();
    reads.sort_by_key(|read| read.request);
    core.logbook.open(reader, keeper.clone());
    core.inherit_summary(sessions);
    if has_crashed {
        settle_requests(core, &site.connection, &mut reads);
    }
    Ok(Arrived { reads, socket })
}

/// Takes the state from a daemon that still serves, and returns its socket.
fn succeed(core: &mut Core, reader: &mut Reader, predecessor: &Channel) -> io::Result<Option<OwnedFd>> {
    core.tree.indexer.work();
    core.read_logbook(reader)?;
    predecessor.send(&Consent::Ok(()))?;
    let mut inheritance: Inheritance = predecessor.receive(None)?;
    let socket = inheritance.listener.take().and_then(|socket| Arc::into_inner(socket.0));
    reader.check_whole()?;
    core.read_logbook(reader)?;
    core.inherit(inheritance);
    predecessor.send(&Consent::Ok(()))?;
    Ok(socket.map(OwnedFd::from))
}

/// Sees that nobody waits for an answer from a daemon that is dead. What stays in `reads` is for us to answer.
fn settle_requests(core: &mut Core, connection: &Connection, reads: &mut Vec<KernelRead>) {
    let is_resent = connection.resend();
    // The word that a reader was killed may have died with that daemon too.
    for read in reads.extract_if(.., |read| is_resent || is_being_killed(read.thread)) {
        core.logbook.note(|| Entry::Answered(read.request));
        if !is_resent {
            connection.fail(read.request, Errno::INTR);
        }
    }
    if !is_resent {
        let mark = core.logbook.look(|summary| summary.mark.clone());
        let failed = connection.fail_unanswered(&mark, |request| reads.iter().any(|read| read.request == request));
        failed.into_iter().for_each(|request| core.undo(request));
    }
    core.logbook.write();
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use smalltalk_store::Store;

    use super::*;
    use crate::model::Options;
    use crate::protocol::{Arrival, Welcome};
    use crate::server::Server;
    use crate::sys::{Procfs, SystemClock};
    use crate::wire::Passed;
    use crate::wire::packing::unpack;

    fn thaw<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> T {
        unpack(bytes, (0..32).map(|_| tempfile::tempfile().unwrap().into()).collect()).unwrap()
    }

    /// These were taken from a live mount of 0.2.0. If a rename breaks this, give the old name as a `serde(alias)`.
    #[test]
    fn what_a_mount_of_0_2_0_hands_over_is_understood() {
        let Welcome { site, arrival, .. } = thaw(include_bytes!("../frozen/welcome-1"));
        assert!(matches!(arrival, Arrival::Upgrade(_)) && site.options.mountpoint.ends_with("st"));
        let request = Report::StartSuccessor { program: site.logbook[0].clone(), socket: site.logbook[1].clone() };
        let mut bytes = Vec::new();
        crate::wire::packing::pack(&mut bytes, &request).unwrap();
        assert_eq!(bytes, include_bytes!("../frozen/start-successor-1"));

        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(folder.path().join("root")).with_state_home(folder.path().join("state"));
        let options = Options::new(folder.path().join("mount"));
        let (server, _) = Server::new(&store, options, Arc::new(SystemClock), Arc::new(Procfs::default())).unwrap();
        let mut core = server.core();
        let logbook = [(); 2].map(|()| Passed::new(tempfile::tempfile().unwrap()));
        logbook[0].0.write_all_at(include_bytes!("../frozen/logbook-1"), 0).unwrap();
        let mut reader = Reader::new(&logbook, false).unwrap();
        core.read_logbook(&mut reader).unwrap();
        core.inherit(thaw(include_bytes!("../frozen/inheritance-1")));

        let summary = &reader.summary;
        assert_eq!([summary.placeholders.len(), summary.namings.len(), summary.blocked.len()], [1, 1, 3]);
        assert!(core.cache.knows_a_desk());
        assert_eq!(core.cache.all_handles().filter(|handle| handle.blocks()).count(), 3);
    }
}
