//! The read-only views.

use crate::support::{Run, Sandbox, eventually};
use crate::{ONE, Scene, THREE, TWO, message, reply};

fn conversation(sandbox: &Sandbox) {
    sandbox.write(
        format!("bob/archive/{ONE}.md"),
        "---\nfrom: alice\nsubject: \"Ship\\e[2J it?\"\n---\nwell?\u{1b}[31m\n",
    );
    sandbox.write(format!("bob/inbox/{ONE}.diff"), "+needle\n");
    sandbox.write(format!("alice/inbox/{TWO}.md"), reply("bob", ONE, "yes, needle"));
    sandbox.write(format!("bob/inbox/{THREE}.md"), message("alice", "lunch"));
    sandbox.write("bob/inbox/notes.md", "from a friend\n");
}

#[test]
fn the_top_shows_agents_and_views_and_nothing_else() {
    let scene = Scene::with(&[], |sandbox| {
        for path in [".git/config", "stray.txt", "Bad Name/inbox/x.md", "unread/inbox/x.md"] {
            sandbox.write(path, "text");
        }
    });
    assert_eq!(
        scene.alice("ls -A | xargs"),
        ".st @unread README.md alice bob by-thread members overview tasks unread\n"
    );
    assert_eq!(
        scene.alice("echo hi > @unread/inbox/y.md; cat members/unread; ls unread"),
        "unread\toffline\t2\t\nunread\n"
    );
}

#[test]
fn unread_holds_messages_only_and_lists_only_agents_with_mail() {
    let scene = Scene::with(&[], conversation);
    assert_eq!(scene.alice("ls unread/bob"), format!("{THREE}.md\nnotes.md\n"));
    let script = "cat unread/alice/* > /dev/null; mv alice/inbox/* alice/archive/; test ! -e unread/alice/$TWO.md; ls unread; ls unread/alice";
    assert_eq!(scene.alice(script), "bob\n");
    scene.shell("alice", "ls unread/nobody").run().fails(2, "No such file");
}

#[test]
fn a_member_is_one_line_whatever_its_name_holds() {
    let scene = Scene::with(&[], conversation);
    scene.write("bob/name", "Bob\tthe \u{1b}[1mbuilder\nsecond line\n");
    scene.write("bob/status", "busy\n");
    assert_eq!(scene.alice("cat members/*"), "alice\toffline\t1\t\nbob\tbusy\t2\tBob the  [1mbuilder\n");
}

#[test]
fn a_transcript_that_a_listing_has_named_is_whole_to_whatever_asks_first() {
    let whole = Scene::with(&[], conversation).alice("cat by-thread/$ONE/transcript");
    let sized = format!("{}\n", whole.len());
    for (script, expected) in [
        ("cat transcript", &whole),
        ("stat -c %s transcript", &sized),
        ("find . -name transcript -printf '%s\\n'", &sized),
        ("cat $(ls -U | grep -v transcript) > /dev/null; tail -c 9999 transcript", &whole),
    ] {
        let scene = Scene::with(&[], conversation);
        assert_eq!(&scene.alice(&format!("cd by-thread/$ONE; ls > /dev/null; {script}")), expected, "{script}");
    }
}

#[test]
fn the_daemon_goes_back_to_sleep_after_a_long_run_of_reads() {
    let scene = Scene::with(&[], conversation);
    let path = scene.mount.path.join(format!("bob/inbox/{THREE}.md"));
    (0..20_000).for_each(|_| drop(std::fs::File::open(&path).unwrap()));
    eventually("every thread sleeps", || scene.mount.daemon().all_threads_are('S'));
}

