//! Which of a tree's copies this is.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::local::create_private;
use crate::model::id::random;
use crate::text::{clip, one_line, shell_path};
use crate::{Dir, Error, FileName, Result, Staged, Store};

const FILE: &str = "machine";
const ID_LENGTH: usize = 16;
const LABEL_LENGTH: usize = 64;

/// One copy of a tree, with the local state that holds its claims. Prints as its label.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Machine {
    /// Sixteen random hex digits, which alone tell machines apart.
    pub id: String,
    /// Its host name when it got its id, for people.
    pub label: String,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    #[serde(flatten)]
    machine: Machine,
}

impl Machine {
    pub(crate) fn is_id(text: &str) -> bool {
        text.len() == ID_LENGTH && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&one_line(clip(&self.label, LABEL_LENGTH)))
    }
}

impl Store {
    /// This machine, which gets its id when that is first asked for. A root that was moved is a new machine, since
    /// its claims were left behind.
    pub fn machine(&self) -> Result<Machine> {
        if let Some(machine) = self.known_machine()? {
            return Ok(machine);
        }
        let state = self.local_state()?;
        create_private(state.path())?;
        let (dir, name) = (Dir::create(state.path())?, FileName::trusted(FILE));
        let id = format!("{:08x}{:08x}", random()?, random()?);
        let label = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let stored = Stored { version: 1, machine: Machine { id, label } };
        let mut staged = Staged::new(&dir)?;
        staged.write(&serde_json::to_vec(&stored).map_err(|cause| dir.error("write", &name, cause))?)?;
        // Records will name the id, so it must outlive a power cut even where mail need not.
        staged.sync()?;
        staged.publish(&name)?;
        dir.sync()?;
        // Another process may have been first.
        self.known_machine()?.ok_or_else(|| dir.error("read", &name, rustix::io::Errno::NOENT))
    }

    /// This machine, if it has an id yet.
    pub(crate) fn known_machine(&self) -> Result<Option<Machine>> {
        let Some(dir) = Dir::open(self.local_state()?.path())? else { return Ok(None) };
        let Some((bytes, _)) = dir.read(&FileName::trusted(FILE), 4096)? else { return Ok(None) };
        match serde_json::from_slice(&bytes) {
            Ok(Stored { version: 1, machine }) if Machine::is_id(&machine.id) => Ok(Some(machine)),
            _ => Err(Error::Invalid(format!(
                "{} is damaged or from a later version; delete it, and then see `st home`",
                shell_path(dir.path().join(FILE))
            ))),
        }
    }
}
