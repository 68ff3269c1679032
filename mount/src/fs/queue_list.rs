//! Writing an agent's `queues`. It is a draft like any file that is replaced whole, but each name in it is checked.
//!
//! Bash ignores an error from `close` and reports one from `write`, so a name is refused as soon as it cannot come
//! right.

use smalltalk_store::client::desk;
use smalltalk_store::header::decode_text;
use smalltalk_store::queues::{MAX_SIZE, names_in};
use smalltalk_store::{Agent, Error, Mailbox, Place, Role, Store};

use super::Request;
use crate::identity::Caller;
use crate::kernel_cache::Handle;
use crate::model::{DraftId, HandleId, Node, Reply};
use crate::rules::Breach;
use crate::slow::{Attempt, unless_deferred};

/// A rule that a list breaks, and the inbox that it is about, if that exists.
type Objection = (Breach, Option<Agent>);

impl Request<'_> {
    /// The `queues` file that `handle` writes, if it is one.
    pub(super) fn list_behind(&self, handle: HandleId) -> Option<Node> {
        match self.cache.handle(handle).ok()? {
            Handle::Draft(id) => self.drafts.queue_list(*id),
            Handle::Untruncated(node) if node.role() == Some(Role::Queues) => Some(node.clone()),
            _ => None,
        }
    }

    /// Writes at `offset`, or with `None` at the end. An append replaces the file with a longer one.
    pub(super) fn write_list(
        self,
        caller: &Caller,
        handle: HandleId,
        node: &Node,
        offset: Option<u64>,
        bytes: &[u8],
    ) -> Attempt<()> {
        let draft = if let Handle::Draft(id) = self.cache.handle(handle)? { Some(*id) } else { None };
        let mut text = draft.map_or(Ok(Vec::new()), |id| self.text_of(id))?;
        let kept = if draft.is_none() && offset.is_none() { self.lines_of(node)? } else { Vec::new() };
        let bytes = [&kept, bytes].concat();
        let start = offset.map_or(text.len(), |offset| offset.min(MAX_SIZE + 1) as usize);
        text.resize(text.len().max(start + bytes.len()), b' ');
        text[start..start + bytes.len()].copy_from_slice(&bytes);
        let verdict = unless_deferred(self.vet_list(caller, "write", node, text, false))?;
        let (core, id) = match draft {
            Some(id) => (self.commit(), id),
            None => self.begin_replacing(caller, "write", handle, start == 0)?,
        };
        verdict.inspect_err(|fault| core.drafts.refuse_whole(id, fault))?;
        Ok(core.drafts.write(caller, id, offset, &bytes)?)
    }

    /// One `close` of a list's draft.
    pub(super) fn flush_list(self, caller: &Caller, id: DraftId, node: &Node) -> Attempt<()> {
        let verdict = unless_deferred(self.vet_list(caller, "close", node, self.text_of(id)?, true))?;
        let core = self.commit();
        verdict.inspect_err(|fault| core.drafts.refuse_whole(id, fault))?;
        Ok(core.drafts.flush(caller, id)?)
    }

    pub(super) fn text_of(&self, id: DraftId) -> Reply<Vec<u8>> {
        self.drafts.outline(id).map_or(Ok(Vec::new()), |draft| Ok(draft.contents.read(0, MAX_SIZE as usize + 1)?))
    }

    /// What the file holds now, ready for another line.
    fn lines_of(&self, node: &Node) -> Reply<Vec<u8>> {
        let Node::File(place, name) = node else { return Ok(Vec::new()) };
        let file = self.tree.store.dir(place)?.map_or(Ok(None), |dir| dir.read(name, MAX_SIZE))?;
        let text = file.map(|(bytes, _)| decode_text(&bytes).into_owned()).unwrap_or_default();
        Ok(if text.is_empty() || text.ends_with('\n') { text } else { text + "\n" }.into())
    }

    /// Refuses `text` as the list `node`, unless every name in it may be there.
    pub(super) fn vet_list(
        &self,
        caller: &Caller,
        call: &str,
        node: &Node,
        text: Vec<u8>,
        is_whole: bool,
    ) -> Attempt<()> {
        let Node::File(Place::Agent(owner), _) = node else { return Ok(()) };
        if text.is_empty() {
            return Ok(());
        }
        if text.len() as u64 > MAX_SIZE {
            return self.refuse(caller, call, node, &Breach::LongList);
        }
        let store = self.tree.store.clone();
        let owner = owner.clone();
        let is_at_desk = caller.desk().is_some();
        match self.notes().objection.get((), move || objection_to(&store, &owner, &text, is_at_desk, is_whole))? {
            None => Ok(()),
            Some((breach, None)) => self.refuse(caller, call, node, &breach),
            Some((breach, Some(inbox))) => {
                self.refuse(caller, call, &Node::Folder(Place::mailbox(&inbox, Mailbox::Inbox)), &breach)
            }
        }
    }
}

fn objection_to(
    store: &Store,
    owner: &Agent,
    text: &[u8],
    is_at_desk: bool,
    is_whole: bool,
) -> Reply<Option<Objection>> {
    let mut names = names_in(text);
    if !is_whole && !decode_text(text).ends_with(char::is_whitespace) {
        let agents = store.agent_folders()?;
        let may_go_on = |name: &str| agents.iter().any(|agent| agent.as_str().strip_prefix(name) > Some(""));
        names.pop_if(|name| may_go_on(name));
    }
    names.sort_unstable();
    names.dedup();
    for name in names {
        match Agent::new(&name).and_then(|queue| desk::check_listing(store, owner, &queue, is_at_desk)) {
            Ok(()) => {}
            Err(Error::Owned(inbox)) => return Ok(Some((Breach::OwnedInbox, Some(inbox)))),
            Err(Error::Retired(queue)) => return Ok(Some((Breach::Retired(queue), None))),
            Err(Error::InvalidAgent(_) | Error::UnknownAgent(..)) => {
                return Ok(Some((Breach::NoSuchAgent(name), None)));
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(None)
}
