//! What a run adds to its agent's activity: where it is, and how it ended.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use smalltalk_store::activity::Terminal;

/// The terminal that this process runs in.
pub fn terminal() -> Option<Terminal> {
    let in_tmux = || {
        // The socket's path is followed by the server's pid and the session's number.
        let socket = std::env::var("TMUX").ok()?.rsplitn(3, ',').nth(2)?.into();
        Some(Terminal::Tmux { socket, pane: std::env::var("TMUX_PANE").ok()? })
    };
    let own = || rustix::termios::ttyname(std::io::stdin(), Vec::new()).ok()?.into_string().ok();
    in_tmux().or_else(|| own().map(Terminal::Tty))
}

/// Such as `exit 3` or `SIGKILL`.
pub fn mishap(status: ExitStatus) -> String {
    match status.signal() {
        Some(signal) => signal_hook::low_level::signal_name(signal).map_or(format!("signal {signal}"), String::from),
        None => format!("exit {}", status.code().unwrap_or(1)),
    }
}
