//! Finishing and failing jobs. The text is a draft like any other, and the courier ends the job with it.
//!
//! A shell ignores an error from `close`, so all that can be refused is refused when the file is made.

use std::sync::Arc;

use smalltalk_store::claims::{Ending, Verb};
use smalltalk_store::jobs::Finder;
use smalltalk_store::{Error, FileName, Mail, Mailbox};

use super::{Call, Core, Opcode, Request};
use crate::delivery::{Delivery, Lane};
use crate::identity::Caller;
use crate::model::{Address, Node, Target, ViewNode};
use crate::rules::Breach;
use crate::slow::Attempt;
use crate::views::affected_by_mail;

impl Request<'_> {
    /// The target of a name in `.st/finish/` or `.st/fail/`.
    pub(super) fn ending_target(&self, caller: &Caller, call: &str, address: &Address, verb: Verb) -> Attempt<Target> {
        let typed = address.name.clone();
        if typed.is_hidden() {
            return Ok(Target::Scratch);
        }
        let node = address.node();
        let Some(by) = caller.agent().cloned() else { return self.refuse(caller, call, &node, &Breach::UnknownHolder) };
        let holds = self.tree.queues.patient();
        let store = self.tree.store.clone();
        let indexer = self.tree.indexer.clone();
        let check = move || {
            // A job may have a name such as `tmp1`, so a name is scratch only if it is no job's.
            let found = Finder::new(&store, &by, Some(&indexer.index()))?.find(typed.as_os_str());
            let job = match found {
                Err(Error::Missing(_)) if is_temporary(&typed) => return Ok(None),
                found => found?,
            };
            let ending = Ending { verb, job, by };
            let takes = holds.check_ending(&ending, |id| Ok(indexer.index().job_state(id)))?;
            Ok(Some((ending.job, takes)))
        };
        let checked = self.notes().ending.get((), move || match check() {
            Ok(found) => Ok(Ok(found)),
            Err(error) => Ok(Err(Breach::of_job(error)?)),
        })?;
        let Some((job, takes)) = checked.or_else(|breach| self.refuse(caller, call, &node, &breach))? else {
            return Ok(Target::Scratch);
        };
        if takes {
            self.permit_taking(caller, call, &job.agent, &Node::file(&job.place(), &job.name))?;
        }
        Ok(Target::Ending(Some(job)))
    }
}

/// Six random characters alone are more likely to be a slip for the end of an id.
fn is_temporary(name: &FileName) -> bool {
    name.is_scratch() || name.is_doubtful() && name.contains(b".")
}

impl Core {
    /// The endings under way that `call` could see the effect of. `shows_much` says that it is a listing or a view.
    pub(super) fn endings_seen_by(&self, call: &Call, shows_much: bool) -> Vec<Arc<Delivery>> {
        let node = self.cache.node(call.ino).ok();
        let shows_claims = matches!(node, Some(Node::View(ViewNode::Held(_))));
        let owner = node.and_then(Node::place).and_then(|place| place.agent());
        self.courier.pending(|delivery, lane| {
            lane == Lane::Endings
                && (shows_much
                    || shows_claims
                    || matches!(call.op, Opcode::Settle | Opcode::Fsyncdir)
                    || owner == delivery.place.agent()
                    || call.caller.desk().is_some_and(|desk| delivery.author.agent() == Some(desk)))
        })
    }

    /// Has the kernel ask again about a job that is about to move, so that even a `stat` waits for that.
    pub(super) fn expect_ending(&mut self, job: &Mail) {
        let inbox = Mail { mailbox: Mailbox::Inbox, ..job.clone() }.place();
        self.cache.invalidate(&Node::file(&inbox, &job.name));
        self.cache.invalidate(&affected_by_mail(&job.agent, Some(&job.name)));
    }
}
