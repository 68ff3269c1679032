//! The command line. A verb is a file with an `Args` and its `run`, and a line in [`Verb`].

mod agents;
mod board;
mod check;
mod completions;
mod context;
mod ding;
mod doctor;
mod gc;
mod help;
mod home;
mod hooks;
mod inbox;
mod init;
mod job;
mod journal;
mod lock;
mod man;
mod mcp;
mod message;
mod mount;
mod needs;
mod notify;
mod overview;
mod parse;
mod peer;
mod persona;

mod resource;
mod retire;
mod status;
mod sweep;
mod sync;
mod task;
mod tasks;
mod team;
mod top;
mod violations;
mod wait;
mod watch;
mod work;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::output::{Out, program};
use crate::process::exit;

/// Declares a set of subcommands, each with a `run(self, &mut Out) -> Result<()>`.
///
/// A variant's doc comment is its help. Only the flags of the one that is typed are ever built.
macro_rules! verbs {
    ($visibility:vis enum $name:ident { $($(#[doc = $help:literal])+ $(#[command($($setting:tt)*)])? $verb:ident($args:ty),)+ }) => {
        #[derive(clap::Subcommand)]
        #[command(defer = true)]
        $visibility enum $name {
            $($(#[doc = $help])+ $(#[command($($setting)*)])? $verb($args),)+
        }

        impl $name {
            pub fn run(self, out: &mut $crate::output::Out) -> anyhow::Result<()> {
                match self {
                    $(Self::$verb(args) => args.run(out),)+
                }
            }
        }
    };
}
pub(crate) use verbs;

/// Declares the `Args` of a verb that only has subcommands.
macro_rules! group {
    ($($verbs:tt)+) => {
        #[derive(clap::Args)]
        pub struct Args {
            #[command(subcommand)]
            verb: Verb,
        }

        impl Args {
            pub fn run(self, out: &mut $crate::output::Out) -> anyhow::Result<()> {
                self.verb.run(out)
            }
        }

        $crate::cli::verbs! { enum Verb { $($verbs)+ } }
    };
}
pub(crate) use group;

verbs! {
    enum Verb {
        /// Show the tree as a folder that enforces the rules
        #[command(hide = cfg!(not(mount)))]
        Mount(mount::start::Args),
        /// Finish a mount's deliveries and remove it
        #[command(alias = "umount", hide = cfg!(not(mount)))]
        Unmount(mount::stop::Args),
        /// List the live mounts
        #[command(hide = cfg!(not(mount)))]
        Mounts(mount::list::Args),
        /// Run a command as an agent, on a mount where there can be one
        Run(mount::run::Args),
        /// Start Claude Code, Codex, Gemini CLI, opencode or Pi as an agent
        Launch(mount::launch::Args),
        /// Start, watch and stop the team that a team.yaml describes
        Team(team::Args),
        /// Send, list, read and archive messages
        #[command(visible_alias = "msg")]
        Message(message::Args),
        /// Show what waits in an inbox, the urgent first
        Inbox(inbox::Args),
        /// Show every open job, and the latest that ended
        Board(board::Args),
        /// Show what only a person can move, and how
        Needs(needs::Args),
        /// Keep running a command, such as ntfy, for each new need
        Notify(notify::Args),
        /// Block until there is mail or a job for you, claim it and print it
        Work(work::Args),
        /// Print messages as they arrive
        Watch(watch::Args),
        /// Block until an inbox has mail, or a message has a reply or is archived
        Wait(wait::Args),
        /// Finish a job, or give it up
        Job(job::Args),
        /// Tell others that something, such as a file, is yours for now
        Lock(lock::Args),
        /// Show or set an agent's status
        Status(status::Args),
        /// List the agents
        #[command(visible_alias = "members")]
        Agents(agents::Args),
        /// Take an agent out of the team and keep its mail, or bring it back
        Retire(retire::Args),
        /// Show your inbox, the agents and what happened lately
        Overview(overview::Args),
        /// Watch the agents, threads and violations live, and reply
        Top(top::Args),
        /// Keep your own tasks
        Task(task::Args),
        /// List or follow everyone's tasks
        Tasks(tasks::Args),
        /// Write and read short notes on what an agent is doing
        Journal(journal::Args),
        /// Publish and read links
        Resource(resource::Args),
        /// Keep working notes that outlive a restart
        Context(context::Args),
        /// Exchange files with every peer, or with one, through rsync
        Sync(sync::Args),
        /// Keep the list of machines to sync with
        Peer(peer::Args),
        /// Show or move the machine that hands out each queue's jobs
        Home(home::Args),
        /// Delete the inbox copies of archived mail that a sync brought back
        Sweep(sweep::Args),
        /// Keep sweeping, for a root that another tool syncs
        Gc(gc::Args),
        /// Audit the plain tree
        Check(check::Args),
        /// Show the rules that were broken, as the mounts saw it
        Violations(violations::Args),

        /// Serve the tools to an agent's harness over MCP, on stdin and stdout
        Mcp(mcp::Args),
        /// Add the MCP server to a project's .mcp.json
        Init(init::Args),
        /// Type a notice of each new message into a terminal session
        Ding(ding::Args),
        /// Show or install the hooks for a harness that `st launch` does not start
        Hooks(hooks::Args),
        /// Print an agent's standing instructions
        Persona(persona::Args),

        /// Check this machine's setup, and give the cure for each fault
        Doctor(doctor::Args),
        /// Write a man page for every command
        #[command(hide = true)]
        ManPages(man::Args),
        /// Print a completion script for a shell
        Completions(completions::Args),
        /// Print the help of a command
        Help(help::Args),
    }
}

/// Messaging between agents and people through a folder of markdown files
#[derive(Parser)]
#[command(name = "st", version, args_override_self = true, disable_help_subcommand = true, after_help = ENVIRONMENT)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
}

const ENVIRONMENT: &str = "\
`send`, `reply` and `read` are short for `message send`, `message reply` and `message read`.

Environment:
  ST_AGENT   Who you are
  ST_ROOT    The folder with one sub-folder per agent [default: ~/.local/state/smalltalk]
  ST_CONFIG  The folder that holds peers.yaml [default: ~/.config/smalltalk]";

pub fn main() -> ExitCode {
    crate::sys::allow_more_open_files();
    let mut out = Out::new();
    let ran = parse::run(std::env::args_os().skip(1).collect(), &mut out);
    let flushed = out.flush();
    exit::report(ran.and(flushed.map_err(Into::into)))
}

/// Every verb and flag, built in full, for help, completions and man pages.
pub fn definition() -> clap::Command {
    let mut command = Cli::command().bin_name(program());
    command.build();
    command
}
