//! `INBOX`, `SENT`, `.st/search/`, `.st/done/`, and what a thread shows of groups and attachments.

use crate::support::{Run, eventually};
use crate::{ONE, Scene, THREE, TWO, message, reply};

/// What the command in a list's last line prints, run at alice's desk with no `st` to be found.
fn rest_of(scene: &Scene, list: &str, left: usize) -> String {
    let text = scene.alice(&format!("cat @alice/{list}"));
    let (rows, last) = text.trim_end().rsplit_once('\n').unwrap();
    assert!(rows.lines().count() == 50 && rows.lines().all(|row| row.split('\t').count() == 5), "{text}");
    assert!(last.starts_with(&format!("{left} more")) && !last.contains('\t'), "{last}");
    scene.alice(&format!("cd @alice; PATH=/usr/bin:/bin; {}", last.rsplit_once(": ").unwrap().1))
}

#[test]
fn the_inbox_follows_every_change_and_agrees_with_st_inbox() {
    let scene = Scene::new();
    let inbox = |change: &str| {
        let rows = scene.alice(&format!("{change}\ncut -f1,3- @bob/INBOX"));
        assert_eq!(rows, scene.alice("st inbox bob | cut -f1,3-"));
        rows.lines().map(|row| row.split_once('\t').unwrap().1.replace('\t', "|")).collect::<Vec<_>>()
    };
    assert_eq!(inbox("test ! -s @bob/INBOX; test ! -e INBOX"), [""; 0]);
    assert_eq!(
        inbox("printf -- '---\\nfrom: alice\\n---\\nfirst\\n' > bob/inbox/$ONE.md; test -s @bob/INBOX"),
        ["alice|-|first"]
    );
    let urgent = r"printf -- '---\nfrom: alice\nsubject: fire\npriority: high\n---\nnow\n' > @alice/bob/inbox/$TWO.md";
    assert_eq!(inbox(urgent), ["alice|!|fire", "alice|-|first"]);
    assert_eq!(inbox("echo x > $ST_ROOT/bob/inbox/$ONE.diff"), ["alice|!|fire", "alice|+1|first"]);
    assert_eq!(inbox("sed -i /priority/d $ST_ROOT/bob/inbox/$TWO.md"), ["alice|+1|first", "alice|-|fire"]);
    assert_eq!(inbox("cp $ST_ROOT/bob/inbox/$TWO.md $ST_ROOT/bob/archive/"), ["alice|+1|first"]);
    assert_eq!(inbox("mv @bob/bob/inbox/$ONE.md @bob/bob/archive/"), [""; 0]);
    scene.anonymous("echo x > @bob/INBOX").run().fails(1, "INBOX");
}

#[test]
fn sent_says_what_became_of_each_message() {
    let scene = Scene::new();
    let sent = |change: &str| scene.alice(&format!("{change}\ncut -f1,3- @alice/SENT"));
    let row = |id, state, text| format!("{id}.md\tbob\t{state}\t{text}\n");
    let ask = "printf -- '---\\nfrom: alice\\n---\\none\\n' > @alice/bob/inbox/$ONE.md; cat @bob/bob/inbox/$ONE.md > /dev/null";
    assert_eq!(sent(ask), row(ONE, "unread", "one"));
    assert_eq!(sent("mv @bob/bob/inbox/$ONE.md @bob/bob/archive/"), row(ONE, "archived", "one"));
    let answered = "printf -- '---\\nfrom: alice\\n---\\ntwo\\n' > @alice/bob/inbox/$TWO.md; echo yes > @bob/alice/inbox/re-$TWO.md";
    assert_eq!(sent(answered), row(TWO, "replied", "two") + &row(ONE, "archived", "one"));
    assert_eq!(sent("rm $ST_ROOT/bob/archive/$ONE.md $ST_ROOT/alice/inbox/*"), row(TWO, "unread", "two"));
}

