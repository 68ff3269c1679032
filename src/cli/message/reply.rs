//! `st message reply`.

use std::ffi::OsString;

use anyhow::{Context, Result};
use smalltalk_store::Outgoing;

use super::send::Common;
use crate::output::Out;
use crate::request::locate;

#[derive(clap::Args)]
pub struct Args {
    /// The message to answer; the subject defaults to `re:` and its own
    #[arg(value_name = "file")]
    file: Option<OsString>,
    /// The text, or - for stdin; it may begin with a header, which the options outrank [default: stdin]
    #[arg(value_name = "body")]
    body: Option<OsString>,
    /// Answer the sender and the other recipients, as a group
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    common: Common,
}

impl Args {
    pub fn run(mut self, out: &mut Out) -> Result<()> {
        self.common.take_body(self.body)?;
        let file = self.file.filter(|file| !file.is_empty()).context("<thread-filename> is required")?;
        let client = locate::client()?;
        let reference = locate::message(&client, file)?;
        let original = client.store().resolve_id(&reference)?;
        let from = self.common.sender(&client)?;
        let to = client.address_reply(&from, original, self.all)?;
        self.common.send(&client, &to, Outgoing::new(from, ""), out)
    }
}
