//! `st context`.

use std::io::Write;

use anyhow::{Context, Result, bail};
use smalltalk_store::context::{Decision, Part};
use smalltalk_store::text::one_line;

use crate::output::{Out, body};
use crate::request::{input, locate};

super::group! {
    /// Print an agent's working notes
    Read(Read),
    /// Replace now.md with stdin
    Write(Replace),
    /// Log a decision and its reason
    Append(Append),
}

#[derive(clap::Args)]
struct Read {
    /// Whose notes [default: $ST_AGENT]
    #[arg(value_name = "agent")]
    agent: Option<String>,
    /// Print the log of decisions, not now.md
    #[arg(long, conflicts_with = "full")]
    decisions: bool,
    /// Print both now.md and the decisions
    #[arg(long)]
    full: bool,
}

impl Read {
    fn run(self, out: &mut Out) -> Result<()> {
        let part = match (self.decisions, self.full) {
            (true, _) => Part::Decisions,
            (_, true) => Part::Full,
            _ => Part::Now,
        };
        let client = locate::client()?;
        let text = client.store().read_context(&client.agent(self.agent.as_deref())?, part)?;
        Ok(body::print_bytes(out, &text.unwrap_or_default())?)
    }
}

#[derive(clap::Args)]
struct Replace {
    /// Whose notes [default: $ST_AGENT]
    #[arg(value_name = "agent")]
    agent: Option<String>,
    #[arg(hide = true)]
    source: Option<String>,
}

impl Replace {
    fn run(self, out: &mut Out) -> Result<()> {
        if let Some(word) = self.source.filter(|word| word != input::STDIN) {
            bail!("unexpected arg: {word}");
        }
        let named = self.agent.as_deref().filter(|word| *word != input::STDIN);
        let client = locate::client()?;
        client.author(named)?;
        let (path, size) = client.write_context(named, &input::stdin()?)?;
        Ok(writeln!(out, "wrote {size} bytes to {}", one_line(&path.to_string_lossy()))?)
    }
}

#[derive(clap::Args)]
struct Append {
    /// Whose notes [default: $ST_AGENT]
    #[arg(value_name = "agent")]
    agent: Option<String>,
    /// What was decided, in one line
    #[arg(long, value_name = "TEXT")]
    decision: Option<String>,
    /// The reason, in one line
    #[arg(long, value_name = "TEXT")]
    why: Option<String>,
}

impl Append {
    fn run(self, out: &mut Out) -> Result<()> {
        let what = self.decision.context("--decision <text> is required")?;
        let decision = Decision::new(&what, &self.why.context("--why <text> is required")?)?;
        let client = locate::client()?;
        let logged = client.log_decision(self.agent.as_deref(), &decision, None)?;
        Ok(writeln!(out, "{}", one_line(&logged.line))?)
    }
}
