//! `st mount`.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use smalltalk_mount::{Options, mountpoint};
use smalltalk_store::Store;
use smalltalk_store::text::{one_line, shell_path};

use super::sharing::Sharing;
use crate::output::Out;
use crate::request::args::parsed;
use crate::request::locate;
use crate::service::daemon::{self, Starter};
use crate::service::unit::Unit;

#[derive(clap::Args)]
pub struct Args {
    /// Where to mount; made if missing [default: $ST_MOUNT, else ~/st]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// The plain tree to show; made if missing [default: $ST_ROOT]
    #[arg(long, value_name = "PATH")]
    root: Option<PathBuf>,
    /// Who a caller is taken for when nothing else says
    #[arg(long = "as", value_name = "AGENT")]
    agent: Option<String>,
    /// Stay in the foreground until unmounted
    #[arg(long)]
    foreground: bool,
    /// Refuse every change, and sweep nothing
    #[arg(long)]
    read_only: bool,
    /// Refuse unknown callers, a false from, and archiving in another agent's inbox
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    sharing: Sharing,
    /// Admit the other users who could write the plain root
    #[arg(long)]
    allow_other: bool,
    /// Make this st the daemon of a running mount, while agents go on working in it
    #[arg(long, conflicts_with_all = [
        "root", "agent", "foreground", "read_only", "strict", "shared", "unshare", "allow_other", "print_unit",
    ])]
    upgrade: bool,
    /// Print a systemd user unit that runs this mount, and mount nothing
    #[arg(long)]
    print_unit: bool,
    /// Leave the terminal once mounted. `st mount` passes this to the keeper that it starts.
    #[arg(long, hide = true)]
    detach: bool,
    /// Tell systemd once mounted, and stand by while another daemon has the folder. The printed unit passes this.
    #[arg(long, hide = true, conflicts_with = "detach")]
    notify: bool,
    /// Be the daemon of the keeper that is at the other end of stdin.
    #[arg(long, hide = true)]
    serve: bool,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        if self.serve {
            return daemon::serve();
        }
        let mut options = Options::new(locate::mount_folder(self.folder)?);
        if self.upgrade {
            let old = mountpoint::upgrade(&options.mountpoint)?.version;
            let at = shell_path(&options.mountpoint);
            return Ok(writeln!(out, "upgraded {at} from st {} to st {}", one_line(&old), env!("CARGO_PKG_VERSION"))?);
        }
        options.fallback_agent = parsed(&self.agent)?;
        (options.read_only, options.strict, options.allow_other) = (self.read_only, self.strict, self.allow_other);
        let client = locate::behind_mount(self.root)?;
        let store = client.plain()?.resolved();
        if self.print_unit {
            let sharing =
                self.sharing.changes()?.into_iter().map(|(agent, is_shared)| {
                    format!("--{}={agent}", if is_shared { "shared" } else { "unshare" }).into()
                });
            let words = arguments(&store, &options).into_iter().chain(sharing).chain(["--notify".into()]);
            let reload = ["mount".into(), "--upgrade".into(), options.mountpoint.into()];
            let unit = Unit::new("smalltalk mount", &store, words)?.with_reload(reload.into());
            // By default, systemd would end the keeper too when the daemon is killed for want of memory.
            let unit = unit.with_setting("Type=notify").with_setting("OOMPolicy=continue");
            return Ok(write!(out, "{}", unit.render()?)?);
        }
        self.sharing.apply(client)?;
        if self.foreground {
            let starter = match (self.detach, self.notify) {
                (true, _) => Starter::Launcher,
                (_, true) => Starter::Systemd,
                _ => Starter::Terminal,
            };
            daemon::keep(&store, options, starter, out)
        } else {
            Ok(out.write_all(daemon::launch(arguments(&store, &options))?.as_bytes())?)
        }
    }
}

/// The command line that runs this mount in the foreground, from any folder.
pub(super) fn arguments(store: &Store, options: &Options) -> Vec<OsString> {
    let mut words: Vec<OsString> = ["mount", "--foreground", "--root"].map(Into::into).into();
    words.extend([store.root().into(), options.mountpoint.clone().into()]);
    words.extend(options.fallback_agent.iter().map(|agent| format!("--as={agent}").into()));
    let switches =
        [("--read-only", options.read_only), ("--strict", options.strict), ("--allow-other", options.allow_other)];
    words.extend(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(switch, _)| switch.into()));
    words
}
