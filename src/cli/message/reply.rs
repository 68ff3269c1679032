//! `st message reply`.

use std::ffi::OsString;

use anyhow::{Context, Result};
use smalltalk_store::mail::Reference;

use super::send::Letter;
use crate::locate;
use crate::output::Out;

#[derive(clap::Args)]
pub struct Args {
    /// The message to answer; the subject defaults to `re:` and its own
    #[arg(value_name = "file")]
    file: Option<OsString>,
    /// The text [default: stdin]
    #[arg(value_name = "body")]
    body: Option<OsString>,
    #[command(flatten)]
    letter: Letter,
}

impl Args {
    pub fn run(mut self, out: &mut Out) -> Result<()> {
        self.letter.take_body(self.body)?;
        let file = self.file.filter(|file| !file.is_empty()).context("<thread-filename> is required")?;
        let reference = Reference::parse(file)?;
        let store = locate::store()?;
        let original = store.resolve_id(&reference)?;
        let (to, outgoing) =
            store.draft_reply(&self.letter.sender(&store)?, original, self.letter.subject.as_deref())?;
        self.letter.send(&store, &[to], outgoing, out)
    }
}
