//! How a daemon comes by its mount: as the first, after a crash, or from a daemon that hands it over.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustix::io::Errno;

use crate::fs::{Core, Inheritance};
use crate::logbook::{Entry, Reader};
use crate::model::KernelRead;
use crate::protocol::{Arrival, Connection, Consent, Go, Report, Welcome};
use crate::server::Server;
use crate::sys::is_being_killed;
use crate::wire::Channel;

/// What a daemon has still to do once its core has the state.
#[derive(Default)]
pub(super) struct Arrived {
    /// The reads to go on with, which the kernel will not send again.
    pub reads: Vec<KernelRead>,
    pub socket: Option<OwnedFd>,
}

fn on_core<T>(server: &Server, work: impl FnOnce(&mut Core) -> io::Result<T>) -> io::Result<T> {
    server.with(work).unwrap_or_else(|| Err(io::Error::other("it failed while it read the mount's state")))
}

/// Gives the core all that it inherits. After this the mount is ours, and only a crash can end that.
pub(super) fn arrive(
    server: &Server,
    welcome: &Welcome,
    keeper: &Arc<Channel>,
    predecessor: Option<&Channel>,
) -> io::Result<Arrived> {
    let Welcome { site, generation, crashes, arrival } = welcome;
    let mut reader = Reader::new(&site.logbook, matches!(arrival, Arrival::First))?;
    let mut arrived = Arrived::default();
    on_core(server, |core| {
        core.take_place(*generation, *crashes, site.started);
        core.read_logbook(&mut reader, matches!(arrival, Arrival::AfterCrash(_)))
    })?;
    if let Some(predecessor) = predecessor {
        arrived.socket = succeed(server, &mut reader, predecessor)?;
        keeper.receive::<Go>(None)?;
    }
    arrived.reads = reader.summary.blocked.values().copied().collect();
    arrived.reads.sort_by_key(|read| read.request);
    on_core(server, |core| {
        if let Arrival::AfterCrash(sessions) = arrival {
            core.inherit_summary(&reader.summary, sessions)?;
            // The last daemon died before it could note these.
            let unknown = sessions.iter().filter(|(handle, _)| !reader.summary.handles.contains_key(handle));
            unknown.into_iter().try_for_each(|(handle, _)| keeper.send(&Report::LetGo(*handle)))?;
        }
        core.logbook.open(reader, keeper.clone());
        if let Arrival::AfterCrash(_) = arrival {
            settle_requests(core, &site.connection, &mut arrived.reads);
        }
        Ok(arrived)
    })
}

/// Takes the state from a daemon that still serves, and returns its socket.
fn succeed(server: &Server, reader: &mut Reader, predecessor: &Channel) -> io::Result<Option<OwnedFd>> {
    on_core(server, |core| Ok(core.tree.indexer.clone()))?.work();
    on_core(server, |core| {
        core.read_logbook(reader, false)?;
        predecessor.send(&Consent::Ok(()))?;
        let mut inheritance: Inheritance = predecessor.receive(None)?;
        let socket = inheritance.listener.take().map(|socket| socket.0.try_clone()).transpose()?;
        reader.check_whole()?;
        core.read_logbook(reader, false)?;
        core.inherit(&reader.summary, inheritance)?;
        predecessor.send(&Consent::Ok(()))?;
        Ok(socket.map(OwnedFd::from))
    })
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
        failed.into_iter().for_each(|request| core.undo_open(request));
    }
    core.logbook.write();
}
