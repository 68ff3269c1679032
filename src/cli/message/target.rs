//! The `[<agent>] <file>` that `read`, `archive` and `thread` take.

use std::ffi::OsString;

use anyhow::{Result, anyhow, bail, ensure};
use smalltalk_store::mail::Reference;
use smalltalk_store::{Agent, Client, Error, FileName};

use crate::request::locate;

const REQUIRED: &str = "<filename> required";

#[derive(clap::Args)]
pub struct Target {
    /// Whose mail [default: $ST_AGENT]
    #[arg(value_name = "agent")]
    first: Option<OsString>,
    /// The message: its file name, its id, a path to it, the last six characters of its id, or a job's name
    #[arg(value_name = "file")]
    second: Option<OsString>,
    #[arg(hide = true)]
    surplus: Vec<OsString>,
}

impl Target {
    /// The agent alone, for a form that takes no file.
    pub fn only_agent(&self) -> Result<Option<String>> {
        let is_file = |word: &OsString| word.as_encoded_bytes().ends_with(b".md");
        ensure!(
            self.second.is_none() && !self.first.iter().any(is_file),
            "--all and <filename> are mutually exclusive"
        );
        Ok(self.first.as_ref().map(|word| word.to_string_lossy().into()))
    }

    /// The recipient, and the name of one of its messages.
    pub fn in_mailboxes(&self, client: &Client) -> Result<(Agent, FileName)> {
        let store = client.store();
        let (named, reference) = self.parse(client)?;
        let agent = match (&named, &reference) {
            (None, Reference::Name(_) | Reference::Rand6(_)) => {
                return client.own_or_held(&reference).map_err(|error| self.explain(error));
            }
            (None, Reference::Path { owner: Some(owner), .. }) => client.agent(Some(owner.as_str()))?,
            (None, Reference::Path { name, .. }) => store.locate(name, client.actor()?.as_ref())?.mail.agent,
            _ => client.agent(named.as_deref())?,
        };
        let name = store.resolve(&reference, Some(&agent)).map_err(|error| self.explain(error))?;
        Ok((agent, name))
    }

    /// The named agent, if any, and the message.
    pub fn parse(&self, client: &Client) -> Result<(Option<String>, Reference)> {
        ensure!(self.surplus.is_empty(), "too many arguments");
        match (&self.first, &self.second) {
            (Some(agent), Some(file)) => {
                Ok(((!agent.is_empty()).then(|| agent.to_string_lossy().into()), locate::reference(file)?))
            }
            (Some(word), None) => {
                let text = word.to_string_lossy();
                let is_agent = || Agent::new(&text).is_ok_and(|agent| client.store().has_agent(&agent));
                match locate::message(client, word) {
                    Ok(Reference::Rand6(_)) if is_agent() => bail!(REQUIRED),
                    Err(_) if !text.ends_with(".md") && !text.contains('/') => bail!(REQUIRED),
                    reference => Ok((None, reference?)),
                }
            }
            (None, _) => bail!(REQUIRED),
        }
    }

    /// A lone word of six letters that matches no message may have been meant as the agent.
    pub fn explain(&self, error: Error) -> anyhow::Error {
        match error {
            Error::NoSuchRand6(word) if self.second.is_none() => {
                anyhow!("{REQUIRED}; as the end of an id, {word} is not found in inbox or archive")
            }
            error => error.into(),
        }
    }
}
