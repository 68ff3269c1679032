//! Whole screens. `UPDATE_SNAPSHOTS=1 cargo test --bin st top` rewrites the files that they must match.

use std::path::Path;

use smalltalk_store::text::is_control;
use smalltalk_store::violations::{Hint, Rule, Violation};
use smalltalk_store::{Agent, unix_millis};

use super::{Rig, minutes_ago, name};
use crate::top::model::{Held, Update};
use crate::top::text::{columns, fit, wrap};

#[track_caller]
pub(super) fn matches_snapshot(name: &str, screen: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("src/top/tests/snapshots/{name}.txt"));
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&path, screen).unwrap();
    }
    let expected = std::fs::read_to_string(path).unwrap();
    assert!(screen == expected, "expected\n{expected}\nbut saw\n{screen}");
}

#[test]
fn a_team_fits_80_by_24_and_a_wide_or_narrow_screen() {
    let mut rig = Rig::team();
    matches_snapshot("team", &rig.screen());
    matches_snapshot("wide", &rig.screen_of(140, 16));
    matches_snapshot("narrow", &rig.press("\n").screen_of(44, 16));
}

#[test]
fn priority_attachments_and_a_groups_copies_are_marked() {
    let mut rig = Rig::team();
    let header = "from: bob\nsubject: Outage\npriority: high\ncc: [alice, carol]";
    rig.mail("alice/inbox", 2, header, "The logs are attached.");
    rig.mail("carol/inbox", 1, &format!("{header}\ncopy-of: {}", name(2)), "The logs are attached.");
    for file in ["web.log", "db\x1b.log"] {
        rig.write(&format!("alice/inbox/{}", name(2).replace("md", file)), 2, "x");
    }
    rig.reload();
    matches_snapshot("marks", &rig.press("g").screen());
}

#[test]
fn what_is_held_has_a_pane_that_scrolls_and_goes_with_the_last_hold() {
    let mut rig = Rig::team();
    let before = rig.screen();
    let (holder, since) = ("bob".parse::<Agent>().unwrap(), unix_millis(minutes_ago(4)));
    let job = Held { holder, what: "job  workers/k3m9qa Build it".into(), attempt: 2, since };
    let locks = (1..20).map(|number| Held { what: format!("lock src/{number}.rs"), attempt: 1, ..job.clone() });
    rig.app.learn(Update::Holds([job.clone()].into_iter().chain(locks).collect()));
    matches_snapshot("held", &rig.screen());
    rig.press("\t\t\t\tG").shows("lock src/19.rs").press("r").shows("choose a thread").press("k");
    rig.app.learn(Update::Holds(Vec::new()));
    assert_eq!(rig.screen(), before);
}

#[test]
fn the_first_screen_needs_nothing_from_the_tree() {
    let mut rig = Rig::empty(None);
    matches_snapshot("reading", &rig.screen_of(80, 8));
    rig.reload();
    rig.shows("nobody yet").shows("no mail yet").press("jk\nnpGg\t\t\n/x\n").shows("nothing matches");
}

#[test]
fn wide_characters_are_wrapped_and_cut_whole() {
    matches_snapshot("wide-characters", &Rig::team().press("jr了解です").screen());
}

#[test]
fn the_help_fits_80_by_24() {
    let mut rig = Rig::team();
    let before = rig.screen();
    matches_snapshot("help", &rig.press("?").screen());
    assert_eq!(rig.press("a").screen(), before);
}

#[test]
fn no_control_character_reaches_the_screen_from_any_text() {
    let (raw, quoted) = ("<\x1b[2J\x07\u{9b}\u{202e}>", r#""<\e[2J\a\u009b\u202e>""#);
    let mut rig = Rig::empty(Some("alice"));
    rig.mail("alice/inbox", 2, &format!("from: {quoted}\nsubject: {quoted}"), raw);
    rig.mail("alice/inbox", 1, &format!("from: {quoted}\nsubject: x{raw}\nin-reply-to: {}", name(2)), raw);
    rig.mail("alice/inbox", 3, "from: bob", raw);
    rig.write("alice/tasks/1.md", 1, &format!("---\nstatus: doing\n---\n# {raw}\n"));
    rig.app.learn(Update::Violations(vec![Violation::found(Rule::Layout, raw, raw.as_ref(), &Hint::new(raw, raw))]));
    rig.reload();
    let screen = rig.press("r").screen_of(140, 30);
    assert!(!screen.replace('\n', "").contains(is_control), "{screen:?}");
    assert!(screen.matches("< [2J   >").count() >= 13, "{screen}");
}

#[test]
fn every_mode_is_drawn_at_any_size() {
    for keys in ["", "?", "\n", "\t\t", "\t\t\t", "/日本語 a long filter", "r日本語 a long reply←←", "ja"] {
        let mut rig = Rig::team();
        rig.press(keys);
        for width in [1, 2, 3, 5, 11, 63, 64] {
            for height in [0, 1, 2, 3, 7] {
                assert_eq!(rig.screen_of(width, height).lines().count(), usize::from(height));
            }
        }
    }
}

#[test]
fn fitting_is_exact_and_wrapping_loses_nothing() {
    let text = "  a 日本語 longer-than-a-line 👩‍👩‍👧 ❤️e\u{301}\tb日本語日本語 end";
    for width in 2..60 {
        assert_eq!(columns(&fit(text, width)), width);
        let lines = wrap(text, width);
        assert!(lines.iter().all(|line| columns(line) <= width), "{width}: {lines:?}");
        assert_eq!(lines.concat().replace(' ', ""), text.replace([' ', '\t'], ""));
    }
}

#[test]
fn a_member_shows_when_it_last_did_something_and_not_when_it_was_written_to() {
    let mut rig = Rig::empty(None);
    rig.write("dead/status", 180, "available\n");
    rig.mail("dead/inbox", 2, "from: alice", "are you there?");
    rig.mail("alice/inbox", 1, "from: dead\ntags: [failed]\npriority: high", "This job failed");
    rig.reload();
    let screen = rig.screen();
    let age = |agent| screen.lines().find_map(|line| line.split_once(agent))?.1.split_whitespace().nth(3);
    assert_eq!([age("  alice  "), age("  dead  ")], [Some("2m"), Some("3h")], "{screen}");
}
