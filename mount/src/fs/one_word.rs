//! Files that hold one word, which takes effect as it is written: `status`, `.st/me` and a claim's note.
//!
//! Bash ignores an error from `close` and reports one from `write`, so that is where they are checked.

use rustix::io::Errno;
use smalltalk_store::header::decode_text;
use smalltalk_store::{Agent, Place, Status};

use super::Request;
use crate::identity::Caller;
use crate::kernel_cache::{Handle, Progress, Word};
use crate::model::{Control, HandleId, Held, Node, Reply, ViewNode};
use crate::rules::{Breach, Op};
use crate::slow::{Attempt, unless_deferred};

/// More than any word needs.
pub(super) const MAX_LENGTH: usize = 1024;

/// The status in `bytes`, if they hold nothing else.
pub(super) fn status_in(bytes: &[u8]) -> Option<Status> {
    let is_one_word = bytes.len() <= MAX_LENGTH && decode_text(bytes).split_whitespace().count() == 1;
    Status::parse(bytes).filter(|status| is_one_word && *status != Status::Unknown)
}

impl Request<'_> {
    pub(super) fn write_word(self, caller: &Caller, handle: HandleId, mut word: Word, bytes: &[u8]) -> Attempt<()> {
        word.bytes.extend(bytes.iter().take((MAX_LENGTH + 1).saturating_sub(word.bytes.len())));
        if let Node::View(ViewNode::Held(held @ Held::Job(..))) = &word.node {
            let core = self.note(caller, "write", held, &word.bytes)?;
            *core.cache.handle_mut(handle)? = Handle::Word(Word { progress: Progress::Set(None), ..word });
            return Ok(());
        }
        let mut ends_waits = false;
        let after = unless_deferred(match &word.node {
            _ if word.progress == Progress::Refused => Err(Errno::INVAL.into()),
            Node::File(Place::Agent(agent), _) => self.write_status(caller, agent, &word),
            Node::View(ViewNode::Control(Control::Me)) => {
                let named = Agent::new(&decode_text(&word.bytes).trim().to_lowercase()).map_err(|_| Breach::OwnName);
                let taken = named.and_then(|agent| match caller.desk() {
                    Some(owner) => (agent == *owner).then_some(()).ok_or(Breach::AnothersName),
                    None => caller.take_name(agent).ok_or(Breach::Unseen),
                });
                taken.map(|()| Progress::Set(None)).or_else(|breach| self.refuse(caller, "write", &word.node, &breach))
            }
            Node::View(ViewNode::Held(_)) => self.refuse(caller, "write", &word.node, &Breach::View),
            Node::Placeholder(_) => self.refuse(caller, "write", &word.node, &Breach::Layout),
            _ => {
                ends_waits = true;
                Ok(Progress::Set(None))
            }
        })?;
        let core = self.commit();
        if ends_waits {
            core.end_waits();
        }
        *core.cache.handle_mut(handle)? =
            Handle::Word(Word { progress: after.clone().unwrap_or(Progress::Refused), ..word });
        Ok(after.map(drop)?)
    }

    fn write_status(&self, caller: &Caller, agent: &Agent, word: &Word) -> Attempt<Progress> {
        self.permit(caller, "write", Op::Write, &word.node)?;
        match (status_in(&word.bytes), &word.progress) {
            (Some(_), Progress::Set(_)) => Ok(word.progress.clone()),
            (Some(status), _) => Ok(Progress::Set(Some((status, self.set_status(agent, status)?)))),
            (None, _) if Status::may_start_with(&word.bytes) => Ok(Progress::Partial(caller.principal().clone())),
            (None, progress) => {
                if let Progress::Set(Some((written, earlier))) = *progress {
                    let store = self.tree.store.clone();
                    let agent = agent.clone();
                    self.notes().status_undone.get((), move || Ok(store.undo_status(&agent, written, earlier)?))?;
                }
                self.refuse(caller, "write", &word.node, &Breach::StatusValue)
            }
        }
    }

    /// Returns the one before.
    pub(super) fn set_status(&self, agent: &Agent, status: Status) -> Attempt<Option<Status>> {
        let store = self.tree.store.clone();
        let agent = agent.clone();
        self.notes().status_set.get((), move || {
            let earlier = store.swap_status(&agent, status)?;
            // The status is set, whether or not local state can be changed.
            _ = store.dismiss_gone(&agent);
            Ok(earlier)
        })
    }

    pub(super) fn flush_word(&self, caller: &Caller, word: &Word) -> Reply<()> {
        match &word.progress {
            Progress::Partial(writer) if !word.bytes.is_empty() => {
                Err(self.reporter.refuse(&caller.acting_as(writer), "close", &word.node, &Breach::StatusValue))
            }
            _ => Ok(()),
        }
    }
}
