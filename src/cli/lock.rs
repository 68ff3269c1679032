//! `st lock`.

use std::ffi::OsString;

use anyhow::Result;
use smalltalk_store::holds::{Lock, LockName};
use smalltalk_store::{Client, parse_duration};

use crate::output::{Out, Tone};
use crate::process::exit;
use crate::request::args::given;
use crate::request::{identity, locate};

super::group! {
    /// Take or renew locks: all of them, or none
    Add(Add),
    /// Free your locks
    #[command(visible_alias = "remove")]
    Rm(Rm),
    /// List the locks and their holders
    Ls(Ls),
}

#[derive(clap::Args)]
struct Names {
    /// The path of a file or folder that you will edit, or any other name
    #[arg(value_name = "name", required = true)]
    names: Vec<OsString>,
}

impl Names {
    fn resolve(&self) -> Result<(Client, Vec<LockName>)> {
        let names = self.names.iter().map(LockName::resolve).collect::<Result<_, _>>()?;
        identity::require_holder()?;
        Ok((client()?, names))
    }
}

fn client() -> Result<Client> {
    let client = locate::client()?;
    client.store().holds().and_then(|holds| holds.tidy_locks()).iter().flatten().for_each(exit::complain);
    Ok(client)
}

fn print(out: &mut Out, locks: &[Lock], is_json: bool) -> Result<()> {
    if is_json {
        return Ok(out.json(&locks)?);
    }
    for Lock { name, hold, .. } in locks {
        out.row(&[(Tone::Plain, &name.to_string()), (Tone::Agent, hold.holder.as_str()), (Tone::Faint, &hold.end())])?;
    }
    Ok(())
}

#[derive(clap::Args)]
struct Add {
    #[command(flatten)]
    names: Names,
    /// Block until nobody else has any of them, nor a folder above one
    #[arg(long)]
    wait: bool,
    /// Wait no longer than this, as in 30s or 5m, and then exit with 124
    #[arg(long, value_name = "DURATION")]
    timeout: Option<String>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

impl Add {
    fn run(self, out: &mut Out) -> Result<()> {
        let limit = given(&self.timeout).map(parse_duration).transpose()?;
        let (client, names) = self.names.resolve()?;
        if !self.wait && limit.is_none() {
            return print(out, &client.lock(&names)?, self.json);
        }
        let Some(locks) = client.lock_when_free(&self.names.names, limit)? else {
            exit::complain("still locked by another agent; `st lock ls` says whom to ask");
            return Err(exit::TIMED_OUT.into());
        };
        print(out, &locks, self.json)
    }
}

#[derive(clap::Args)]
struct Rm {
    #[command(flatten)]
    names: Names,
}

impl Rm {
    fn run(self, _: &mut Out) -> Result<()> {
        let (client, _) = self.names.resolve()?;
        let errors = self.names.names.iter().filter_map(|name| client.unlock(name).err());
        exit::complain_of_all(&errors.collect::<Vec<_>>())
    }
}

#[derive(clap::Args)]
struct Ls {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

impl Ls {
    fn run(self, out: &mut Out) -> Result<()> {
        print(out, &client()?.holdings()?.locks, self.json)
    }
}
