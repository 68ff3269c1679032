//! `st ding` against the real `pty` and real tmux. The session records each byte that it is typed.

use std::process::Command;

use crate::support::{Background, Run, Sandbox, eventually};
use crate::{put_first_on_path, source};

/// Keys, options, command separators, formats, files to attach, line ends and the end of a paste.
const HOSTILE: &str =
    r#"subject: "key:ctrl+c --paste -t x ; kill-server \\; #(touch x) @a /b.png C-c\r\nEnter\u0003\u001b[201~\u009b;""#;
const NOTICE: &str = "[DING] new smalltalk message: [id:000001] \
    \"key:ctrl c --paste -t x kill-server touch x a b.png C-c Enter 201\" (from unknown); check your inbox";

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
        self.start(name, &script);
        eventually("the session is ready", || self.sandbox.home.join(format!("{name}.typed")).exists());
    }

    fn start(&self, name: &str, script: &str) {
        match self.is_tmux {
            true => self.command("tmux").args(["-f", "/dev/null", "new-session", "-d", "-s", name, script]).run(),
            false => self.command("pty").args(["run", "-d", "--name", name, "--", "sh", "-c", script]).run(),
        }
        .ok();
    }

    fn screen(&self) -> String {
        match self.is_tmux {
            true => self.command("tmux").args(["capture-pane", "-p", "-t", "=main:"]).run(),
            false => self.command("pty").args(["peek", "--plain", "main"]).run(),
        }
        .ok()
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
            ("ST_DING_DEBUG", "1"),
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

fn leaves_abandoned_input_alone(session: &Session) {
    session.open("main", "❯ half a thought");
    session.sandbox.mail(1, "priority: high");
    let ding = session.ding();
    eventually("ding says why it waits", || ding.stderr().contains("is sent or cleared"));
    assert_eq!(session.sandbox.get("main.typed"), "");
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
fn pty_gets_nothing_beside_abandoned_input() {
    leaves_abandoned_input_alone(&Session::new(false));
}

#[test]
fn tmux_gets_nothing_beside_abandoned_input() {
    leaves_abandoned_input_alone(&Session::new(true));
}

#[test]
fn a_synchronized_pane_gets_no_key() {
    let session = Session::new(true);
    let tmux = |arguments: &[&str]| session.command("tmux").args(arguments).run().ok();
    session.open("main", "> ");
    tmux(&["split-window", "-d", "-t", "=main:", "stty raw -echo; exec cat >other.typed"]);
    eventually("the other pane is ready", || session.sandbox.home.join("other.typed").exists());
    tmux(&["set-option", "-w", "-t", "=main:", "synchronize-panes", "on"]);
    session.sandbox.mail(1, HOSTILE);
    let _ding = session.ding();
    assert_eq!(session.submitted(), format!("{NOTICE}\r"));
    tmux(&["send-keys", "-t", "=main:", "-l", "end"]);
    eventually("a person's keys reach both", || session.sandbox.get("other.typed").ends_with("end"));
    assert_eq!(session.sandbox.get("other.typed"), "end");
}

#[test]
fn the_return_goes_where_the_line_went_though_the_focus_has_moved() {
    let session = Session::new(true);
    session
        .start("main", "stty raw -echo; touch ready; head -c 1 >first; tmux select-pane -t :.1; exec cat >main.typed");
    session.command("tmux").args(["split-window", "-d", "-t", "=main:", "cat"]).run().ok();
    eventually("the session is ready", || session.sandbox.home.join("ready").exists());
    session.sandbox.mail(1, HOSTILE);
    let _ding = session.ding();
    assert_eq!(session.submitted(), format!("{}\r", &NOTICE[1..]));
}

/// Runs in bash, zsh and fish if it is typed as it stands.
const RUNS: &str = "priority: high\nsubject: \"x; touch ran; echo `touch ran` $(touch ran) #\"";

#[test]
fn nothing_is_typed_at_a_shell_whatever_its_prompt() {
    for (is_tmux, shell) in [(true, "bash --norc"), (true, "zsh -f"), (true, "fish -N"), (false, "dash")] {
        let session = Session::new(is_tmux);
        session.start("main", &format!("PS1='> ' exec {shell}"));
        eventually("the shell has its prompt", || !session.screen().trim().is_empty());
        session.sandbox.mail(1, RUNS);
        let ding = session.ding();
        eventually("the notice is held", || ding.stderr().matches("Hold:").count() > 2);
        assert!(!ding.stderr().contains("Type:") && !session.screen().contains("DING"), "{shell}");
    }
}

#[test]
fn a_line_that_a_shell_reads_later_or_out_of_sight_holds_nothing_that_runs() {
    for (program, keys) in
        [("bash --norc", "echo working; touch busy; sleep 99"), ("script -qc 'bash --norc' /dev/null", "touch busy")]
    {
        let session = Session::new(true);
        let press = |keys: &[&str]| session.command("tmux").args(["send-keys", "-t", "=main:"]).args(keys).run().ok();
        session.start("main", &format!("PS1='> ' exec {program}"));
        press(&[keys, "Enter"]);
        eventually("it is ready", || session.sandbox.home.join("busy").exists());
        session.sandbox.mail(1, RUNS);
        let ding = session.ding();
        eventually("the notice is typed", || ding.stderr().contains("submitted: "));
        assert!(
            ding.stderr().contains("] \"x touch ran echo touch ran touch ran\" (from unknown)"),
            "{}",
            ding.stderr()
        );
    }
}

#[test]
fn tmux_is_reached_on_a_socket_given_by_path_or_by_name() {
    let session = Session::new(true);
    session.open("main", "> ");
    let path = session.command("tmux").args(["display-message", "-p", "#{socket_path}"]).run().ok();
    for (count, socket) in [(1, path.trim()), (2, "default")] {
        let mut ding = session.command("st");
        ding.args(["ding", "main", "--identity", "bob", "--tmux-socket", socket]);
        // Which tmux would otherwise follow.
        let ding = ding.env("TMUX", format!("{}/no-server,1,0", session.sandbox.path().display())).start();
        session.sandbox.mail(count, "priority: high");
        eventually("it is typed", || session.sandbox.get("main.typed").matches('\r').count() >= count);
        drop(ding);
    }
}
