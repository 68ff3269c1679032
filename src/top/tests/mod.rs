//! The app on a real tree, with a fixed clock and a screen in memory.

mod board;
mod keys;
mod needs;
mod screens;
// It needs every event to be in as soon as the change is made.
#[cfg(not(portable))]
mod threads;

use std::fs::{self, File};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::{Event, KeyCode};
use smalltalk_store::overview::Cache;
use smalltalk_store::violations::{Hint, Kind, Rule, Violation};
use smalltalk_store::{Client, Store, unix_millis};

use super::app::App;
use super::feed::roster;
use super::feed::threads::ThreadList;
use super::model::Update;
use super::text::columns;
use super::view;

fn minutes_ago(minutes: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_780_000_000 - 60 * minutes)
}

/// The name of the message that was sent so many minutes ago.
fn name(minutes: u64) -> String {
    format!("{}-{minutes:06}.md", unix_millis(minutes_ago(minutes)))
}

struct Rig {
    folder: tempfile::TempDir,
    app: App,
}

impl Rig {
    fn empty(me: Option<&str>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(folder.path()).with_durability(false).with_state_home(folder.path().join(".state"));
        let client = Client::new(store);
        let client = if let Some(me) = me { client.acting_as(me.parse().unwrap()) } else { client };
        Self { app: App::new(&client), folder }
    }

    /// Three agents and three threads, as alice sees them.
    fn team() -> Self {
        let mut rig = Self::empty(Some("alice"));
        rig.write("alice/status", 1, "available\n");
        rig.write("bob/status", 2, "busy\n");
        rig.write("carol/status", 90, "available\n");
        rig.write("bob/tasks/1.md", 9, "---\nstatus: doing\n---\n# Fix the login test\n");
        rig.write("carol/tasks/1.md", 95, "---\nstatus: blocked\n---\n# 翻訳を確認する\n");
        rig.mail("bob/archive", 30, "from: alice\nsubject: Ship it?", "Is the release ready?");
        let answer = format!("from: bob\nsubject: re: Ship it?\nin-reply-to: {}", name(30));
        rig.mail("alice/inbox", 3, &answer, "Nearly. One test still fails on a slow machine, and I am on it.");
        let wide = "日本語の長い件名はここで切れるはずです";
        rig.mail("carol/inbox", 20, &format!("from: bob\nsubject: {wide}"), &format!("🎉 e\u{301} {wide}{wide}"));
        rig.mail("alice/archive", 3000, "from: carol", "\nNo subject here\nmore");
        let hint = Hint::new("Mail is archived, not deleted", "mv ~/st/bob/inbox/a.md ~/st/bob/archive/");
        let found = Violation::found(Rule::NoDelete, "unlink", "bob/inbox/a.md".as_ref(), &hint);
        let (ts, agent) = (unix_millis(minutes_ago(5)), "bob".parse().ok());
        rig.app.learn(Update::Violations(vec![Violation { ts, agent, kind: Kind::Refused, ..found }]));
        rig.reload();
        rig
    }

    fn write(&self, path: &str, minutes: u64, text: &str) {
        let path = self.folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        File::open(path).unwrap().set_modified(minutes_ago(minutes)).unwrap();
    }

    fn mail(&self, folder: &str, minutes: u64, header: &str, body: &str) {
        self.write(&format!("{folder}/{}", name(minutes)), minutes, &format!("---\n{header}\n---\n{body}\n"));
    }

    /// The texts of the files in a folder, in name order.
    fn files(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.folder.path().join(folder)).into_iter().flatten();
        let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths.into_iter().map(|path| fs::read_to_string(path).unwrap()).collect()
    }

    fn reload(&mut self) {
        let mut list = ThreadList::new(self.app.client.store());
        list.refresh([]).unwrap();
        list.updates().into_iter().for_each(|update| self.app.learn(update));
        self.app.learn(list.board(&self.app.client));
        self.app.learn(Update::Roster(roster::gather(self.app.client.store(), &mut Cache::default()).unwrap()));
    }

    /// Types `keys`, with a draw after each.
    fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            let code = match key {
                '\n' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                '\x1b' => KeyCode::Esc,
                '\x08' => KeyCode::Backspace,
                '←' => KeyCode::Left,
                _ => KeyCode::Char(key),
            };
            self.app.handle(Event::Key(code.into()));
            self.screen();
        }
        self
    }

    fn screen(&mut self) -> String {
        self.screen_of(80, 24)
    }

    fn screen_of(&mut self, width: u16, height: u16) -> String {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        let frame = terminal.draw(|frame| view::draw(frame, &mut self.app, minutes_ago(0))).unwrap();
        let rows = frame.buffer.content.chunks(width.max(1).into()).map(|cells| {
            let mut row = String::new();
            while let Some(cell) = cells.get(columns(&row)) {
                row += cell.symbol();
            }
            assert_eq!(columns(&row), usize::from(width), "{row}");
            format!("{}\n", row.trim_end())
        });
        rows.collect()
    }

    #[track_caller]
    fn shows(&mut self, text: &str) -> &mut Self {
        let screen = self.screen();
        assert!(screen.contains(text), "no {text:?} in\n{screen}");
        self
    }
}
