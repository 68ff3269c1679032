//! A reply that is written beside a job is no job, whichever way it comes in.

use smalltalk_store::{Mail, Mailbox, MessageId};

use crate::support::Run;
use crate::{ONE, Scene, TWO, message};

/// `contained` runs a command that sees only the desk of `$ST_AGENT`.
pub const PRELUDE: &str = r#"contained() { unshare -m bash -ec 'mount -t tmpfs none $ST_ROOT; ST_ROOT=~/st/@$ST_AGENT "$@"' - "$@"; }
"#;

/// The ways in which anyone replies to the job ONE in its queue.
const BESIDE: [&str; 7] = [
    "echo hi > @$ST_AGENT/workers/inbox/re-$ONE.md",
    "echo hi > @$ST_AGENT/workers/inbox/re-all-aaaaaa.md",
    "cd @$ST_AGENT/workers/inbox; echo hi > x.tmp; mv x.tmp re-$ONE.md",
    "echo hi > workers/inbox/re-$ONE.md",
    "st message send workers --in-reply-to $ONE -m hi",
    "contained st message send workers --in-reply-to $ONE -m hi",
    "st message reply --all $ONE -m hi",
];

/// The ways in which anyone replies to it and names no recipient.
const UNADDRESSED: [&str; 3] = [
    "echo hi > @$ST_AGENT/$ST_AGENT/inbox/re-$ONE.md",
    "st message reply $ONE -m hi",
    "contained st message reply $ONE -m hi",
];

/// alice has sent the job ONE to a queue that bob serves.
fn scene() -> Scene {
    Scene::with(&[], |sandbox| {
        sandbox.store().create_agent(&"workers".parse().unwrap()).unwrap();
        sandbox.write("bob/queues", "workers\n");
        sandbox.write(format!("workers/inbox/{ONE}.md"), message("alice", "build it"));
    })
}

/// Has `agent` reply in every way, and checks that each reply is in `folder` and that there is no new job.
fn all_land_in(scene: &Scene, agent: &str, folder: &str) {
    for (before, way) in BESIDE.iter().chain(&UNADDRESSED).enumerate() {
        scene.shell(agent, &format!("{PRELUDE}{way}")).run().ok();
        let texts = scene.texts(folder);
        assert_eq!(texts.len(), before + 1, "{way}");
        assert_eq!(texts[before], crate::reply(agent, ONE, "hi"), "{way}");
        assert_eq!(scene.names("workers/inbox"), [format!("{ONE}.md")], "{way}");
    }
    assert_eq!(scene.rules(), [""; 0]);
}

#[test]
fn a_workers_reply_goes_to_the_sender() {
    all_land_in(&scene(), "bob", "alice/inbox");
}

#[test]
fn the_senders_reply_goes_to_the_holder() {
    let scene = scene();
    scene.alice("cat @bob/.st/claim/workers");
    all_land_in(&scene, "alice", "bob/inbox");
}

#[test]
fn with_no_holder_the_senders_reply_is_a_note_on_the_job() {
    let mut scene = scene();
    all_land_in(&scene, "alice", "workers/archive");
    let name = MessageId::parse(ONE).unwrap().file_name();
    let job = Mail { agent: "workers".parse().unwrap(), mailbox: Mailbox::Inbox, name };
    let notes = |scene: &Scene| Vec::from_iter(scene.store().notes_on(&job).iter().map(|note| note.name.to_string()));
    assert_eq!(notes(&scene), scene.names("workers/archive"));
    scene.mount.stop(rustix::process::Signal::TERM);
    assert_eq!(notes(&scene), scene.names("workers/archive"));
}

