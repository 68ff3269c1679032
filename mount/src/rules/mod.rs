//! Whether a principal may do something to a node. These are pure functions.

mod breach;

pub(crate) use breach::Breach;
use smalltalk_store::{Agent, FileName, Folder, LocalState, Place, Role};

use crate::identity::Principal;
use crate::model::{
    Address, Control, Endings, Held, InGroup, Node, Options, Target, Undelivered, Unsent, ViewNode, role_of,
};

/// A change to one node. What is made is described as a [`Node::File`], or else by its folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    Create,
    MakeFolder,
    /// Making a link or a device.
    MakeSpecial,
    /// Opening for writing, truncating, or renaming over.
    Write,
    Append,
    /// Changing the mode, owner, times or xattrs.
    Touch,
    Remove,
}

/// The rules as they apply to one principal.
pub(crate) struct Rules<'a> {
    pub options: &'a Options,
    pub principal: &'a Principal,
}

type Ruling = Result<(), Breach>;

impl Rules<'_> {
    /// The first row that fits decides.
    pub fn check(&self, op: Op, node: &Node) -> Ruling {
        use Op::{Append, Create, MakeFolder, MakeSpecial, Remove, Touch, Write};
        match (op, node) {
            (Write | Append | Touch, Node::View(ViewNode::Control(Control::Me | Control::EndWaits))) => return Ok(()),
            _ if self.options.read_only => return Err(Breach::ReadOnlyMount),
            (Remove, Node::View(ViewNode::Undelivered(Undelivered(Some(name))))) => {
                return self.as_owner(LocalState::author_of_set_aside(name).as_ref());
            }
            (Remove, Node::View(ViewNode::Unsent(Unsent::Draft(author, _)))) => return self.as_owner(author.as_ref()),
            // Only the record can tell whose it is.
            (Write | Touch | Remove, Node::View(ViewNode::Held(Held::Job(..) | Held::Lock(_) | Held::Holder(_))))
            | (Append, Node::View(ViewNode::Held(Held::Job(..))))
            | (MakeFolder, Node::View(ViewNode::Held(Held::Locks)))
            | (Write, Node::View(ViewNode::Held(Held::Repository(_))))
            | (Touch, Node::View(ViewNode::Held(Held::Session(_)))) => return Ok(()),
            (Create | Write | Touch, Node::View(ViewNode::Endings(shown)))
                if !matches!(shown, Endings::Which(_) | Endings::Agent(..)) =>
            {
                return self.known_if_strict();
            }
            (_, Node::View(_)) => return Err(Breach::View),
            (_, Node::Draft(_) | Node::Gone) | (Remove, Node::Swept(..)) => return Ok(()),
            (_, Node::Swept(..)) => return Err(Breach::Edit),
            (Write | Append | Touch | Remove, Node::Placeholder(_)) => return Ok(()),
            (_, Node::Foreign(..) | Node::Placeholder(_)) | (MakeSpecial, _) => return Err(Breach::Layout),
            // Only the tree can tell whether it holds no file.
            (Remove, Node::Folder(Place::Agent(_))) => return self.known_if_strict(),
            (Remove, Node::Folder(_)) => return Err(Breach::Delete),
            // `rsync -a` and `cp -a` set a folder's times, which is harmless to ignore.
            (_, Node::Folder(_)) | (Touch, Node::Group(_, InGroup::Top | InGroup::Inbox)) => return Ok(()),
            (_, Node::File(..) | Node::Group(..)) => {}
        }
        let address = Address::of(self.principal.desk(), node).ok_or(Breach::Layout)?;
        let (Address { place, name, .. }, folder) = (&address, address.place.folder());
        match (op, role_of(place, name)) {
            _ if matches!(place, Place::Agent(_)) && name.is_retirement_record() => Err(Breach::RetirementRecord),
            (Create | MakeFolder, _) if *place == Place::Root && name.is_hidden() => Ok(()),
            (MakeFolder, _) if *place == Place::Root => match place.child(name) {
                _ if self.principal.is_at_desk => Err(Breach::NoSuchAgent(name.to_string())),
                Some(_) => self.known_if_strict(),
                None => Err(Breach::AgentName),
            },
            (Create | MakeFolder, _) if folder == Some(Folder::Archive) => Err(Breach::CreateInArchive),
            (MakeFolder, _) if place.child(name).is_some() => self.owner_of(place),
            (MakeFolder, _) => Err(Breach::Layout),
            (Create, _) if *place == Place::Root => Err(Breach::Layout),
            (Create, _) if Target::of(&address).is_none() => Err(Breach::Unreadable),
            (Create, _) => self.owner_of(place),

            (Remove, _) if matches!(folder, Some(Folder::Inbox | Folder::Archive | Folder::Journal)) => {
                Err(Breach::Delete)
            }
            (_, Role::Stray) => Err(Breach::Layout),
            (Remove, role) if role.is_deletable() && self.principal.agent.is_none() => Err(Breach::UnknownDeleter),
            (Remove, role) if role.is_deletable() => self.owner_of(place),
            (Remove, _) => Err(Breach::Delete),
            (_, role) if role.is_immutable() => Err(Breach::Edit),
            (Append, Role::Queues) => self.owner_of(place),
            (Append, role) if role.is_replaced_whole() => self.owner_of(place).and(Err(Breach::PartialWrite)),
            (Write | Append | Touch | MakeSpecial, _) => self.owner_of(place),
        }
    }

    /// Whether something other than a draft may be renamed to `name` in the folder `to`.
    pub fn check_rename(&self, from: &Node, to: &Node, name: &FileName) -> Ruling {
        let (place, old_name) = match from {
            _ if self.options.read_only => return Err(Breach::ReadOnlyMount),
            Node::File(place, name) => (place, name),
            Node::View(ViewNode::Held(_)) => return Err(Breach::View),
            Node::Folder(_) => return Err(Breach::Delete),
            Node::Placeholder(_) => return Err(Breach::Layout),
            _ => return self.check(Op::Remove, from),
        };
        match (role_of(place, old_name), place, to) {
            // Whose mail may be archived is for `check_archiving`.
            (Role::Mail, Place::Folder(agent, Folder::Inbox), Node::Folder(Place::Folder(keeper, Folder::Archive)))
                if agent == keeper && name == old_name =>
            {
                Ok(())
            }
            (Role::Mail, ..) => Err(Breach::Move(to.place().and_then(Place::agent).cloned())),
            (Role::Task, _, Node::Folder(same)) if same == place => self.owner_of(place),
            (Role::Task, ..) => self.check(Op::Remove, from),
            // vim's backup. The file stays, and the backup is a copy.
            (role, _, Node::Folder(same))
                if role.is_replaced_whole()
                    && same == place
                    && name.as_bytes().strip_suffix(b"~") == Some(old_name.as_bytes()) =>
            {
                self.owner_of(place)
            }
            (Role::Resource, ..) => Err(Breach::Edit),
            _ => self.check(Op::Remove, from),
        }
    }

    /// Whether `agent`'s mail may be archived, and so claimed. The tree may still excuse a
    /// [`PrivateInbox`](Breach::PrivateInbox) or an [`OwnedInbox`](Breach::OwnedInbox).
    pub fn check_archiving(&self, agent: &Agent) -> Ruling {
        if self.options.read_only {
            return Err(Breach::ReadOnlyMount);
        }
        self.known_if_strict()?;
        match &self.principal.agent {
            Some(own) if own == agent => Ok(()),
            _ if self.options.strict => Err(Breach::PrivateInbox),
            _ if self.principal.is_at_desk => Err(Breach::OwnedInbox),
            _ => Ok(()),
        }
    }

    fn known_if_strict(&self) -> Ruling {
        if self.options.strict && self.principal.agent.is_none() { Err(Breach::UnknownCaller) } else { Ok(()) }
    }

    /// Someone unknown is given the benefit of the doubt.
    fn as_owner(&self, owner: Option<&Agent>) -> Ruling {
        self.known_if_strict()?;
        match (owner, &self.principal.agent) {
            (Some(owner), Some(agent)) if owner != agent => Err(Breach::NotOwner(owner.clone())),
            _ => Ok(()),
        }
    }

    fn owner_of(&self, place: &Place) -> Ruling {
        self.as_owner(place.sole_writer())
    }
}
