//! The log of broken rules.

use rustix::process::Signal;

use crate::support::{Run, eventually};
use crate::{ONE, Scene, TWO, message};

fn with_mail() -> Scene {
    Scene::with(&[], |sandbox| {
        sandbox.write(format!("bob/inbox/{ONE}.md"), message("alice", "secret words"));
        sandbox.write(format!("bob/archive/{TWO}.md"), message("alice", "done"));
        sandbox.write("bob/journal/1780000000000-day.md", "a day\n");
    })
}

#[test]
fn a_refusal_is_logged_with_its_caller_and_outlives_the_mount() {
    let mut scene = with_mail();
    scene.shell("alice", "sed -i s/secret/public/ bob/inbox/$ONE.md").run().fails(4, "Operation not permitted");
    scene.mount.stop(Signal::TERM).ok();
    let [event] = &scene.events()[..] else { panic!("{:?}", scene.events()) };
    let keys: Vec<_> = event.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["ts", "kind", "rule", "op", "path", "agent", "pid", "command", "hint"]);
    let path = format!("bob/inbox/{ONE}.md");
    assert_eq!(
        ["kind", "rule", "op", "path", "agent", "command"].map(|key| &event[key]),
        ["refused", "immutable", "rename", &path, "alice", "sed"]
    );
    assert!(!event.to_string().contains("words"));

    let lines = |options: &[&str]| scene.st(&[&["violations"], options].concat()).run().ok().lines().count();
    assert_eq!(
        [
            lines(&["--agent", "alice"]),
            lines(&["--agent", "bob"]),
            lines(&["--since", "1h"]),
            lines(&["--since", "0s"])
        ],
        [1, 0, 1, 0]
    );
}

#[test]
fn why_explains_what_is_missing_and_who_is_unknown() {
    let scene = with_mail();
    scene.shell("alice", "rm bob/inbox/*").run().fails(1, "Operation not permitted");
    scene.alice("echo x > alice/tasks/x.md || eval \"$(tail -n 1 .st/why)\"; echo x > alice/tasks/x.md");
    assert!(scene.alice("test ! -e package.json; cat .st/why").starts_with("refused (no-delete)"));
    assert!(scene.anonymous("setsid -w cat .st/why").run().ok().starts_with("You are unknown"));
    assert!(scene.anonymous("echo hi > bob/inbox/x.md; cat .st/why").run().ok().starts_with("notice (no-sender)"));
}

#[test]
fn both_logs_and_the_verb_can_be_followed() {
    let scene = with_mail();
    let followers =
        ["tail -s 0.05 -f .st/violations", "tail -s 0.05 -f .st/violations.jsonl", "st violations --follow"]
            .map(|script| scene.anonymous(script).start());
    for (script, rule) in [("rm bob/inbox/*", "no-delete"), ("mkdir Carol", "agent-name")] {
        scene.shell("alice", script).run();
        eventually("each follower shows it", || followers.iter().all(|follower| follower.stdout().contains(rule)));
    }
    assert_eq!(followers[0].stdout(), followers[2].stdout());
}

#[test]
fn damage_from_below_is_detected_as_it_happens() {
    let scene = with_mail();
    scene.alice("ls by-thread");
    let mut expected = Vec::new();
    for (script, rule) in [
        ("sed -i s/done/gone/ bob/archive/$TWO.md", "detected immutable"),
        ("echo more >> bob/inbox/$ONE.md", "detected immutable"),
        ("rm bob/inbox/$ONE.md", "detected no-delete"),
        ("rm bob/journal/*", "detected no-delete"),
        ("echo other > bob/inbox/$TWO.md", "detected divergent-twin"),
        ("echo asleep > bob/status", "detected status-value"),
        ("mkdir Carol", "detected agent-name"),
        ("ln -s /etc/passwd bob/inbox/link.md", "detected layout"),
        ("echo x > bob/inbox/note.txt", "detected layout"),
        ("echo x > bob/inbox/note.md", "notice outside-message"),
        ("mkdir bobb", "notice new-agent"),
    ] {
        scene.anonymous(script).current_dir(&scene.root).run().ok();
        expected.push(rule);
        eventually(script, || scene.rules().len() >= expected.len());
        assert_eq!(scene.rules(), expected, "{script}");
    }
}

