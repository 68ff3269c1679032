//! `st message send`.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use smalltalk_store::client::{Recipients, Sent};
use smalltalk_store::compose::Attachment;
use smalltalk_store::mail::Reference;
use smalltalk_store::{Agent, Body, Client, Error, FileName, Outgoing, Priority};

use crate::output::progress::Progress;
use crate::output::{Out, note};
use crate::process::exit;
use crate::request::args::{given, parsed, suggest, tags};
use crate::request::{input, locate};

#[derive(clap::Args)]
pub struct Args {
    /// The recipient, or several with commas between them for a copy each
    #[arg(value_name = "to")]
    to: String,
    /// The text, or - for stdin; it may begin with a header, which the options outrank [default: stdin]
    #[arg(value_name = "body")]
    body: Option<OsString>,
    #[command(flatten)]
    common: Common,
    /// Make the copies one thread, each naming all the recipients, who must exist
    #[arg(long)]
    group: bool,
    /// The message that this one answers
    #[arg(long, value_name = "FILE")]
    in_reply_to: Option<String>,
    /// Tags, with commas between them
    #[arg(long, value_name = "T,T")]
    tags: Option<String>,
    /// How urgent it is
    #[arg(long, value_parser = suggest(Priority::ALL.map(Priority::as_str)))]
    priority: Option<String>,
    /// A short name that makes it a job, for --after and `st job`
    #[arg(long, value_name = "NAME")]
    job: Option<String>,
    /// Hold it back until these are done: your jobs' names, or any messages; may be repeated
    #[arg(long, value_name = "JOB,JOB")]
    after: Vec<String>,
}

// What `send` and `reply` share.
#[derive(clap::Args)]
pub struct Common {
    /// The text [default: stdin]
    #[arg(short, long, value_name = "BODY")]
    message: Option<OsString>,
    /// The sender [default: $ST_AGENT]
    #[arg(long, value_name = "ID")]
    from: Option<String>,
    /// The subject
    #[arg(long)]
    subject: Option<String>,
    /// Send a file along with the message; may be repeated
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    #[arg(skip)]
    names_stdin: bool,
}

impl Args {
    pub fn run(mut self, out: &mut Out) -> Result<()> {
        self.common.take_body(self.body)?;
        let to = Recipients::new(recipients(&self.to)?, self.group);
        let priority = parsed(&self.priority)?;
        let parent = given(&self.in_reply_to).map(locate::reference).transpose()?;
        // Only a search for a message needs what the mounts still hold.
        let client = if matches!(parent, Some(Reference::Rand6(_))) { locate::client()? } else { locate::open(None)? };
        let outgoing = Outgoing {
            in_reply_to: parent.map(|parent| client.store().resolve_id(&parent)).transpose()?,
            tags: tags(self.tags.as_slice()),
            priority,
            job: self.job,
            after: self.after,
            ..Outgoing::new(self.common.sender(&client)?, "")
        };
        self.common.send(&client, &to, outgoing, out)
    }
}

fn recipients(list: &str) -> Result<Vec<Agent>> {
    ensure!(!list.is_empty(), "<to> is required");
    let mut recipients = Vec::new();
    for name in list.split(',') {
        let agent = Agent::new(if list.contains(',') { name.trim() } else { name })?;
        if !recipients.contains(&agent) {
            recipients.push(agent);
        }
    }
    Ok(recipients)
}

impl Common {
    /// Takes a positional body in place of `-m`.
    pub fn take_body(&mut self, body: Option<OsString>) -> Result<()> {
        match (body, &self.message) {
            (Some(body), Some(_)) => bail!("unexpected arg: {}", body.display()),
            (Some(body), None) if body == input::STDIN => self.names_stdin = true,
            (Some(body), None) => self.message = Some(body),
            (None, _) => {}
        }
        Ok(())
    }

    pub fn sender(&self, client: &Client) -> Result<Agent> {
        Ok(client.author(self.from.as_deref())?)
    }

    /// Gives `outgoing` its subject, its text and its attachments, sends it, and prints the name of each copy.
    pub fn send(self, client: &Client, to: &Recipients, mut outgoing: Outgoing, out: &mut Out) -> Result<()> {
        let files = (self.attach.iter())
            .map(|path| attachment(path, to.agents.len()).with_context(|| format!("cannot attach {}", path.display())))
            .collect::<Result<Vec<_>>>()?;
        outgoing.subject = self.subject;
        match self.message {
            Some(text) => outgoing.body = Body::Bytes(text.into_vec()),
            None => input::message_text(self.names_stdin, |piece| client.append_to(&mut outgoing, piece))?,
        }

        let size = files.iter().map(|file| file.size).sum::<u64>() * to.agents.len() as u64;
        let progress = if files.is_empty() { Progress::hidden() } else { Progress::bytes("attaching", size) };
        let attachments: Vec<_> = files.into_iter().map(|file| counted(file, &progress)).collect();
        let Sent { copies, notes } = client.send(to, outgoing, &attachments)?;
        drop(attachments);
        drop(progress);

        let agents = |was_sent| {
            Vec::from_iter(copies.iter().filter(|copy| copy.1.is_ok() == was_sent).map(|copy| copy.0.as_str()))
                .join(", ")
        };
        let reached = agents(true);
        let missed = agents(false);
        let mut failures = Vec::new();
        for (_, copy) in copies {
            match copy {
                Ok(id) => writeln!(out, "{id}.md")?,
                Err(failure) => failures.push(anyhow::Error::from(failure)),
            }
        }
        notes.iter().for_each(|line| note!("# note: {line}"));
        if !reached.is_empty() && !missed.is_empty() {
            note!("# sent to {reached}; failed for {missed}");
        }
        exit::complain_of_all(&failures)
    }
}

/// The file at `path`, if it can be read for this many copies.
fn attachment(path: &Path, copies: usize) -> Result<Attachment<'_>> {
    let metadata = path.metadata()?;
    ensure!(!metadata.is_dir(), "it is a folder; pack it into one file with tar");
    if metadata.is_file() {
        File::open(path)?;
    } else {
        ensure!(copies == 1, "a pipe can be read only once; save it to a file to send it to several agents");
    }
    let suffix = FileName::new(path.file_name().unwrap_or_default())?;
    let open = move || Ok(Box::new(File::open(path).map_err(|cause| Error::io("attach", path, cause))?) as _);
    Ok(Attachment { suffix, size: metadata.len(), open: Box::new(open) })
}

fn counted<'a>(Attachment { suffix, size, open }: Attachment<'a>, progress: &'a Progress) -> Attachment<'a> {
    Attachment { suffix, size, open: Box::new(move || Ok(progress.counting(open()?))) }
}