#[test]
fn a_thread_is_a_folder_with_its_attachments_and_a_transcript() {
    let scene = Scene::with(&[], conversation);
    let folder = format!("{ONE}-ship-2j-it");
    assert_eq!(scene.alice("ls by-thread"), format!("{folder}\n{THREE}\n"));
    assert_eq!(scene.alice("ls by-thread/$TWO.md/"), format!("{ONE}.diff\n{ONE}.md\n{TWO}.md\ntranscript\n"));
    assert_eq!(scene.alice("readlink by-thread/{$ONE,$TWO,$THREE.md}"), format!("{folder}\n{folder}\n{THREE}\n"));
    let expected = format!(
        "## alice → bob · 2026-05-28T20:26:40Z · {ONE}.md\nSubject: Ship [2J it?\nAttachment: {ONE}.diff\n\nwell? [31m\n\n\
         ## bob → alice · 2026-05-28T20:26:40Z · {TWO}.md\n\nyes, needle\n"
    );
    assert_eq!(scene.alice("cat by-thread/$ONE/transcript"), expected);
    let script = "for n in {1..20}; do echo more$n > bob/inbox/re-$TWO.md; test $(tail -n 1 by-thread/$ONE/transcript) = more$n; done";
    scene.alice(script);
}

#[test]
fn recursive_tools_see_regular_files_with_exact_sizes_and_never_hang() {
    let scene = Scene::with(&[], conversation);
    assert_eq!(scene.alice("grep -rl needle . | wc -l"), "7\n");
    let script = "find . -type f ! -name overview -printf '%s %p\\n' | while read -r size path; do test $size = $(cat $path | wc -c) || echo $path; done
                  find . ! -type f ! -type d; tar -cf /dev/null bob by-thread unread";
    assert_eq!(scene.alice(script), "");
}

#[test]
fn the_overview_is_the_callers_own() {
    let scene = Scene::with(&[], conversation);
    let without_ages =
        |text: String| text.replace(|character: char| character.is_ascii_digit() || character == ' ', "");
    assert_eq!(without_ages(scene.alice("cat overview")), without_ages(scene.alice("st overview")));
    assert!(
        scene
            .shell("bob", "echo hi > bob/inbox/x.md; cat overview")
            .run()
            .ok()
            .starts_with("You are bob.\n\nInbox:\n  3 new")
    );
    assert!(scene.anonymous("cat overview").run().ok().contains(".st/me"));
}

#[test]
fn the_board_files_each_task_under_its_state() {
    let scene = Scene::with(&[], |sandbox| {
        sandbox.write("team.lead/tasks/1-plan.md", "---\nstatus: In Review\n---\n");
        sandbox.write("alice/tasks/2-fix.md", "# fix\n");
        sandbox.write("alice/tasks/README.md", "not a task\n");
    });
    assert_eq!(
        scene.alice("find tasks -type f | sort"),
        "tasks/in-review/team.lead.1-plan.md\ntasks/todo/alice.2-fix.md\n"
    );
    assert!(
        scene
            .alice("st task done 2-fix.md > /dev/null; ls tasks/todo; cat tasks/done/*")
            .starts_with("---\nstatus: done\n")
    );
}

#[test]
fn what_an_agent_sent_is_listed_wherever_it_is() {
    let scene = Scene::with(&[], conversation);
    assert_eq!(scene.alice("ls .st/sent/alice"), format!("{ONE}.md\n{THREE}.md\n"));
    assert_eq!(scene.alice("mv alice/inbox/* alice/archive/; cat .st/sent/bob/*"), reply("bob", ONE, "yes, needle"));
}

#[test]
fn the_overview_goes_by_what_each_agent_sent_and_not_by_what_it_got() {
    let scene = Scene::with(&[], |sandbox| {
        sandbox.write(format!("alice/inbox/{ONE}.md"), message("bob", "long ago"));
        // More reports than the index keeps at hand.
        let now = smalltalk_store::unix_millis(std::time::SystemTime::now());
        for number in 0..150 {
            let report = "---\nfrom: bob\ntags: [failed]\npriority: high\n---\nThis job failed\n";
            sandbox.write(format!("alice/inbox/{}-aaaaaa.md", now - number), report);
        }
    });
    let units = |change: &str| {
        let script = format!(
            "{change}\n(cat overview; st overview) | sed -nE 's/^  (alice|bob) +offline +(last active [0-9]+)?//p'"
        );
        scene.alice(&script).replace("m ago", "s ago")
    };
    assert_eq!(units(""), "—\nd ago\n".repeat(2));
    assert_eq!(units("echo there? > bob/inbox/x.md"), "s ago\nd ago\n".repeat(2));
    assert_eq!(units("echo yes > @bob/alice/inbox/x.md"), "s ago\ns ago\n".repeat(2));
}
