//! `st ding` against the real `pty` and real tmux. The session records each byte that it is typed.

use std::process::Command;

use crate::support::{Background, Run, Sandbox, eventually};
use crate::{put_first_on_path, source};

/// Keys, options, command separators, formats, line ends and the end of a paste.
const HOSTILE: &str =
    r#"subject: "key:ctrl+c --paste -t x ; kill-server \\; #(touch x) C-c\r\nEnter\u0003\u001b[201~\u009b;""#;
const NOTICE: &str = "[DING] new smalltalk message: [id:000001] \
    key:ctrl+c --paste -t x ; kill-server \\; #(touch x) C-c Enter [201~ ; (from unknown); check your inbox";

/// A session called `main`, on a socket in the sandbox.
struct Session {
    sandbox: Sandbox,
    is_tmux: bool,
}

impl Session {
    fn new(is_tmux: bool) -> Self {
        Self { sandbox: Sandbox::with_agents(&["bob"]), is_tmux }
    }

    fn command(&self, program: &str) -> Command {
        let mut command = self.sandbox.command(program);
        put_first_on_path(&mut command, &source("node_modules/.bin"));
        command.env("TMUX_TMPDIR", self.sandbox.path()).env("PTY_SESSION_DIR", self.sandbox.path().join("pty"));
        command
    }

    fn open(&self, name: &str, prompt: &str) {
        let script = format!("stty raw -echo; printf '\\033[?2004h{prompt}'; exec cat >{name}.typed");
        match self.is_tmux {
            true => self.command("tmux").args(["-f", "/dev/null", "new-session", "-d", "-s", name, &script]).run(),
            false => self.command("pty").args(["run", "-d", "--name", name, "--", "sh", "-c", &script]).run(),
        }
        .ok();
        eventually("the session is ready", || self.sandbox.home.join(format!("{name}.typed")).exists());
    }

    fn close(&self) {
        match self.is_tmux {
            true => self.command("tmux").args(["kill-session", "-t", "=main"]).run(),
            false => self.command("pty").args(["kill", "main"]).run(),
        };
    }

    fn ding(&self) -> Background {
        let mut command = self.command("st");
        command.args(["ding", "main", "--identity", "bob"]).args(self.is_tmux.then_some("--tmux"));
        command.envs([
            ("ST_DING_PEEK_DIFF_MS", "1"),
            ("ST_DING_HOLD_RETRY_MS", "1"),
            ("ST_DING_SESSION_CHECK_MS", "50"),
        ]);
        // A service manager gives it no locale.
        command.env_remove("LC_ALL").start()
    }

    fn submitted(&self) -> String {
        eventually("a line is submitted", || self.sandbox.get("main.typed").contains('\r'));
        self.sandbox.get("main.typed")
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.is_tmux { _ = self.command("tmux").arg("kill-server").run() } else { self.close() }
    }
}

fn types_a_subject_as_text_and_ends_with_the_session(session: &Session) {
    let ding = session.ding();
    eventually("ding waits", || ding.stderr().contains("waiting for target session \"main\""));
    session.open("main", "> ");
    if session.is_tmux {
        session.command("tmux").args(["copy-mode", "-t", "=main:"]).run().ok();
    }
    session.sandbox.mail(1, HOSTILE);
    assert_eq!(session.submitted(), format!("{NOTICE}\r"));
    // Once a second notice is typed, the session has surely been seen alive.
    session.sandbox.mail(2, "priority: high");
    eventually("the next is typed", || session.sandbox.get("main.typed").matches('\r').count() == 2);
    session.close();
    let ran = ding.wait();
    ran.fails(0, "target session \"main\" is gone");
    assert_eq!(ran.stderr.matches("waiting for").count(), 1);
}

fn pastes_below_abandoned_input(session: &Session) {
    session.open("main", "❯ half a thought");
    session.sandbox.mail(1, HOSTILE);
    let _ding = session.ding();
    assert_eq!(session.submitted(), format!("\x1b[200~\n{NOTICE}\x1b[201~\r"));
}

#[test]
fn pty_gets_a_subject_as_text_and_ding_ends_with_the_session() {
    types_a_subject_as_text_and_ends_with_the_session(&Session::new(false));
}

#[test]
fn tmux_gets_a_subject_as_text_even_in_copy_mode_and_a_similar_name_is_not_the_session() {
    let session = Session::new(true);
    session.open("main-2", "> ");
    types_a_subject_as_text_and_ends_with_the_session(&session);
    assert_eq!(session.sandbox.get("main-2.typed"), "");
}

#[test]
fn pty_gets_a_paste_below_abandoned_input() {
    pastes_below_abandoned_input(&Session::new(false));
}

#[test]
fn tmux_gets_a_paste_below_abandoned_input() {
    pastes_below_abandoned_input(&Session::new(true));
}
