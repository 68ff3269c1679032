//! Ready jobs that nobody is there to take.
//!
//! An inbox is served by its own agent, and by those that list it. Such an agent is there if it has a session or a
//! claim, or else a fresh status, which is all that shows of one on another machine. So is a queue's live worker.

use std::cell::LazyCell;
use std::time::{Duration, UNIX_EPOCH};

use super::agents::{gone_key, unserved_key};
use super::row::{Need, NeedKind, Needs, Reader};
use crate::claims::Claim;
use crate::holds::{Holds, LATELY};
use crate::plan::Pile;
use crate::queues::Listed;
use crate::status::STALE_AFTER;
use crate::text::counted;
use crate::{Agent, Mailbox, Place, Status, Store, unix_millis};

impl Store {
    pub(super) fn add_unserved(&self, needs: &mut Needs, reader: &Reader, claims: &[Claim], piles: &[Pile], now: u64) {
        let Ok(holds) = self.holds() else { return };
        // A claim that lapses leaves a ready job, and no event tells of it.
        claims.iter().for_each(|claim| needs.look_again(claim.hold.lapses, now));
        let listed = LazyCell::new(|| Listed::load(self));
        for pile in piles {
            let inbox = &pile.oldest.mail.agent;
            if needs.has(&unserved_key(inbox)) || !pile.is_queue && needs.has(&gone_key(inbox)) {
                continue;
            }
            if self.is_retired(inbox) {
                needs.rows.push(stranded(pile, reader));
                continue;
            }
            if !holds.workers(inbox).is_empty() || claims.iter().any(|claim| claim.queue == *inbox) {
                holds.workers_lapse(inbox).for_each(|time| needs.look_again(Some(time), now));
                continue;
            }
            let listers = if pile.is_queue { listed.listers(inbox).collect() } else { Vec::new() };
            let servers = [vec![inbox], listers].concat();
            let signs = servers.iter().map(|agent| self.is_there_until(&holds, claims, agent, now));
            let is_unknown = servers.len() == 1 && !holds.knows_workers(inbox) && self.last_harness(inbox).is_none();
            match signs.chain(is_unknown.then(|| self.is_cleared_until(inbox))).flatten().max() {
                Some(end) if end > now => needs.look_again(Some(end).filter(|end| *end < u64::MAX), now),
                _ => self.add_untaken(needs, pile, self.unserved(pile, &servers), now),
            }
        }
    }

    /// It is `u64::MAX` if only an event or a lapse can end that.
    fn is_there_until(&self, holds: &Holds, claims: &[Claim], agent: &Agent, now: u64) -> Option<u64> {
        if matches!(holds.presence(agent), Ok(Some(_))) || claims.iter().any(|claim| claim.hold.holder == *agent) {
            return Some(u64::MAX);
        }
        let file = self.status_file(agent).ok()??;
        let status = file.effective(UNIX_EPOCH + Duration::from_millis(now));
        let is_there =
            !matches!(status, Status::Offline | Status::Unknown) && !matches!(holds.is_to_go_offline(agent), Ok(true));
        is_there.then(|| unix_millis(file.modified + STALE_AFTER))
    }

    /// A worker that claims nothing, and only moves its jobs to the archive, leaves no other sign.
    fn is_cleared_until(&self, inbox: &Agent) -> Option<u64> {
        let archive = self.dir(&Place::mailbox(inbox, Mailbox::Archive)).ok()??;
        let mut has_mail = false;
        archive.for_some(8, |name, _| has_mail |= name.family().is_some()).ok()?;
        archive.meta().ok().filter(|_| has_mail).map(|meta| unix_millis(meta.modified + LATELY))
    }

    fn unserved(&self, pile: &Pile, servers: &[&Agent]) -> Need {
        let inbox = &pile.oldest.mail.agent;
        let relaunch = servers.iter().find_map(|agent| self.restart(agent, self.last_harness(agent).as_deref()));
        let (brief, command) = match relaunch {
            _ if pile.is_queue => {
                let first = || format!("st launch claude --as {inbox}-worker --queue {inbox}");
                (format!("{inbox} has no worker"), relaunch.unwrap_or_else(first))
            }
            Some(command) => (format!("{inbox} is not running"), command),
            // Nothing tells a person from an agent that has never run here.
            None => (format!("{inbox} is not here"), format!("ST_AGENT={inbox} st needs")),
        };
        of_pile(pile, brief).cured_by(command)
    }
}

/// The ready jobs that an agent has left by retiring.
fn stranded(pile: &Pile, reader: &Reader) -> Need {
    let job = &pile.oldest;
    let inbox = &job.mail.agent;
    let canceller = reader.acting_as(job.sender.as_ref().unwrap_or(inbox));
    let brief = format!("{inbox} has retired");
    let command = format!("{canceller}st job fail {} -m '{brief}'", job.id);
    of_pile(pile, brief).cured_by(command)
}

fn of_pile(pile: &Pile, brief: String) -> Need {
    let such_as = if pile.count > 1 { "such as " } else { "" };
    let more = format!(", and has {}: {such_as}{}", counted(pile.count, "ready job"), pile.oldest.label());
    Need::new(NeedKind::Unserved, unserved_key(&pile.oldest.mail.agent), pile.oldest.since, brief, &more)
}
