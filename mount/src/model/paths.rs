//! The commands that hints are made of, with this mount's real paths.

use std::path::PathBuf;

use smalltalk_store::text::shell_path;
use smalltalk_store::{Agent, FileName, Mailbox, Place};

use super::{Control, Members, ViewNode, place_path};

pub(crate) struct Paths {
    /// Empty for a desk, which may be bound anywhere.
    pub mountpoint: PathBuf,
    pub root: PathBuf,
}

impl Paths {
    pub fn of(&self, place: &Place) -> PathBuf {
        self.mountpoint.join(place_path(place))
    }

    /// A path from the top of the mount, as one shell word.
    pub fn word(&self, path: impl AsRef<std::path::Path>) -> String {
        shell_path(self.mountpoint.join(path))
    }

    pub fn view(&self, view: impl Into<ViewNode>) -> String {
        self.word(view.into().path())
    }

    pub fn read(&self, path: impl AsRef<std::path::Path>) -> String {
        format!("cat {}", self.word(path))
    }

    pub fn write(&self, text: &str, path: impl AsRef<std::path::Path>) -> String {
        format!("echo '{text}' > {}", self.word(path))
    }

    pub fn send(&self, to: &Agent, name: &str) -> String {
        self.write("your text", place_path(&Place::mailbox(to, Mailbox::Inbox)).join(name))
    }

    pub fn archive(&self, agent: &Agent, name: &FileName) -> String {
        let [inbox, archive] = Mailbox::BOTH.map(|mailbox| self.of(&Place::mailbox(agent, mailbox)));
        format!("mv {} {}", shell_path(inbox.join(name)), shell_path(archive.join("")))
    }

    pub fn set_status(&self, agent: &Agent, word: &str) -> String {
        format!("echo {word} > {}", shell_path(self.of(&Place::Agent(agent.clone())).join("status")))
    }

    pub fn introduce(&self, name: &str) -> String {
        format!("echo {name} > {}", self.view(Control::Me))
    }

    pub fn list_agents(&self) -> String {
        format!("ls {}", self.view(Members(None)))
    }

    pub fn readme(&self) -> String {
        self.read("README.md")
    }

    /// `st`, on the plain tree.
    pub fn st(&self, arguments: &str) -> String {
        format!("ST_ROOT={} st {arguments}", shell_path(&self.root))
    }
}
