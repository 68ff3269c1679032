//! What the keys do to the screen and to the tree.

use ratatui::crossterm::event::Event;

use super::{Rig, name};

#[test]
fn a_reply_joins_the_thread_as_it_was_edited_and_pasted() {
    let mut rig = Rig::team();
    rig.press("r\n").shows("type a reply first").press("thnks!\x08←←←a").shows("to bob: thanks");
    rig.app.handle(Event::Paste("\r\n\x1bq".into()));
    rig.shows("tha↵qnks").press("\n").shows(".md to bob");
    let header = format!("---\nfrom: alice\nsubject: \"re: Ship it?\"\nin-reply-to: {}\n---\n", name(3));
    assert_eq!(rig.files("bob/inbox"), [header + "tha\nqnks\n"]);
}

#[test]
fn a_reply_to_your_own_message_goes_to_its_recipient() {
    Rig::team().press("pr").shows("to bob:");
}

#[test]
fn with_a_member_selected_a_text_goes_to_that_member_and_answers_nothing() {
    for keys in ["\t\t\tGc", "\t\t\tGr", "cGc"] {
        let mut rig = Rig::team();
        rig.press(keys).press("\n").shows("type a message first").press("hello\n").shows(".md to carol");
        assert_eq!(rig.files("carol/inbox").last().unwrap(), "---\nfrom: alice\n---\nhello\n");
        assert!(rig.files("bob/inbox").is_empty());
    }
}

#[test]
fn a_text_that_begins_with_a_header_keeps_it() {
    let mut rig = Rig::team();
    rig.press("cGc");
    rig.app.handle(Event::Paste("---\npriority: high\n---\nhello".into()));
    rig.press("\n").shows(".md to carol");
    assert_eq!(rig.files("carol/inbox").last().unwrap(), "---\nfrom: alice\npriority: high\n---\nhello\n");
}

#[test]
fn the_selection_stays_with_its_member_when_another_joins() {
    let mut rig = Rig::team();
    rig.press("cj").write("aaron/status", 0, "busy\n");
    rig.reload();
    rig.press("c").shows("to bob:");
}

#[test]
fn a_reply_that_cannot_be_sent_stays_in_the_editor() {
    let mut rig = Rig::team();
    rig.write("bob/inbox", 0, "a file in the way");
    rig.press("rkeep me\n").shows("cannot").shows("to bob: keep me");
}

#[test]
fn a_paste_outside_the_editor_and_a_cancelled_reply_do_nothing() {
    let mut rig = Rig::team();
    let before = rig.screen();
    rig.app.handle(Event::Paste("a\nrx\n".into()));
    assert_eq!(rig.press("rno\x1b").screen(), before);
    assert!(rig.files("bob/inbox").is_empty());
}

#[test]
fn archiving_takes_your_own_mail_with_its_attachments_and_nobody_elses() {
    let mut rig = Rig::team();
    for (folder, minutes) in [("bob/inbox", 2), ("alice/inbox", 1), ("alice/inbox", 0)] {
        rig.mail(folder, minutes, &format!("from: carol\nin-reply-to: {}", name(3)), "more");
    }
    rig.write(&format!("alice/inbox/{}", name(3).replace(".md", ".log.txt")), 3, "attached");
    rig.reload();
    rig.press("\na").shows("archived 1 message").press("ppa").shows("this message is not in alice's inbox");
    rig.press("\x1ba").shows("archived 2 messages").press("ja").shows("nothing in this thread is in alice's inbox");
    let counts = ["alice/inbox", "alice/archive", "bob/inbox", "carol/inbox"].map(|folder| rig.files(folder).len());
    assert_eq!(counts, [0, 5, 1, 1]);
}

#[test]
fn without_an_identity_nothing_is_changed() {
    let mut rig = Rig::team();
    rig.app.me = None;
    rig.shows("read-only").press("a").shows("set $ST_AGENT").press("r").shows("--as NAME");
    assert_eq!(rig.files("alice/inbox").len(), 1);
}

#[test]
fn a_filter_takes_words_people_and_unread() {
    for (filter, count) in
        [("SHIP", 1), ("件名", 1), ("@bob", 2), ("@bo", 0), ("is:unread", 2), ("@carol is:unread", 1)]
    {
        Rig::team()
            .press(&format!("/{filter}\n"))
            .shows(&format!("Threads {count} of 3"))
            .press("\x1b")
            .shows("Threads 3");
    }
    Rig::team().press("\t\t\tG\n").shows("Threads 2 of 3 /@carol");
}

#[test]
fn the_selection_stays_with_its_thread_through_new_mail_and_a_trim() {
    let mut rig = Rig::team();
    rig.mail("alice/inbox", 0, "from: carol\nsubject: Newer", "x");
    rig.reload();
    rig.shows(" ● Newer").shows(">● Ship it?");
    std::fs::remove_file(rig.folder.path().join("bob/archive").join(name(30))).unwrap();
    rig.reload();
    rig.shows(">● re: Ship it?");
}

#[test]
fn every_line_of_a_long_thread_can_be_reached() {
    let mut rig = Rig::empty(None);
    for minutes in 1..=3 {
        let body: Vec<_> = (1..=50).map(|line| format!("line {minutes}.{line}.")).collect();
        rig.mail("bob/inbox", minutes, &format!("from: alice\nin-reply-to: {}", name(minutes + 1)), &body.join("\n"));
    }
    rig.reload();
    rig.shows("▌ line 1.1.").press("\ng");
    let pages: String = (0..12).map(|_| rig.screen() + &rig.press(" ").screen()).collect();
    for (minutes, line) in (1..=3).flat_map(|minutes| (1..=50).map(move |line| (minutes, line))) {
        assert!(pages.contains(&format!("line {minutes}.{line}.")), "{minutes}.{line}");
    }
    rig.press("p").shows("▌ line 2.1.").press("k").shows("  line 2.1.").press("G").shows("▌ line 1.1.");
}

#[test]
fn the_filter_matches_both_forms_of_an_accent() {
    for word in ["café", "cafe\u{301}"] {
        let mut rig = Rig::empty(None);
        rig.mail("bob/inbox", 1, "from: alice\nsubject: first café", "x");
        rig.mail("bob/inbox", 2, "from: alice\nsubject: second cafe\u{301}", "x");
        rig.mail("bob/inbox", 3, "from: alice\nsubject: third", "x");
        rig.reload();
        assert!(!rig.press(&format!("/{word}\n")).shows("first").shows("second").screen().contains("third"));
    }
}
