//! `st message send`.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use smalltalk_store::mail::{Attachment, Body, Reference};
use smalltalk_store::{Agent, Client, FileName, Limit, Mailbox, MessageId, Outgoing, Place, Priority, Store};

use crate::args::{given, parsed, suggest, tags};
use crate::output::progress::Progress;
use crate::output::{Out, note};
use crate::{exit, input, locate};

#[derive(clap::Args)]
pub struct Args {
    /// The recipient, or several with commas between them for a copy each
    #[arg(value_name = "to")]
    to: String,
    /// The text, or - for stdin [default: stdin]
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
    pub subject: Option<String>,
    /// Send a file along with the message; may be repeated
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    #[arg(skip)]
    names_stdin: bool,
}

impl Args {
    pub fn run(mut self, out: &mut Out) -> Result<()> {
        self.common.take_body(self.body)?;
        let recipients = recipients(&self.to)?;
        let priority = parsed(&self.priority)?;
        let parent = given(&self.in_reply_to).map(locate::reference).transpose()?;
        // Only a search for a message needs what the mounts still hold.
        let client = if matches!(parent, Some(Reference::Rand6(_))) { locate::client()? } else { locate::open(None)? };
        let outgoing = Outgoing {
            subject: self.common.subject.take(),
            in_reply_to: parent.map(|parent| client.store().resolve_id(&parent)).transpose()?,
            tags: tags(self.tags.as_slice()),
            priority,
            ..Outgoing::new(self.common.sender(&client)?, "")
        };
        self.common.send(&client, &recipients, self.group, outgoing, out)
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

    /// Gives `outgoing` its body and attachments, and delivers a copy to each recipient.
    pub fn send(
        self,
        client: &Client,
        recipients: &[Agent],
        as_group: bool,
        outgoing: Outgoing,
        out: &mut Out,
    ) -> Result<()> {
        let store = client.store();
        let files = FileToAttach::check_all(&self.attach, recipients.len())?;
        let body = match self.message {
            Some(text) => Body::new(text.into_vec()),
            None => input::message_body(store, self.names_stdin)?,
        };
        outgoing.check(&body)?;
        // A sender may be new, and among its own recipients.
        client.agent(self.from.as_deref())?;
        let mut mailing = client.mailing(&outgoing, body, recipients, as_group)?;
        let notes: Vec<_> = recipients.iter().filter_map(|to| store.slip_note(to)).collect();

        let size = files.iter().map(|file| file.size).sum::<u64>() * recipients.len() as u64;
        let progress = if files.is_empty() { Progress::hidden() } else { Progress::bytes("attaching", size) };
        let deliver = |to| {
            let attachments = files.iter().map(|file| file.open(&progress)).collect::<Result<_>>()?;
            let id = mailing.send(to, attachments)?;
            if !files.is_empty() && client.is_through_mount() {
                check_arrival(store, to, id, &files)?;
            }
            Ok(id)
        };
        let deliveries: Vec<Result<MessageId>> = recipients.iter().map(deliver).collect();
        drop(progress);

        let (mut failures, mut reached, mut missed) = (Vec::new(), Vec::new(), Vec::new());
        for (to, delivery) in recipients.iter().zip(deliveries) {
            if delivery.is_ok() { &mut reached } else { &mut missed }.push(to.as_str());
            match delivery {
                Ok(id) => writeln!(out, "{id}.md")?,
                Err(failure) => failures.push(failure),
            }
        }
        notes.iter().for_each(|line| note!("# note: {line}"));
        if !reached.is_empty() && !missed.is_empty() {
            note!("# sent to {}; failed for {}", reached.join(", "), missed.join(", "));
        }
        exit::complain_of_all(&failures)
    }
}

/// A mount may take an attachment for a tool's scratch file. That can be looked up, but is never listed.
fn check_arrival(store: &Store, to: &Agent, id: MessageId, files: &[FileToAttach<'_>]) -> Result<()> {
    let mut missing =
        files.iter().map(|file| id.attachment_name(file.suffix.as_bytes())).collect::<Result<Vec<_>, _>>()?;
    for mailbox in Mailbox::BOTH {
        if !missing.is_empty()
            && let Some(dir) = store.dir(&Place::mailbox(to, mailbox))?
        {
            dir.sync()?;
            dir.for_each(|name, _| missing.retain(|wanted| *wanted != name))?;
        }
    }
    let Some(name) = missing.first() else { return Ok(()) };
    bail!("{id}.md went to {to} without its attachment {name}; rename the file and send it again, or pack it with tar")
}

/// A file to attach, checked before anything is written.
struct FileToAttach<'a> {
    path: &'a Path,
    suffix: FileName,
    size: u64,
}

impl<'a> FileToAttach<'a> {
    fn check_all(paths: &'a [PathBuf], copies: usize) -> Result<Vec<Self>> {
        let mut files: Vec<Self> = Vec::new();
        for path in paths {
            let file = Self::check(path, copies).with_context(|| format!("cannot attach {}", path.display()))?;
            let is_taken = files.iter().any(|other| other.suffix == file.suffix);
            ensure!(!is_taken, "two attachments are called {}; rename one", file.suffix);
            files.push(file);
        }
        Ok(files)
    }

    fn check(path: &'a Path, copies: usize) -> Result<Self> {
        let metadata = path.metadata()?;
        ensure!(!metadata.is_dir(), "it is a folder; pack it into one file with tar");
        if metadata.is_file() {
            File::open(path)?;
        } else {
            ensure!(copies == 1, "a pipe can be read only once; save it to a file to send it to several agents");
        }
        Limit::Attachment.check(metadata.len())?;
        let suffix = FileName::new(path.file_name().unwrap_or_default())?;
        let name = MessageId::random_at(0)?.attachment_name(suffix.as_bytes());
        ensure!(name.is_ok(), "its name is too long or would be taken for a message's; rename it");
        Ok(Self { path, suffix, size: metadata.len() })
    }

    fn open(&self, progress: &Progress) -> Result<Attachment<'static>> {
        let file = File::open(self.path).with_context(|| format!("cannot attach {}", self.path.display()))?;
        Ok(Attachment { suffix: self.suffix.clone(), source: progress.counting(file) })
    }
}
