//! `st journal`.

use std::borrow::Cow;
use std::io::Write;

use anyhow::{Result, bail, ensure};
use smalltalk_store::header::decode_text;
use smalltalk_store::journal::{NewEntry, TOPIC, entry_name};
use smalltalk_store::{Agent, Client, Day, Document, FileName};

use crate::output::{Out, Tone, body, note};
use crate::request::args::{OwnedFile, given, number, parsed, tags, time};
use crate::request::input::{self, Editor};
use crate::request::{identity, locate};

super::group! {
    /// Write an entry
    New(New),
    /// List an agent's entries, newest first
    Ls(Ls),
    /// Print an entry with its header
    Cat(Cat),
    /// Print the newest entries
    Tail(Tail),
}

#[derive(clap::Args)]
struct New {
    /// The text, or - for stdin
    #[arg(value_name = "body")]
    body: Option<String>,
    /// Read the text from stdin
    #[arg(long)]
    stdin: bool,
    /// Write the text in $EDITOR
    #[arg(long)]
    edit: bool,
    /// Words for the file's name [default: the first of the text]
    #[arg(long)]
    slug: Option<String>,
    /// What it is about
    #[arg(long)]
    topic: Option<String>,
    /// Tags, with commas between them; may be repeated
    #[arg(long, value_name = "T,T")]
    tag: Vec<String>,
}

impl New {
    fn run(self, out: &mut Out) -> Result<()> {
        identity::name(None)?;
        let name = match (self.body.as_deref(), self.stdin, self.edit) {
            (Some(input::STDIN), _, false) | (None, true, false) => self.add(input::stdin()?)?,
            (Some(body), false, false) => self.add(body.into())?,
            (None, false, true) => self.add_from_editor()?,
            (None, false, false) => bail!("journal body is required: give <body>, --stdin or --edit"),
            _ => bail!("<body>, --stdin and --edit are mutually exclusive"),
        };
        Ok(out.names([&name])?)
    }

    fn add(&self, body: Vec<u8>) -> Result<FileName> {
        // A large text is not held twice unless decoding changes it.
        let body = match decode_text(&body) {
            Cow::Borrowed(text) if text.len() == body.len() => String::from_utf8(body)?,
            text => text.into(),
        };
        let entry = NewEntry {
            body,
            slug: given(&self.slug).map(String::from),
            topic: self.topic.clone(),
            tags: tags(&self.tag),
        };
        entry.header()?;
        Ok(locate::client()?.add_journal_entry(&entry)?)
    }

    fn add_from_editor(&self) -> Result<FileName> {
        let editor = Editor::from_env()?;
        let mut draft = tempfile::Builder::new().prefix("st-journal-").suffix(".md").tempfile()?.into_temp_path();
        let added = editor.edit(&draft).and_then(|()| self.add(std::fs::read(&draft)?));
        if added.is_err() && std::fs::read(&draft).is_ok_and(|text| !text.trim_ascii().is_empty()) {
            draft.disable_cleanup(true);
            note!("# your text is kept in {}", draft.display());
        }
        added
    }
}

/// Whose journal to read. A named agent need not exist: its journal is then empty.
fn writer(client: &Client, named: &Option<String>) -> Result<Agent> {
    parsed(named)?.map_or_else(|| Ok(client.me()?), Ok)
}

#[derive(clap::Args)]
struct Ls {
    /// Whose journal [default: $ST_AGENT]
    #[arg(value_name = "agent")]
    agent: Option<String>,
    /// Only entries written at this time or later: Unix ms, a duration such as 2d, a date, today or yesterday
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
}

impl Ls {
    fn run(self, out: &mut Out) -> Result<()> {
        let since = time(&self.since, Day::start, "--since must be a non-negative integer")?.unwrap_or(0);
        let client = locate::client()?;
        Ok(out.names(&client.store().journal(&writer(&client, &self.agent)?, since)?)?)
    }
}

#[derive(clap::Args)]
struct Cat {
    #[command(flatten)]
    file: OwnedFile,
}

impl Cat {
    fn run(self, out: &mut Out) -> Result<()> {
        let (named, file) = self.file.split("<filename> is required")?;
        let name = entry_name(&identity::name(named)?, file)?;
        let client = locate::client()?;
        let document = client.store().open_journal_entry(&writer(&client, &named.map(String::from))?, &name)?;
        body::print(out, &document.untyped()).map(drop)
    }
}

#[derive(clap::Args)]
struct Tail {
    /// Whose journal [default: $ST_AGENT]
    #[arg(value_name = "agent")]
    agent: Option<String>,
    /// How many entries [default: 5]
    #[arg(short = 'n', value_name = "N")]
    count: Option<String>,
}

impl Tail {
    fn run(self, out: &mut Out) -> Result<()> {
        const COMPLAINT: &str = "-n must be a positive integer";
        let count = number(&self.count, COMPLAINT)?.unwrap_or(5);
        ensure!(count > 0, COMPLAINT);
        let client = locate::client()?;
        let agent = writer(&client, &self.agent)?;
        let names = client.store().journal(&agent, 0)?;
        let entries = names.iter().take(count as usize).filter_map(|name| {
            let document =
                client.store().open_journal_entry(&agent, name).inspect_err(|error| note!("# skipped: {error}"));
            Some((name, document.ok()?))
        });
        for (position, (name, document)) in entries.enumerate() {
            if position > 0 {
                writeln!(out)?;
            }
            print_entry(out, name, &document)?;
        }
        Ok(())
    }
}

fn print_entry(out: &mut Out, name: &FileName, document: &Document) -> Result<()> {
    out.row(&[(Tone::Strong, &format!("── {name} ──"))])?;
    if let Some(header) = document.header().filter(|header| header.get(TOPIC).is_some() || !header.tags().is_empty()) {
        out.field(TOPIC, header.get(TOPIC))?;
        out.tags(header.tags())?;
        writeln!(out)?;
    }
    body::print_lines(out, document)
}
