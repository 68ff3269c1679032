//! A desk is the same tree, in which the path says who acts.

use std::collections::BTreeSet;

use crate::support::{Run, Sandbox};
use crate::{ONE, Scene, message};

const DESKS: [&str; 4] = ["alice", "bob", "carol", "dave"];
/// The daemon is in a PID namespace of its own, so every caller is pid 0.
const BLIND: &str = "unshare --pid --fork --kill-child";

pub fn team(sandbox: &Sandbox) {
    DESKS.iter().for_each(|agent| sandbox.store().create_agent(&agent.parse().unwrap()).unwrap());
}

#[test]
fn each_agent_has_an_unlisted_desk_and_none_is_inside_another() {
    let scene = Scene::new();
    scene.alice("mkdir unread.1; mkdir -p $ST_ROOT/{unread,by-thread}/inbox");
    assert_eq!(scene.alice("cat @@unread/.st/me @@by-thread/.st/me @unread.1/.st/me"), "unread\nby-thread\nunread.1\n");
    assert_eq!(scene.alice("ls -d @* @bob/@*"), "@bob/@by-thread\n@bob/@unread\n@by-thread\n@unread\n");
    assert_eq!(scene.alice("comm -3 <(ls -A) <(ls -A @bob)"), "\t.ignore\n\tBOARD\n\tINBOX\n\tSENT\n");
    scene.alice("for path in @nobody @@bob @bob/@alice @bob/@bob @bob/@@unread INBOX; do test ! -e $path; done");
}

#[test]
fn the_path_outranks_every_other_name() {
    let scene = Scene::with(&["--as", "dave", "--strict"], team);
    scene
        .shell("carol", "echo carol > .st/me; echo hi > @alice/bob/inbox/x.md; echo busy > @alice/alice/status")
        .run()
        .ok();
    assert_eq!(scene.texts("bob/inbox"), [message("alice", "hi")]);
    scene.shell("carol", "echo busy > @alice/carol/status").run().fails(1, "Permission denied");
    assert_eq!(
        scene.shell("carol", "echo alice > @alice/.st/me; cat .st/me @alice/.st/me").run().ok(),
        "carol\nalice\n"
    );
}

#[test]
fn scratch_names_and_the_last_events_belong_to_the_desk() {
    for scene in [Scene::new(), Scene::under(BLIND, &[])] {
        let run = |script| scene.anonymous(&format!("setsid -w bash -ec '{script}'")).run().ok();
        run("echo one > @alice/bob/inbox/.draft; echo other > @bob/bob/inbox/.draft; test ! -e bob/inbox/.draft");
        run("echo two >> @alice/bob/inbox/.draft");
        run("mv @alice/bob/inbox/.draft @alice/bob/inbox/x.md");
        assert_eq!(run("cat @alice/$(cat @alice/.st/last)"), message("alice", "one\ntwo"));
        run("! rm @alice/bob/inbox/*");
        assert!(run("cat @alice/.st/why").starts_with("refused (no-delete)"));
        assert_eq!(run("cat @bob/.st/last .st/last @bob/bob/inbox/.draft"), "other\n");
        assert!(!run("cat @bob/.st/why .st/why").contains("no-delete"));
    }
}

#[test]
fn desks_side_by_side_see_each_others_changes_at_once() {
    let scene = Scene::with(&[], team);
    scene.alice(
        "for n in {1..20}; do
           echo $n > @alice/bob/inbox/x.md; name=$(basename $(cat @alice/.st/last))
           for at in @bob @carol .; do
             test $(ls $at/bob/inbox) = $name; test $(ls $at/unread/bob) = $name; test $(tail -n 1 $at/bob/inbox/$name) = $n
           done
           test $(cut -f 1 @bob/INBOX) = $name
           to=(@bob @dave .); mv @bob/bob/inbox/$name ${to[n % 3]}/bob/archive/
           for at in @bob @carol @dave .; do
             test ! -e $at/bob/inbox/$name; test -z \"$(ls $at/bob/inbox)\"; test $(ls $at/bob/archive | wc -l) = $n
             test $(tail -n 1 $at/bob/archive/$name) = $n
           done
           mkdir -p @bob/bob/tasks; echo $n > @bob/bob/tasks/a.md; test $(cat @carol/bob/tasks/a.md) = $n
         done",
    );
    assert_eq!(scene.rules(), [""; 0]);
}

#[test]
fn eight_writers_of_one_name_at_four_desks_deliver_4000_messages_with_the_right_senders() {
    for scene in [Scene::new(), Scene::under(BLIND, &[])] {
        team(&scene);
        scene.alice(
            "for writer in {alice,bob,carol,dave}.{1,2}; do
               (for n in {1..500}; do echo $writer.$n > @${writer%.*}/bob/inbox/msg.md; done) & pids+=($!)
             done
             for pid in ${pids[@]}; do wait $pid; done",
        );
        let of = |agent| (0..1000).map(move |n| message(agent, &format!("{agent}.{}.{}", 1 + n / 500, 1 + n % 500)));
        let texts = scene.texts("bob/inbox");
        assert_eq!(texts.len(), 4000);
        assert_eq!(texts.into_iter().collect::<BTreeSet<_>>(), DESKS.into_iter().flat_map(of).collect());
    }
}

