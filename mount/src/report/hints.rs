//! What to do instead of breaking a rule, as a command that works.

use std::path::PathBuf;

use smalltalk_store::audit::redeliver_hint;
use smalltalk_store::mounts::BOARD_ADVICE;
use smalltalk_store::text::{shell_path, slug};
use smalltalk_store::violations::Hint;
use smalltalk_store::{Agent, FileName, Folder, Limit, Mail, Mailbox, MessageId, Place, Role, Status, Store, queues};

use super::desk_hints;
use crate::identity::Principal;
use crate::model::{Address, Control, Node, Paths, Unsent, place_path};
use crate::rules::Breach;

/// What `caller` should do instead of this to `node`.
pub(super) fn hint(breach: &Breach, node: &Node, caller: &Principal, store: &Store, paths: &Paths) -> Hint {
    if let Breach::NoSuchJob(why) | Breach::JobState(why) = breach {
        let board = if caller.is_at_desk { paths.read("BOARD") } else { paths.st("board") };
        return Hint::new(format!("{why}{BOARD_ADVICE}"), board);
    }
    let address = Address::of(caller.desk(), node).filter(|address| address.verb.is_none());
    let (place, name) = match (&address, node) {
        (Some(address), _) => (address.place.clone(), Some(&address.name)),
        (_, Node::Swept(agent, name)) => (Place::mailbox(agent, Mailbox::Archive), Some(name)),
        _ => (node.place().cloned().unwrap_or(Place::Root), None),
    };
    let subject = |owner| Subject { store, paths, place: &place, owner, name, caller: caller.agent.as_ref() };
    (address.as_ref().and_then(|address| desk_hints::hint(breach, address, paths)))
        .or_else(|| place.agent().and_then(|owner| subject(owner).hint(breach)))
        .unwrap_or_else(|| general_hint(breach, node, paths))
}

fn general_hint(breach: &Breach, node: &Node, paths: &Paths) -> Hint {
    let readme = |advice: &str| Hint::new(format!("{advice}. See what can be done here"), paths.readme());
    match (breach, node) {
        (Breach::AgentName, _) => Hint::new(
            "Each folder here is an agent, whose name has only a-z, 0-9, '.' and '-', starts and ends with a letter or digit, and is no reserved word. See who there is",
            paths.list_agents(),
        ),
        (Breach::Retired(agent), _) => Hint::new(
            format!(
                "{agent} has retired, so it takes no mail and does no work. A person can bring it back with `st retire {agent} --undo`. See who there is"
            ),
            paths.list_agents(),
        ),
        (Breach::RetirementRecord, _) => Hint::new(
            "Only a person retires an agent or brings it back, with `st retire`. See who there is",
            paths.list_agents(),
        ),
        (Breach::AnothersName, _) => {
            Hint::new("Whoever uses a desk is its agent, with no need to say so. See who that is", paths.read(".st/me"))
        }
        (Breach::TooManyPlaceholders, _) => {
            readme("There are too many empty dot-named files and folders here; remove some")
        }
        (Breach::Layout, Node::Placeholder(_)) => {
            readme("A dot-named file or folder here is only for a sandbox to mount over, and stays empty")
        }
        (Breach::OwnName, _) => {
            Hint::new("That is not a valid agent name. Write one such as", paths.introduce("alice"))
        }
        (Breach::UnknownCaller, _) => Hint::new(
            "This mount is strict, and takes changes only from known agents. Say who you are",
            paths.introduce("alice"),
        ),
        (Breach::Held(holder), _) => Hint::new(
            format!("This is held by {holder}, who alone may finish, renew or release it. To ask for it"),
            paths.send(holder, "note.md"),
        ),
        (Breach::UnknownHolder, _) => Hint::new(
            "Only a known agent can claim or lock, and each worker needs a name of its own. Say who you are",
            paths.introduce("alice"),
        ),
        (Breach::Unseen, _) => readme(
            "A process in another PID namespace cannot be told apart: put from in the header, or mount with --as",
        ),
        (Breach::ReadOnlyMount, _) => Hint::new(
            "This mount is read-only. Make one that is not",
            paths.st(&format!("mount {}", shell_path(paths.mountpoint.with_added_extension("rw")))),
        ),
        (Breach::View, _) => readme("A view cannot be changed"),
        _ => readme("The convention has no place for this"),
    }
}

/// Something in an agent's folder that a hint is about.
struct Subject<'a> {
    store: &'a Store,
    paths: &'a Paths,
    place: &'a Place,
    owner: &'a Agent,
    name: Option<&'a FileName>,
    caller: Option<&'a Agent>,
}

