//! `st job`.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStringExt;

use anyhow::{Result, bail};
use smalltalk_store::claims::Ended;
use smalltalk_store::holds::Item;
use smalltalk_store::mail::Mail;
use smalltalk_store::{Body, Client, Outgoing};

use crate::output::{Out, note};
use crate::request::{identity, input, locate};

super::group! {
    /// Answer a job or other message, and archive it
    Finish(Finish),
    /// Give up a job, or cancel one that you sent
    Fail(Fail),
    /// Say how a job that you hold is going, and renew the claim
    Note(Note),
}

#[derive(clap::Args)]
struct Said {
    /// The job: its name, its file name, its id, the last six characters of its id, or a path to it
    #[arg(value_name = "id")]
    job: OsString,
    /// The text, or - for stdin [default: stdin]
    #[arg(value_name = "text")]
    text: Option<OsString>,
    /// The text
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<OsString>,
}

impl Said {
    fn read(self) -> Result<(Client, Mail, Body)> {
        identity::require_holder()?;
        let client = locate::client()?;
        let job = client.find_job(&self.job)?;
        let mut outgoing = Outgoing::new(client.name(None)?, "");
        match (self.text, self.message) {
            (Some(text), Some(_)) => bail!("unexpected arg: {}", text.display()),
            (Some(text), None) if text != input::STDIN => outgoing.body = Body::Bytes(text.into_vec()),
            (None, Some(text)) => outgoing.body = Body::Bytes(text.into_vec()),
            (text, None) => input::message_text(text.is_some(), |piece| client.append_to(&mut outgoing, piece))?,
        }
        Ok((client, job, outgoing.body))
    }
}

#[derive(clap::Args)]
struct Finish {
    #[command(flatten)]
    said: Said,
}

impl Finish {
    fn run(self, out: &mut Out) -> Result<()> {
        let (client, job, text) = self.said.read()?;
        match client.finish(&job, &text)? {
            Ended::Answered(answer) => writeln!(out, "{}", answer.name)?,
            Ended::Kept(file) => {
                note!("finished; nothing is sent for such a message or to a retired sender, so the text is in {file}")
            }
            Ended::GivenBack => note!("there was no text, so {job} was given back unfinished"),
            Ended::Archived | Ended::Failed => note!("there was no text, so {job} was only archived"),
        }
        Ok(())
    }
}

#[derive(clap::Args)]
struct Fail {
    #[command(flatten)]
    said: Said,
}

impl Fail {
    fn run(self, _: &mut Out) -> Result<()> {
        let (client, job, reason) = self.said.read()?;
        client.fail(&job, &reason)?;
        note!("failed");
        Ok(())
    }
}

#[derive(clap::Args)]
struct Note {
    #[command(flatten)]
    said: Said,
}

impl Note {
    fn run(self, _: &mut Out) -> Result<()> {
        let (client, job, text) = self.said.read()?;
        client.note(&Item::Job(job.agent, job.name), &text.start()?)?;
        note!("noted");
        Ok(())
    }
}