#[test]
fn ordinary_work_raises_nothing() {
    let scene = with_mail();
    let script = r#"
        for n in {1..10}; do st message send bob,carol -m $n --attach ~/.profile; done
        st message next bob; st message archive carol --all --with-attachments; st message archive trim carol --keep-last 0 --with-attachments
        st status --set busy; echo away > $ST_ROOT/alice/status; st journal new day; st resource add https://example.com; echo now | st context write
        st task done $(st task new fix --no-edit); sed -i s/done/todo/ $ST_ROOT/alice/tasks/*; rm $ST_ROOT/alice/{tasks,resources}/*
        cp -a $ST_ROOT ~/peer; ST_ROOT=~/peer st message send dave -m hi; ST_ROOT=~/peer st message archive bob --all --with-attachments
        rsync -aI ~/peer/ $ST_ROOT/; st sweep; st message archive trim bob --keep-last 1 --everywhere; st sync pull ~/peer
        mkdir -p $ST_ROOT/erin/inbox; exec 3> $ST_ROOT/erin/inbox/$THREE.md
        sleep 0.5; printf '%s\n' --- 'from: alice' >&3; sleep 0.5; printf '%s\n' --- hi >&3; exec 3>&-
        touch $ST_ROOT/alice/inbox/$THREE.md; sleep 0.5; cat $ST_ROOT/erin/inbox/* > $ST_ROOT/alice/inbox/$THREE.md
        git init -q $ST_ROOT; echo hi > bob/inbox/x.md; mv bob/inbox/* bob/archive/
        mkdir $ST_ROOT/Last"#;
    std::fs::write(scene.home.join(".profile"), "attached").unwrap();
    scene.alice(script);
    eventually("the one real fault is reported", || scene.rules().contains(&"detected agent-name".into()));
    assert_eq!(scene.rules(), ["detected agent-name"], "{:#?}", scene.events());
}

#[test]
fn mail_trimmed_from_an_archive_too_new_to_be_watched_is_not_taken_for_deleted() {
    let scene = Scene::with(&[], |sandbox| {
        sandbox.write(format!("carol/inbox/{ONE}.md"), message("alice", "trimmed"));
        sandbox.write(format!("dave/inbox/{TWO}.md"), message("alice", "deleted"));
        std::fs::create_dir(sandbox.root.join("dave/archive")).unwrap();
    });
    scene.alice(
        "daemon=$(cat .st/pid); cd $ST_ROOT; kill -STOP $daemon; trap 'kill -CONT $daemon' EXIT
         mkdir carol/archive; mv carol/inbox/* carol/archive/; rm carol/archive/*; rm -r dave; mkdir Last",
    );
    eventually("the last fault is reported", || scene.rules().contains(&"detected agent-name".into()));
    let paths: Vec<_> = scene.events().iter().map(|event| event["path"].clone()).collect();
    assert_eq!(paths, [format!("dave/inbox/{TWO}.md"), "Last".into()]);
}

#[test]
fn no_name_can_forge_a_line_or_reach_a_terminal_raw() {
    let scene = Scene::new();
    let script = r#"name=$'a\n2026 refused forged \e[2J\xc2\x9b\xff $(touch ~/pwned).pdf'; name=${name//\//}; cd; echo x > "$name"
                    cp /bin/cp $'c\np\e[1m'; ./$'c\np\e[1m' "$name" st/bob/inbox/ || eval "$(tail -n 1 st/.st/why)"; cat st/.st/{why,violations,violations.jsonl}"#;
    let said = scene.alice(script);
    assert_eq!(said.lines().count(), 5, "{said}");
    assert!(!said.contains(|character: char| character != '\n' && character.is_control()), "{said}");
    assert_eq!(scene.names("bob/inbox").len(), 2);
}

#[test]
fn repeats_are_folded_into_a_count() {
    let mut scene = with_mail();
    scene.alice("for n in {1..2000}; do echo x >> bob/inbox/$ONE.md || :; done 2> /dev/null");
    scene.mount.stop(Signal::TERM).ok();
    let counts: Vec<_> = scene.events().iter().map(|event| event["count"].as_u64().unwrap_or(1)).collect();
    assert!(counts.len() < 30 && counts.iter().sum::<u64>() == 2000, "{counts:?}");
}