#[test]
fn sent_has_a_state_for_each_recipient_of_one_id() {
    let scene = Scene::with(&[], |sandbox| {
        for folder in ["bob/inbox", "carol/archive", "dave/archive"] {
            sandbox.write(format!("{folder}/{ONE}.md"), message("alice", "ship?"));
        }
        sandbox.write(format!("erin/inbox/{ONE}.md"), message("bob", "the same id by chance"));
        sandbox.write(format!("alice/inbox/{TWO}.md"), reply("carol", ONE, "yes"));
        sandbox.write(format!("bob/inbox/{THREE}.md"), reply("alice", ONE, "PS"));
    });
    let sent = |change: &str| scene.alice(&format!("{change}\ngrep $ONE @alice/SENT | cut -f3,4"));
    assert_eq!(sent(""), "bob\tunread\ncarol\treplied\ndave\tarchived\n");
    assert_eq!(scene.alice("cut -f3,4 @bob/SENT; tail -n1 .st/sent/bob/*"), "erin\tunread\nthe same id by chance\n");
    assert_eq!(sent("echo no > @bob/alice/inbox/re-$ONE.md"), "bob\treplied\ncarol\treplied\ndave\tarchived\n");
    assert_eq!(sent("rm $ST_ROOT/bob/inbox/$ONE.md"), "carol\treplied\ndave\tarchived\n");
}

#[test]
fn sent_counts_each_recipient_of_one_id_towards_its_fifty_rows() {
    let scene = Scene::with(&[], |sandbox| {
        (100..300).for_each(|number| sandbox.write(format!("w{number}/inbox/{ONE}.md"), message("alice", "all")));
    });
    for (change, first, left) in [("", 100, 150), ("rm $ST_ROOT/w1*/inbox/*", 200, 50)] {
        let rows: String = (first..first + 50).map(|number| format!("w{number}\n")).collect();
        let sent = scene.alice(&format!("{change}\ncut -f3 @alice/SENT"));
        assert!(sent.starts_with(&format!("{rows}{left} more")), "{sent}");
    }
}

