//! `st top` in a real terminal.

use std::fs;

use crate::support::{Run, Sandbox, eventually};
use crate::tmux::Tmux;

impl Tmux {
    /// An interactive shell of 80×24 that notes its terminal's settings and then runs `st top` as alice.
    fn top() -> Self {
        let tmux = Self::with_shell(Sandbox::with_agents(&["alice", "bob"]), "dash");
        tmux.keys(&["stty -g >before; sh -c 'echo $$ >pid; exec st top --as alice'", "Enter"]);
        tmux.shows("no mail yet");
        tmux
    }

    fn pid(&self) -> String {
        fs::read_to_string(self.0.home.join("pid")).unwrap().trim().into()
    }

    #[track_caller]
    fn has_its_terminal_back(&self, exit_code: u8) {
        eventually("the shell's screen is back", || self.format("#{alternate_on} #{cursor_flag}") == "0 1");
        self.shows("\nready:");
        self.keys(&["code=$?; stty -g | cmp - before && echo restored-$code", "Enter"]);
        self.shows(&format!("restored-{exit_code}"));
    }
}

#[test]
fn without_a_mount_it_follows_the_tree_replies_archives_and_resizes() {
    let tmux = Tmux::top();
    let script = r#"export ST_AGENT=bob; st status --set busy
        st task status "$(st task new 'Mend the build')" doing
        st message send alice --subject 出荷しますか $'ready\e]2;title\a\e[?1049l\e[2J? 🎉 yes'"#;
    tmux.0.bash(script).run().ok();
    for text in ["busy", "Mend the build", "1 unread", ">● 出荷しますか", "ready ]2;title  [?1049l [2J? 🎉 yes"]
    {
        tmux.shows(text);
    }
    assert!(tmux.format("#{alternate_on} #{pane_title}").strip_prefix("1 ").is_some_and(|title| title != "title"));

    tmux.keys(&["a"]);
    tmux.shows(">  出荷しますか");
    tmux.keys(&["r", "はい", "C-j", "go", "Enter"]);
    tmux.shows("▌ alice → bob");
    let reply = tmux.0.read(format!("bob/inbox/{}", tmux.0.names("bob/inbox")[0]));
    assert!(reply.ends_with("---\nはい\ngo\n") && tmux.0.names("alice/archive").len() == 1, "{reply}");

    tmux.0.write("bob/status", "asleep\n");
    tmux.shows("detected status-value");
    tmux.run(&["resize-window", "-x", "120", "-y", "40"]);
    tmux.shows(&format!("─ Members 2 {}\n", "─".repeat(108)));
    tmux.keys(&["q"]);
    tmux.has_its_terminal_back(0);
}

#[test]
fn it_writes_to_a_member_and_follows_attachments_claims_and_locks() {
    let tmux = Tmux::top();
    tmux.shows("Members 2");
    tmux.keys(&["c", "j", "r", "hello", "Enter"]);
    tmux.shows("▌ alice → bob");
    let job = tmux.0.bash("st message send bob go --subject Build --priority high").env("ST_AGENT", "alice").run().ok();
    tmux.shows("! Build");
    tmux.0.write(format!("bob/inbox/{}", job.trim().replace(".md", ".log.txt")), "late");
    tmux.shows(" +1 ");

    tmux.0.bash("st message claim bob; st lock add src/a.rs").env("ST_AGENT", "bob").run().ok();
    tmux.shows(&format!("bob  job  bob/{} Build", &job[14..20]));
    tmux.shows("bob  lock src/a.rs");
    tmux.0.bash(&format!("st message archive {job}")).env("ST_AGENT", "bob").run().ok();
    tmux.shows("Held 1 ");
}

#[cfg(mount)]
#[test]
fn with_a_mount_it_shows_each_violation_once_with_its_hint() {
    let tmux = Tmux::top();
    let _mount = tmux.0.mount(&[]);
    tmux.0.bash("echo hello >st/alice/inbox/greeting.md").env("ST_AGENT", "bob").run().ok();
    tmux.shows("▌ hello");
    tmux.0.bash("! rm st/alice/inbox/*.md").env("ST_AGENT", "bob").run().ok();
    tmux.shows("refused no-delete bob");
    tmux.shows("/st/alice/archive");
    tmux.0.write("bob/status", "asleep\n");
    tmux.shows("detected status-value");
    tmux.0.write("alice/status", "asleep\n");
    tmux.shows("alice/status");
    tmux.shows("Violations 3 ");
}

#[test]
fn the_terminal_is_restored_after_ctrl_c_and_each_signal() {
    for signal in [None, Some("TERM"), Some("INT"), Some("HUP"), Some("QUIT")] {
        let tmux = Tmux::top();
        match signal {
            Some(signal) => drop(tmux.0.bash(&format!("kill -{signal} {}", tmux.pid())).run().ok()),
            None => tmux.keys(&["C-c"]),
        }
        tmux.has_its_terminal_back(0);
    }
}

#[test]
fn ctrl_z_gives_the_terminal_back_until_fg_and_a_closed_terminal_ends_it() {
    let tmux = Tmux::top();
    tmux.keys(&["C-z"]);
    tmux.has_its_terminal_back(147);
    tmux.keys(&["fg", "Enter"]);
    tmux.shows("no mail yet");
    let stat = format!("/proc/{}/stat", tmux.pid());
    tmux.run(&["kill-server"]);
    eventually("it ends", || fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z ")));
}

#[test]
fn it_refuses_a_pipe_and_an_unknown_agent() {
    let sandbox = Sandbox::new();
    sandbox.st(&["top"]).run().fails(1, "top needs a terminal");
    sandbox.st(&["top", "--as", "nobody"]).run().fails(1, "nobody");
}

#[test]
fn it_follows_what_a_member_is_doing() {
    let tmux = Tmux::top();
    let tell = |event, details| tmux.0.st_as("bob", &["hooks", "run", "activity", "pi", event]).run_with(details).ok();
    tell("dialog-opens", r#"{"tool_name":"bash","text":"make"}"#);
    tmux.shows("s (bash: make)");
    tell("turn-ends", "{}");
    tmux.shows("  idle ");
}
