//! Files that hold one word, which takes effect as it is written: `status` and `.st/me`.
//!
//! Bash ignores an error from `close` and reports one from `write`, so that is where they are checked.

use rustix::io::Errno;
use smalltalk_store::header::decode_text;
use smalltalk_store::{Agent, Place, Role, Status};

use super::handles::{Handle, HandleId};
use super::{Core, Fault, Reply};
use crate::caller::Caller;
use crate::node::Node;
use crate::policy::{Breach, Op};
use crate::views::{Control, ViewNode};

/// More than any word needs.
pub(super) const MAX_LENGTH: usize = 1024;

pub(super) struct Word {
    pub node: Node,
    bytes: Vec<u8>,
    progress: Progress,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    /// Nothing yet, or only the start of a word.
    Partial,
    /// In effect. A later write may spoil a status, which is then undone.
    Set(Option<Undo>),
    Refused,
}

#[derive(Clone, Copy, PartialEq)]
struct Undo {
    written: Status,
    earlier: Option<Status>,
}

impl Word {
    pub fn new(node: Node) -> Self {
        Self { node, bytes: Vec::new(), progress: Progress::Partial }
    }
}

fn word_in(bytes: &[u8]) -> String {
    if bytes.len() > MAX_LENGTH { "too long".into() } else { decode_text(bytes).trim().to_lowercase() }
}

/// The status in `bytes`, forgiving case and spaces.
pub(super) fn status_in(bytes: &[u8]) -> Option<Status> {
    Status::settable(&word_in(bytes)).ok()
}

impl Core {
    fn word(&mut self, handle: HandleId) -> Reply<&mut Word> {
        match self.handles.get_mut(handle)? {
            Handle::Word(word) => Ok(word),
            _ => Err(Fault(Errno::BADF)),
        }
    }

    pub(super) fn write_word(&mut self, caller: &Caller, handle: HandleId, bytes: &[u8]) -> Reply<()> {
        let word = self.word(handle)?;
        word.bytes.extend(bytes.iter().take((MAX_LENGTH + 1).saturating_sub(word.bytes.len())));
        let (node, bytes, before) = (word.node.clone(), word.bytes.clone(), word.progress);
        let after = match &node {
            _ if before == Progress::Refused => Err(Fault(Errno::INVAL)),
            Node::File(Place::Agent(agent), _) => self.write_status(caller, &node, agent, &bytes, before),
            Node::View(ViewNode::Control(Control::Me)) => {
                let named = Agent::new(&word_in(&bytes)).map_err(|_| Breach::OwnName);
                let taken = named.and_then(|agent| caller.take_name(agent).ok_or(Breach::Unseen));
                taken.map(|()| Progress::Set(None)).map_err(|breach| self.refuse(caller, "write", &node, &breach))
            }
            _ => {
                self.end_waits();
                Ok(Progress::Set(None))
            }
        };
        self.word(handle)?.progress = after.unwrap_or(Progress::Refused);
        after.map(drop)
    }

    fn write_status(
        &mut self,
        caller: &Caller,
        node: &Node,
        agent: &Agent,
        bytes: &[u8],
        before: Progress,
    ) -> Reply<Progress> {
        self.permit(caller, "write", Op::Write, node)?;
        let word = word_in(bytes);
        let may_go_on =
            !bytes.ends_with(b"\n") && Status::SETTABLE.iter().any(|status| status.as_str().starts_with(&word));
        match (status_in(bytes), before) {
            (Some(_), Progress::Set(_)) => Ok(before),
            (Some(status), _) => {
                let earlier = self.store().status_file(agent)?.and_then(|file| file.status);
                self.set_status(agent, status).map(|()| Progress::Set(Some(Undo { written: status, earlier })))
            }
            (None, _) if may_go_on => Ok(Progress::Partial),
            (None, _) => {
                if let Progress::Set(Some(undo)) = before {
                    self.undo_status(agent, undo)?;
                }
                Err(self.refuse(caller, "write", node, &Breach::StatusValue))
            }
        }
    }

    /// Leaves alone a status that someone else has set since.
    fn undo_status(&self, agent: &Agent, Undo { written, earlier }: Undo) -> Reply<()> {
        if self.store().status_file(agent)?.and_then(|file| file.status) != Some(written) {
            return Ok(());
        }
        match (earlier, self.store().dir(&Place::Agent(agent.clone()))?.zip(Role::Status.fixed_name())) {
            (Some(earlier), _) if earlier != Status::Unknown => self.set_status(agent, earlier),
            (_, Some((dir, name))) => Ok(dir.remove(&name).map(drop)?),
            _ => Ok(()),
        }
    }

    /// Without a sync, which would hold up every other request: a status is stale by the time a
    /// machine is back from a power cut.
    pub(super) fn set_status(&self, agent: &Agent, status: Status) -> Reply<()> {
        Ok(self.store().clone().with_durability(false).set_status(agent, status)?)
    }

    pub(super) fn flush_word(&mut self, caller: &Caller, handle: HandleId) -> Reply<()> {
        let word = self.word(handle)?;
        if word.progress != Progress::Partial || word.bytes.is_empty() {
            return Ok(());
        }
        let node = word.node.clone();
        Err(self.refuse(caller, "close", &node, &Breach::StatusValue))
    }
}