#[test]
fn each_list_stops_at_fifty_rows_and_says_how_to_see_the_rest() {
    let scene = Scene::with(&[], |sandbox| {
        for number in 0..200 {
            sandbox.write(format!("alice/inbox/1780000000{number:03}-aaaaaa.md"), message("alice", "it's here"));
        }
    });
    assert_eq!(rest_of(&scene, "INBOX", 150).lines().count(), 200);
    assert_eq!(rest_of(&scene, "SENT", 150).lines().count(), 200);
    assert!(rest_of(&scene, r#".st/search/"it's here""#, 150).starts_with("alice/inbox/1780000000149-aaaaaa.md\t"));
    // More go than the index keeps at hand.
    let newest =
        scene.alice("rm $ST_ROOT/alice/inbox/17800000001* $ST_ROOT/alice/inbox/17800000000[6-9]*; cut -f1 @alice/SENT");
    assert!(newest.starts_with("1780000000059-aaaaaa.md\n") && newest.contains("\n10 more"), "{newest}");
}

#[test]
fn a_search_gives_the_newest_first_each_with_a_matching_line() {
    let scene = Scene::with(&[], |sandbox| {
        let long = format!("hello\n{} ÉTUDE\tplan", "x".repeat(300));
        sandbox.write(format!("bob/archive/{ONE}.md"), message("alice", &long));
        sandbox.write(format!("bob/inbox/{ONE}.md"), message("alice", &long));
        sandbox.write(format!("unread/inbox/{TWO}.md"), "---\nfrom: bob\nsubject: Plan\ntags: [étude]\n---\nsee\n");
        sandbox.write(format!("alice/inbox/{THREE}.md"), message("bob", "only a plan"));
    });
    let rows = format!(
        "@unread/inbox/{TWO}.md\t2026-05-28\tbob\tPlan\tPlan\nbob/archive/{ONE}.md\t2026-05-28\talice\t-\t{} ÉTUDE plan\n",
        "x".repeat(29)
    );
    for top in [".", "@alice"] {
        let found = scene.alice(&format!("cd {top}; cat '.st/search/plan étude'"));
        // The daemon's zone may be up to 14 hours ahead.
        assert_eq!(found.replace("05-29", "05-28"), rows);
        scene.alice(&format!("cd {top}; cut -f1 .st/search/plan | xargs cat"));
    }
    assert_eq!(scene.alice("cat .st/search/zebra; ls .st/search .st/done | grep -v -e : -e '^$' || true"), "");
    assert_eq!(scene.alice("echo zebra > bob/inbox/x.md; cut -f5 .st/search/zebra"), "zebra\n");
}

#[test]
fn a_search_shows_the_word_whichever_form_its_accents_have() {
    let scene = Scene::with(&[], |sandbox| {
        sandbox
            .write(format!("bob/inbox/{ONE}.md"), message("alice", &format!("{} cafe\u{301}", "e\u{301}".repeat(200))));
        sandbox.write(format!("bob/inbox/{TWO}.md"), message("alice", "a cafe\u{301}"));
    });
    for word in ["café", "cafe\u{301}"] {
        let lines = scene.alice(&format!("cut -f5 .st/search/{word}"));
        assert_eq!(lines, format!("a cafe\u{301}\n{} café\n", "é".repeat(29)));
    }
}

#[test]
fn a_wait_for_a_message_to_be_done_ends_when_it_is_archived_or_gone() {
    let scene = Scene::new();
    let waiter = |id: &str| {
        let script = format!("echo hi > bob/inbox/{id}.md; exec < .st/done/{id}; cd; echo open >&2; exec cat");
        let waiter = scene.shell("alice", &script).start();
        eventually("it waits", || waiter.stderr() == "open\n");
        waiter
    };
    let (mut archived, deleted, unmounted) = (waiter(ONE), waiter(TWO), waiter(THREE));
    scene.alice("cat bob/inbox/$ONE.md; echo yes > alice/inbox/re-$ONE.md; ls by-thread");
    assert!(archived.is_running());
    scene.alice("mv @bob/bob/inbox/$ONE.md @bob/bob/archive/; rm $ST_ROOT/bob/inbox/$TWO.md");
    assert_eq!(archived.wait().ok(), format!("bob/archive/{ONE}.md\n"));
    assert_eq!(scene.alice("cat @alice/.st/done/$ONE.md"), format!("bob/archive/{ONE}.md\n"));
    assert_eq!(scene.alice("cat .st/done/aaaaaa"), format!("bob/archive/{ONE}.md\n"));
    assert!(scene.alice("cd @alice; cat .st/done/zzzzzz || cat .st/why").ends_with("whole id:\n  cat SENT\n"));
    deleted.wait().fails(1, "No such file");
    scene.anonymous("cat .st/done/$TWO").run().fails(1, "No such file");
    scene.st(&["unmount"]).run().ok();
    unmounted.wait().fails(1, "cat: ");
}

#[test]
fn a_threads_folder_has_the_time_of_its_latest_message() {
    let scene = Scene::with(&[], |sandbox| {
        sandbox.write(format!("bob/inbox/{ONE}.md"), message("alice", "one"));
        sandbox.write(format!("bob/inbox/{TWO}.md"), message("alice", "two"));
        // Too many to look at without a job.
        for number in 0..2100 {
            sandbox.write(format!("bob/archive/177000000{number:04}-aaaaaa.md"), reply("alice", ONE, "early"));
        }
    });
    assert_eq!(scene.alice("ls -t by-thread"), format!("{TWO}\n{ONE}\n"));
    assert_eq!(scene.alice("echo yes > alice/inbox/re-$ONE.md; ls -t by-thread"), format!("{ONE}\n{TWO}\n"));
    assert_eq!(scene.alice("echo yes > alice/inbox/re-$TWO.md; ls -t by-thread"), format!("{TWO}\n{ONE}\n"));
}

#[test]
fn a_transcript_shows_a_groups_text_once_and_names_attachments() {
    let copy = |body| format!("---\nfrom: alice\ncc: [bob, carol, dave]\ncopy-of: {ONE}.md\n---\n{body}\n");
    let scene = Scene::with(&[], |sandbox| {
        sandbox.write(format!("bob/inbox/{ONE}.md"), message("alice", "ship?"));
        sandbox.write(format!("carol/inbox/{TWO}.md"), copy("ship?"));
        sandbox.write(format!("bob/inbox/{ONE}.a.diff"), "x");
        sandbox.write(format!("carol/inbox/{TWO}.a.diff"), "x");
        sandbox.write(format!("dave/inbox/{THREE}.md"), copy("other words"));
    });
    let time = "2026-05-28T20:26:40Z";
    let expected = format!(
        "## alice → bob, carol · {time} · {ONE}.md\nAttachment: {ONE}.a.diff\n\nship?\n\n\
         ## alice → dave · {time} · {THREE}.md\n\nother words\n"
    );
    assert_eq!(scene.alice("cat by-thread/*/transcript"), expected);
    assert_eq!(scene.alice("cut -f4 @alice/SENT"), "unread\n".repeat(3));
    scene.anonymous("timeout 0.2 cat .st/reply/$ONE").run().fails(124, "");
}
