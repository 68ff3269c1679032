//! Noticing that `ST_ROOT` points at the wrong folder.

use std::fmt;
use std::path::PathBuf;

use crate::records::RECORDS;
use crate::text::one_line;
use crate::{Dir, FileName, Folder, Kind, Mailbox, Place, Store};

/// Why a root looks wrong. Prints as a one-line warning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Suspicion {
    /// A folder one or two levels down is itself a root.
    TooShallow {
        /// The root in use.
        root: PathBuf,
        /// The root within it.
        inner: PathBuf,
    },
    /// The root holds something, but no agent.
    NoAgents(PathBuf),
}

impl fmt::Display for Suspicion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&one_line(&match self {
            Self::TooShallow { root, inner } => format!(
                "WARN: st root {} looks too shallow: there is another root inside it. Did you mean ST_ROOT={}?",
                root.display(),
                inner.display()
            ),
            Self::NoAgents(root) => {
                format!(
                    "WARN: st root {} has no agent-shaped children (folders with inbox/ or archive/)",
                    root.display()
                )
            }
        }))
    }
}

impl Store {
    /// What looks wrong about the root, if anything. A missing or empty one is fine.
    pub fn suspicion(&self) -> Option<Suspicion> {
        let top = self.dir(&Place::Root).ok()??;
        let has_agents = is_root(&top);
        // Beside real agents, a hidden folder is some tool's own copy, such as `.stversions`.
        let near = || folders(&top, has_agents);
        let inner = near().find(is_root).or_else(|| near().find_map(|dir| folders(&dir, has_agents).find(is_root)));
        let root = self.root().to_owned();
        match inner {
            Some(inner) => Some(Suspicion::TooShallow { root, inner: inner.path().to_owned() }),
            None => (!has_agents && top.entries().ok()?.iter().any(|(name, _)| name != RECORDS))
                .then_some(Suspicion::NoAgents(root)),
        }
    }
}

fn is_root(dir: &Dir) -> bool {
    folders(dir, false).any(|child| is_agent_shaped(&child))
}

fn is_agent_shaped(dir: &Dir) -> bool {
    Mailbox::BOTH.iter().any(|mailbox| matches!(dir.child(&mailbox.folder().name()), Ok(Some(_))))
}

/// The folders in `dir` in name order, leaving out an agent's own, which may be huge.
fn folders(dir: &Dir, skip_hidden: bool) -> impl Iterator<Item = Dir> + use<> {
    let is_agent = is_agent_shaped(dir);
    let is_skipped = |name: &FileName| {
        skip_hidden && name.is_hidden() || is_agent && name.to_str().and_then(Folder::from_path).is_some()
    };
    let mut names = Vec::new();
    let _ = dir.for_each(|name, kind| names.extend((kind == Kind::Folder && !is_skipped(&name)).then_some(name)));
    names.sort_unstable();
    let dir = dir.clone();
    names.into_iter().filter_map(move |name| dir.child(&name).ok()?)
}
