//! Filling the page cache with a listing's next file while its reader is busy with the last.

use crate::model::Ino;

/// The files that the kernel was last told of in a listing, and which of them is due.
#[derive(Default)]
pub(crate) struct ReadAhead {
    listed: Vec<Ino>,
    due: Option<Ino>,
}

impl ReadAhead {
    pub fn note_listed(&mut self, files: Vec<Ino>) {
        if !files.is_empty() {
            self.listed = files;
        }
    }

    /// Expects the file after this one next.
    pub fn note_opened(&mut self, ino: Ino) {
        if let Some(position) = self.listed.iter().position(|listed| *listed == ino) {
            self.listed.drain(..=position);
            self.due = self.listed.first().copied();
        } else {
            self.listed.clear();
        }
    }

    pub fn take_due(&mut self) -> Option<Ino> {
        self.due.take()
    }
}