impl Subject<'_> {
    fn path(&self) -> PathBuf {
        self.name.iter().fold(self.paths.of(self.place), |path, name| path.join(name))
    }

    fn role(&self) -> Option<Role> {
        Some(self.place.role(self.name?))
    }

    fn mailbox(&self) -> Option<Mailbox> {
        self.place.folder()?.mailbox()
    }

    /// Who sent this mail, if the caller received it and so would want to answer.
    fn correspondent(&self) -> Option<Agent> {
        let recipient = self.caller.filter(|caller| *caller == self.owner)?;
        let mail = Mail { agent: recipient.clone(), mailbox: self.mailbox()?, name: self.name?.family()?.file_name() };
        self.store.open(&mail).ok()??.header()?.sender().filter(|sender| self.store.has_agent(sender))
    }

    fn hint(&self, breach: &Breach) -> Option<Hint> {
        let Self { paths, owner, .. } = self;
        let is_anothers = self.caller.is_some_and(|caller| caller != *owner) && self.mailbox().is_none();
        Some(match breach {
            Breach::Delete if self.name.is_none() => Hint::new(
                format!(
                    "An agent and its folders are never renamed, and go only by rmdir {owner}, while it holds no file. See what it holds"
                ),
                format!("ls -AR {}", shell_path(paths.of(&Place::Agent((*owner).clone())))),
            ),
            Breach::Edit | Breach::Delete | Breach::Unreadable if is_anothers => Hint::new(
                format!("That is not allowed, and this is {owner}'s. Write to {owner} instead"),
                paths.send(owner, "request.md"),
            ),
            Breach::Edit => self.follow_up("It never changes once written"),
            Breach::AlreadySent(path) => {
                self.follow_up(&format!("It was already sent as {}, and never changes", shell_path(path)))
            }
            Breach::Delete => self.instead_of_deleting(),
            Breach::Move(towards) => self.instead_of_moving(towards.as_ref())?,
            Breach::PartialWrite | Breach::StatusValue if self.role() == Some(Role::Status) => {
                let words = Status::SETTABLE.map(Status::as_str).join(", ");
                Hint::new(format!("A status is replaced whole, by one of {words}"), paths.set_status(owner, "busy"))
            }
            Breach::PartialWrite => {
                let (path, draft) = (shell_path(self.path()), shell_path(paths.of(self.place).join(".draft")) + ".$$");
                Hint::new(
                    "It is only ever replaced whole. To add to it",
                    format!("{{ cat {path}; echo 'your text'; }} > {draft} && mv {draft} {path}"),
                )
            }
            Breach::LongList => Hint::new(
                format!("A list of queues holds at most {} bytes. Write a shorter one", queues::MAX_SIZE),
                format!("echo workers > {}", shell_path(self.path())),
            ),
            Breach::Unfilled => Hint::new(
                "It was lengthened and never filled, so it would arrive as NULs. A draft cannot be mapped: write it",
                self.new_entry()?,
            ),
            Breach::TooManyDrafts => Hint::new(
                "Too many of your drafts are open or waiting. Close or rename some, or delete all that wait",
                format!("rm -f {}/*", paths.view(Unsent::By(self.caller.cloned()))),
            ),
            Breach::Unwritable(errno) => Hint::new(
                format!(
                    "The mount cannot write in that folder of the plain tree ({}). Have its owner or mode mended; see them",
                    std::io::Error::from(*errno)
                ),
                format!("namei -l {}", shell_path(paths.root.join(self.place.path()))),
            ),
            Breach::CreateInArchive => Hint::new(
                "Files enter an archive only by a move from its inbox. Send it there",
                paths.send(owner, "note.md"),
            ),
            Breach::DivergentTwin => redeliver_hint(&paths.root),
            Breach::ResourceUrl => {
                Hint::new("A resource needs a URL, in its header or as its first line", self.new_entry()?)
            }
            Breach::NotOwner(owner) => {
                Hint::new(format!("Only {owner} may change this. Ask for it"), paths.send(owner, "request.md"))
            }
            Breach::UnknownDeleter => Hint::new(
                format!("Only {owner} may delete this, and you are unknown. If you are {owner}"),
                format!("{} && rm {}", paths.introduce(owner.as_str()), shell_path(self.path())),
            ),
            Breach::PrivateInbox | Breach::OwnedInbox => {
                let cause = match breach {
                    Breach::PrivateInbox => format!("This mount is strict, and {owner}'s inbox is not shared"),
                    _ => format!("{owner} owns that inbox, so only {owner} may claim or archive its mail"),
                };
                let cure = format!("If it is meant as a queue, a person can share it with `st mount --shared {owner}`");
                let look = if self.name.is_none() { "ls" } else { "cat" };
                Hint::new(
                    format!("{cause}. {cure}. Until then, only read"),
                    format!("{look} {}", shell_path(self.path())),
                )
            }
            Breach::FalseSender => Hint::new(
                "This mount is strict, and from must be who you are. Leave it out",
                paths.send(owner, "note.md"),
            ),
            Breach::Unreadable if self.place.folder() == Some(Folder::Inbox) => self.send_or_attach()?,
            Breach::Unreadable => {
                Hint::new("No reader looks for such a file here. Write a file that one does", self.new_entry()?)
            }
            Breach::TooLarge(Limit::Message) if self.place.folder() == Some(Folder::Inbox) => {
                Hint::new("A message may hold 64 MiB. Send the bulk as an attachment", self.attach(self.name?)?)
            }
            Breach::TooLarge(limit) => {
                Hint::new(format!("Refused because {limit}. See what can be done here"), paths.readme())
            }
            _ => return None,
        })
    }

    /// A command that adds a file to this folder.
    fn new_entry(&self) -> Option<String> {
        let write = |text, name| Some(self.paths.write(text, place_path(self.place).join(name)));
        match self.place.folder()? {
            Folder::Inbox | Folder::Archive => {
                let reply = self.name.and_then(FileName::family).map(|id| format!("re-{id}.md"));
                Some(self.paths.send(
                    self.correspondent().as_ref().unwrap_or(self.owner),
                    reply.as_deref().unwrap_or("follow-up.md"),
                ))
            }
            Folder::Resources => write("https://example.com/", "link.md"),
            Folder::Context => write("your text", "now.md"),
            Folder::Journal | Folder::Decisions | Folder::Tasks => write("your text", "note.md"),
        }
    }

    fn follow_up(&self, reason: &str) -> Hint {
        Hint::new(format!("{reason}. Write a new one instead"), self.new_entry().unwrap_or_else(|| self.paths.readme()))
    }

    fn instead_of_deleting(&self) -> Hint {
        let Self { paths, owner, .. } = self;
        match (self.place.folder(), self.name.zip(self.role())) {
            (Some(Folder::Inbox), Some((name, Role::Mail))) => {
                Hint::new("Mail is never deleted from an inbox. Archive it", paths.archive(owner, name))
            }
            (Some(Folder::Archive), Some(_)) => Hint::new(
                "Only trim deletes from an archive",
                paths.st(&format!("message archive trim {owner} --older-than 30d")),
            ),
            (_, Some((_, Role::DisplayName | Role::Queues | Role::Now))) => {
                Hint::new("It is never deleted. Empty it", format!(": > {}", shell_path(self.path())))
            }
            (Some(_), Some(_)) => self.follow_up("It is never deleted"),
            _ => Hint::new(
                "A status is never deleted or renamed. Mark the agent as gone",
                paths.set_status(owner, "offline"),
            ),
        }
    }

    fn instead_of_moving(&self, towards: Option<&Agent>) -> Option<Hint> {
        let reason = "Mail moves only from an inbox to the same agent's archive, under its own name";
        let recipient = towards.unwrap_or(self.owner);
        if recipient == self.owner && self.place.folder() == Some(Folder::Inbox) {
            return Some(Hint::new(reason, self.paths.archive(self.owner, self.name?)));
        }
        let copy = self.paths.of(&Place::mailbox(recipient, Mailbox::Inbox)).join("forwarded.md");
        Some(Hint::new(
            format!("{reason}. Send a copy instead"),
            format!("cp {} {}", shell_path(self.path()), shell_path(copy)),
        ))
    }

    fn send_or_attach(&self) -> Option<Hint> {
        let name = self.name?;
        let path: &std::path::Path = name.as_ref();
        let reason = "Only *.md files and their attachments are mail, so nobody would see this";
        if path.extension().is_none_or(|extension| extension == "txt") {
            let stem = Some(slug(&path.file_stem()?.to_string_lossy(), 64)).filter(|stem| !stem.is_empty());
            let advice =
                format!("{reason}. To attach a file, name it <id>.{name} and then write <id>.md. To send a text");
            return Some(Hint::new(
                advice,
                self.paths.send(self.owner, &format!("{}.md", stem.as_deref().unwrap_or("note"))),
            ));
        }
        Some(Hint::new(format!("{reason}. Send a text as *.md, or attach the file"), self.attach(name)?))
    }

    /// A command that attaches the file called `name` in the caller's own folder.
    fn attach(&self, name: &FileName) -> Option<String> {
        let inbox = shell_path(self.paths.of(self.place));
        let from = self
            .caller
            .map(|caller| format!("--- 'from: {}' --- ", smalltalk_store::header::write_value(caller.as_str())));
        let is_fit = name.as_bytes().len() + MessageId::LEN < FileName::MAX_LEN && name != "md";
        Some(format!(
            "id=$(cat {}) && cp {} {inbox}/$id.{} && printf '%s\\n' {}'see attached' > {inbox}/$id.md",
            self.paths.view(Control::NewId),
            shell_path(PathBuf::from(".").join(name)),
            if is_fit { shell_path(name) } else { "file".into() },
            from.unwrap_or_default(),
        ))
    }
}