#[test]
fn an_attachment_goes_where_its_reply_does() {
    let scene = scene();
    scene.alice(&format!(
        "{PRELUDE}echo diff | tee ~/fix.diff @bob/workers/inbox/re-$ONE.fix.diff @alice/workers/inbox/re-$ONE.fix.diff
        st message reply $ONE -m hi --attach ~/fix.diff; contained st message reply $ONE -m hi --attach ~/fix.diff"
    ));
    let diffs = |folder| scene.texts(folder).iter().filter(|text| *text == "diff\n").count();
    assert_eq!((diffs("alice/inbox"), diffs("workers/archive")), (1, 3));
    assert_eq!(scene.names("workers/inbox").len(), 1);
}

#[test]
fn a_reply_to_other_mail_or_to_ones_own_ended_job_is_a_new_job() {
    let scene = scene();
    scene.write(format!("bob/inbox/{TWO}.md"), message("alice", "have it built"));
    scene.alice(
        "echo a > @bob/workers/inbox/re-$TWO.md; st message send workers --from bob --in-reply-to $TWO -m b
        mv @bob/workers/inbox/$ONE.md @bob/workers/archive/
        echo c > @alice/workers/inbox/re-$ONE.md; echo late > @bob/workers/inbox/re-$ONE.md",
    );
    assert_eq!(scene.texts("workers/inbox").len(), 3);
    assert_eq!(scene.texts("alice/inbox"), [crate::reply("bob", ONE, "late")]);
}

#[test]
fn a_reply_finds_a_job_by_its_name_and_inherits_nothing() {
    let scene = scene();
    scene.alice(
        "st message send workers --job build --after $ONE -m text
        echo a > @bob/workers/inbox/re-build.md; echo b > @bob/bob/inbox/re-build.md",
    );
    let job = scene.names("workers/inbox")[1].replace(".md", "");
    assert_eq!(scene.texts("alice/inbox"), ["a", "b"].map(|body| crate::reply("bob", &job, body)));
}

#[test]
fn a_reply_that_names_a_job_is_one_from_a_command_and_is_refused_as_a_file() {
    let scene = scene();
    let written = scene.shell("alice", r"printf -- '---\njob: more\n---\nx\n' > @alice/workers/inbox/re-$ONE.md").run();
    written.fails(1, "Invalid argument");
    assert!(scene.alice("cat @alice/.st/why").contains("a name that does not start with re-"));
    scene.alice("st message send workers --in-reply-to $ONE --job more -m x");
    assert_eq!((scene.texts("workers/inbox").len(), scene.names("workers/archive").len()), (2, 0));
}

#[test]
fn a_name_that_is_written_again_is_addressed_anew() {
    let scene = scene();
    scene.alice(
        "cd @alice; say() { echo $1 > workers/inbox/re-$ONE.md; sync .; }
        say note; cat ../@bob/.st/claim/workers; say held; echo ok > ../@bob/.st/finish/$ONE; say more",
    );
    assert_eq!(scene.texts("bob/inbox"), [crate::reply("alice", ONE, "held")]);
    assert_eq!(scene.texts("workers/inbox"), [crate::reply("alice", ONE, "more")]);
}

#[test]
fn a_reply_by_a_jobs_name_goes_to_its_retry_though_the_name_was_just_used() {
    let scene = scene();
    let retry = scene.alice(
        r"send() { printf -- '---\njob: build\n---\nx\n' > @alice/bob/inbox/x.md; }
        send; echo first > @bob/bob/inbox/re-build.md; echo no > @alice/.st/fail/build
        send; echo second > @bob/bob/inbox/re-build.md; basename $(cat @alice/.st/last) .md",
    );
    assert_eq!(scene.texts("alice/inbox")[1], crate::reply("bob", retry.trim(), "second"));
}

#[test]
fn a_follow_up_stays_on_the_board_when_it_is_done_and_a_note_never_shows() {
    let board = scene().alice(
        "echo note > @alice/workers/inbox/re-$ONE.md; echo ok > @bob/.st/finish/$ONE
        echo more > @alice/workers/inbox/re-$ONE.md; echo ok > @bob/.st/finish/$(basename $(cat @alice/.st/last))
        cut -f 1,2 @alice/BOARD",
    );
    assert_eq!(board, "done\tmore\ndone\tbuild it\n");
}