#[test]
fn a_desk_works_bound_alone_into_a_sandbox_that_cannot_write_the_plain_tree() {
    let scene = Scene::new();
    scene.write(format!("alice/inbox/{ONE}.md"), message("bob", "question"));
    let inside = "test ! -e ~/st/.st; test ! -w $ST_ROOT
                  echo answer > alice/inbox/re-$(cut -f 1 INBOX)
                  rm alice/inbox/* || eval \"$(tail -n 1 .st/why)\"
                  ST_ROOT=$PWD ST_AGENT=bob st message send bob -m 'from st'";
    let script = "bwrap --ro-bind / / --dev /dev --unshare-all --tmpfs ~/st --bind @alice ~/st/desk \
                  --tmpfs ~/st/desk/.git --ro-bind /dev/null ~/st/desk/.bashrc --chdir ~/st/desk bash -ec \"$INSIDE\"
                  rmdir @alice/.git; rm @alice/.bashrc";
    scene.anonymous(script).env("INSIDE", inside).run().ok();
    assert_eq!(scene.texts("bob/inbox"), [crate::reply("alice", ONE, "answer"), message("alice", "from st")]);
    assert_eq!(scene.names("alice/archive"), [format!("{ONE}.md")]);
}

#[test]
fn placeholders_stay_empty_unlisted_and_out_of_the_tree() {
    let scene = Scene::new();
    for at in [".", "@alice"] {
        let run = |script: &str| scene.anonymous(&format!("cd {at}; {script}")).run();
        run("before=$(ls -A); mkdir .git; touch .env; test -d .git -a -f .env; test \"$(ls -A)\" = \"$before\"").ok();
        run("test ! -e ~/st/@bob/.git; test ! -s .env; cat .env; ls .git").ok();
        for script in ["echo x > .env", "truncate -s 1 .env", "touch .git/x", "mkdir .git/x", "mv .env .other"] {
            run(script).fails(1, "Operation not permitted");
        }
        assert_eq!(scene.names(""), ["alice", "bob"]);
        run("rmdir .git; rm .env; test ! -e .git -a ! -e .env; touch .git; rm .git").ok();
    }
}

#[test]
fn what_a_sandbox_mounted_stays_when_an_open_message_is_archived() {
    for at in [".", "@alice"] {
        let scene = Scene::new();
        scene.write(format!("bob/inbox/{ONE}.md"), message("alice", "hi"));
        let script = "mkdir .git; mount -t tmpfs cover .git; touch .git/kept; exec 3< bob/inbox/$ONE.md
                      mv $ST_ROOT/bob/inbox/* $ST_ROOT/bob/archive/; ls bob/inbox .git; cat <&3";
        let seen = scene.anonymous(&format!("cd {at}; unshare -m bash -ec '{script}'")).run().ok();
        assert_eq!(seen, format!(".git:\nkept\n\nbob/inbox:\n{}", message("alice", "hi")));
    }
}

#[test]
fn search_tools_find_each_message_once() {
    let scene = Scene::new();
    assert_eq!(scene.alice("cd @alice; echo needle > alice/inbox/x.md; sync .; rg -l needle . | wc -l"), "1\n");
}

#[test]
fn the_readme_is_short_and_its_paths_work() {
    let scene = Scene::with(&[], team);
    for name in ["bob".into(), "a".repeat(48), "a".repeat(254)] {
        let readme = scene.alice(&format!("mkdir -p {name}; cat @{name}/README.md"));
        assert!(readme.len() <= 3200 && readme.contains(&format!("desk of {name}\n")), "{readme}");
    }
    let readme = scene.alice("cat @dave/README.md");
    let paths: Vec<_> = readme.lines().filter_map(|line| line.strip_prefix("    ")?.split(' ').next()).collect();
    scene.write(format!("dave/inbox/{ONE}.md"), "---\nfrom: alice\njob: greet\n---\nhi\n");
    let fill = |path: &str| {
        path.replace("<file>", "$ONE.md").replace("<id>", ONE).replace("<words>", "hi").replace("<queue>", "bob")
    };
    let (written, read): (Vec<&str>, Vec<&str>) = (paths.iter().copied())
        .filter(|path| path.contains('/') || ["INBOX", "SENT", "BOARD"].contains(path))
        .partition(|path| path.contains("inbox/") && !path.ends_with("inbox/<file>"));
    assert!(written.len() >= 5 && read.len() >= 9, "{paths:?}");
    written.iter().for_each(|path| _ = scene.alice(&format!("cd @dave; echo hi > {}", fill(path))));
    for path in read.iter().filter(|path| !path.contains("done")) {
        assert!(!scene.alice(&format!("cd @dave; cat {}", fill(path))).is_empty(), "{path}");
    }
    let archive = readme.lines().find(|line| line.starts_with("    mv ")).unwrap().replace("<id>", ONE);
    scene.alice(&format!("cd @dave; {archive}; cat .st/done/$ONE.md"));
    assert_eq!(scene.rules(), [""; 0]);
}

#[test]
fn rmdir_removes_only_an_agent_that_holds_no_file() {
    let scene = Scene::with(&[], team);
    scene.alice("mkdir -p @carol/carol/context/decisions; ls @alice/{carol,dave}/inbox; rmdir carol @alice/dave");
    scene.alice("for path in carol @carol @alice/carol dave @dave; do test ! -e $path; done");
    scene.shell("alice", "echo hi > @alice/carol/inbox/x.md").run().fails(1, "carol/inbox/x.md");
    assert_eq!(scene.names(""), ["alice", "bob"]);
    scene.shell("alice", "echo hi > bob/inbox/x.md; rmdir bob").run().fails(1, "Operation not permitted");
    scene.shell("alice", "echo busy > alice/status; rmdir alice").run().fails(1, "Operation not permitted");
    assert_eq!(
        (scene.texts("bob/inbox").len(), scene.names("alice")),
        (1, ["archive", "inbox", "status"].map(String::from).into())
    );
}
