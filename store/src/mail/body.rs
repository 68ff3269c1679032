//! A message's body, taken in piece by piece and written out for each recipient in flat memory.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::PathBuf;

use crate::{Dir, Error, Limit, Result, Staged, Store};

/// How much of a body is kept in memory.
const HELD: usize = 1 << 20;

/// The body of a message that is yet to be [sent](Store::mailing_of).
#[derive(Debug, Default)]
pub struct Body<'a> {
    start: Cow<'a, [u8]>,
    rest: Option<(File, PathBuf)>,
    size: u64,
    lacks_newline: bool,
}

impl<'a> Body<'a> {
    /// A body that is in memory already.
    pub fn new(bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        let start = bytes.into();
        let lacks_newline = start.last().is_some_and(|last| *last != b'\n');
        Self { size: start.len() as u64, lacks_newline, start, rest: None }
    }

    /// Appends `bytes`. What is past the first mebibyte waits in a file with no name: in `store`'s root, or
    /// else in the temporary folder. If neither can be written, it stays in memory.
    pub fn push(&mut self, store: &Store, bytes: &[u8]) -> Result<()> {
        let Some(last) = bytes.last() else { return Ok(()) };
        (self.size, self.lacks_newline) = (self.size + bytes.len() as u64, *last != b'\n');
        Limit::Message.check(self.size)?;
        if self.rest.is_none() && self.start.len() <= HELD && self.size > HELD as u64 {
            let root = (!store.is_view()).then(|| store.root().to_owned());
            let mut folders = root.into_iter().chain([std::env::temp_dir()]);
            self.rest = folders.find_map(|folder| Some((tempfile::tempfile_in(&folder).ok()?, folder)));
        }
        match &mut self.rest {
            Some((rest, folder)) => rest.write_all(bytes).map_err(|cause| Error::io("write in", &*folder, cause))?,
            None => self.start.to_mut().extend(bytes),
        }
        Ok(())
    }

    /// Its size with the final newline, which it gains if need be.
    pub(super) fn size(&self) -> u64 {
        self.size + u64::from(self.lacks_newline)
    }

    /// Writes `header` and then the body.
    pub(super) fn write_after(&self, header: &str, to: impl Write) -> io::Result<()> {
        let mut to = BufWriter::with_capacity(self.size().min(HELD as u64) as usize + header.len(), to);
        to.write_all(header.as_bytes())?;
        to.write_all(&self.start)?;
        if let Some(mut rest) = self.rest.as_ref().map(|(file, _)| file) {
            rest.rewind()?;
            io::copy(&mut rest, &mut to)?;
        }
        to.write_all(if self.lacks_newline { b"\n" } else { b"" })?;
        to.flush()
    }

    /// The same in a new file in `dir`, unnamed and unsynced.
    pub(super) fn stage_after(&self, header: &str, dir: &Dir) -> Result<Staged> {
        let staged = Staged::new(dir)?;
        self.write_after(header, staged.file()).map_err(|cause| Error::io("write in", dir.path(), cause))?;
        Ok(staged)
    }
}
