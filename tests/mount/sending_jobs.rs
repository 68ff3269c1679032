//! `job` and `after` are checked and resolved alike, whichever way a job comes in.

use crate::beside::PRELUDE;
use crate::support::{Run, Sandbox};
use crate::{ONE, Scene, THREE, TWO, message};

/// Each sends bob the text in `~/text`, and comes with a command that says why it failed.
const WAYS: [(&str, &str); 8] = [
    ("cat ~/text > @alice/bob/inbox/x.md", "cat @alice/.st/why"),
    (
        r#"while IFS= read -r line; do printf '%s\n' "$line" || exit; done < ~/text > @alice/bob/inbox/x.md"#,
        "cat @alice/.st/why",
    ),
    ("cp ~/text @alice/bob/inbox/x.tmp; mv @alice/bob/inbox/x.{tmp,md}", "cat @alice/.st/why"),
    ("cat ~/text > bob/inbox/x.md", "cat .st/why"),
    ("cp ~/text bob/inbox/x.tmp; mv bob/inbox/x.{tmp,md}", "cat .st/why"),
    ("st message send bob < ~/text", ""),
    ("XDG_STATE_HOME=~/elsewhere st message send bob < ~/text", ""),
    ("contained st message send bob < ~/text", ""),
];

fn job(keys: &str) -> String {
    format!("---\nfrom: alice\n{keys}\n---\ntext\n")
}

/// alice has sent carol the jobs `balance` and `rounding`, and bob has sent her plain mail.
fn scene(prepare: impl FnOnce(&Sandbox)) -> Scene {
    Scene::with(&[], |sandbox| {
        sandbox.write(format!("carol/inbox/{ONE}.md"), job("job: balance"));
        sandbox.write(format!("carol/inbox/{TWO}.md"), job("job: rounding"));
        sandbox.write(format!("carol/inbox/{THREE}.md"), message("bob", "hi"));
        prepare(sandbox);
    })
}

fn send(scene: &Scene, way: &str, text: &str) -> crate::support::Ran {
    std::fs::write(scene.home.join("text"), text).unwrap();
    scene.shell("alice", &format!("{PRELUDE}{way}")).run()
}

/// Every way refuses `text`, with `reason` in its explanation, and sends nothing.
fn all_refuse(scene: &Scene, text: &str, reason: &str) {
    for (way, why) in WAYS {
        let ran = send(scene, &format!("trap '{why}' EXIT; {way}"), text);
        assert!(!ran.status.success(), "{way}: {reason}");
        let said = format!("{}{}", ran.stdout, ran.stderr);
        assert!(said.contains(reason), "{way}: {said}");
    }
    assert_eq!(scene.texts("bob/inbox"), [""; 0], "{reason}");
}

#[test]
fn every_way_in_stores_after_as_file_names() {
    let scene = scene(|_| {});
    for (way, _) in WAYS {
        send(&scene, way, "---\njob: budget\nafter: [balance, cccccc]\n---\ntext\n").ok();
    }
    send(&scene, "st message send bob --job budget --after balance --after cccccc,$ONE -m text", "").ok();
    assert_eq!(scene.texts("bob/inbox"), [job(&format!("job: budget\nafter: [{ONE}.md, {THREE}.md]")).as_str(); 9]);
    assert_eq!(scene.rules(), [""; 0]);
}

#[test]
fn after_is_read_as_people_write_a_list() {
    let scene = scene(|_| {});
    let lists = [
        "after: balance, rounding",
        "after: balance rounding",
        "after: [\"balance\" 'rounding']",
        "After: \"Balance, rounding.md\"",
        "after:\n  - balance\n  - \"rounding\"",
        "after:\r\n- balance\r\n- rounding\r",
        "after: [balance,\n  rounding]",
        "after: balance\nafter: rounding",
        "after:balance;rounding",
        &format!("after: [carol/inbox/{ONE}.md, bbbbbb] # both"),
        &format!("after: {ONE} {TWO}.md balance"),
    ];
    for (sent, list) in lists.iter().enumerate() {
        send(&scene, WAYS[0].0, &format!("\n---\n{list}\n---\ntext\n")).ok();
        assert_eq!(scene.texts("bob/inbox")[sent], job(&format!("after: [{ONE}.md, {TWO}.md]")), "{list}");
    }
}

#[test]
fn a_job_that_is_written_wrongly_is_refused_at_the_command() {
    let scene = scene(|_| {});
    all_refuse(&scene, &job("job: Build the v1.2"), "as in `build-the-v1-2`");
    all_refuse(&scene, &job(&format!("job: {ONE}")), "is no id");
    for keys in ["after: [balance,\nrounding]", "after:\n* balance", "after = balance"] {
        all_refuse(&scene, &job(keys), "the whole list on one line");
    }
    all_refuse(&scene, &job("lease: soon"), "such as 90m");
    all_refuse(&scene, &job(&format!("after: {}", "balance ".repeat(1001))), "at most 1000");
    all_refuse(&scene, &job(&format!("after: [{}]", format!("{ONE}.md, ").repeat(3000))), "at most 1000");
    all_refuse(&scene, "job: budget\nafter: balance\n\ntext\n", "between two --- lines");
    all_refuse(&scene, "---\nsubject: budget\n---\n\nafter: [balance]\ntext\n", "between two --- lines");
}

#[test]
fn an_after_that_names_nothing_that_it_should_is_refused_at_the_command() {
    let scene = scene(|sandbox| {
        sandbox.write("carol/archive/1780000000004-dddddd.md", job("job: old"));
        sandbox.write("carol/inbox/1780000000005-eeeeee.md", "---\nfrom: bob\njob: his\n---\ntext\n");
        sandbox.write("carol/archive/1780000000006-ffffff.md", job("job: broken"));
        sandbox.write("carol/archive/1780000000006-ffffff.st-failed.txt", "no data\n");
        sandbox.write("carol/inbox/1780000000007-gggggg.md", job("job: later\nafter: 1780000000006-ffffff"));
    });
    all_refuse(&scene, &job("after: [rounding, balanse]"), "nearest names: balance, ");
    all_refuse(&scene, &job("after: 1780000000009-zzzzzz"), "no message has that id");
    all_refuse(&scene, &job("after: his"), "give its id: 1780000000005-eeeeee");
    all_refuse(&scene, &job("after: old"), "give its id: 1780000000004-dddddd");
    all_refuse(&scene, &job("job: balance\nafter: balance"), "cannot wait for itself");
    all_refuse(&scene, &job("job: broken\nafter: later"), "would wait for itself");
}

#[test]
fn a_file_named_by_its_id_needs_full_ids_and_stays_untouched() {
    let scene = scene(|_| {});
    let way = "cat ~/text > @alice/bob/inbox/1780000000009-zzzzzz.md";
    send(&scene, way, &job("after: balance")).fails(1, "Invalid argument");
    assert!(scene.alice("cat @alice/.st/why").contains("needs full ids"));
    send(&scene, way, &job(&format!("after: {ONE}"))).ok();
    assert_eq!(scene.texts("bob/inbox"), [job(&format!("after: {ONE}"))]);
}

#[test]
fn a_plan_is_sent_as_a_quick_series_under_one_name() {
    let scene = scene(|_| {});
    scene.alice(
        r#"cd @alice; printf -- '---\njob: j0\n---\ntext\n' > bob/inbox/x.md
        for n in $(seq 200); do printf -- "---\njob: j$n\nafter: j$((n - 1))\n---\ntext\n" > bob/inbox/x.md; done
        st message send bob --job j201 --after j200 -m text"#,
    );
    let (texts, names) = (scene.texts("bob/inbox"), scene.names("bob/inbox"));
    assert_eq!(texts.len(), 202);
    for number in 1..texts.len() {
        assert_eq!(texts[number], job(&format!("job: j{number}\nafter: [{}]", names[number - 1])));
    }
}

#[test]
fn a_name_stands_for_every_copy_of_the_newest_job() {
    let scene = scene(|_| {});
    let sent = scene.alice("st message send alice,carol --group --job balance -m text");
    send(&scene, WAYS[0].0, &job("after: balance")).ok();
    assert_eq!(scene.texts("bob/inbox"), [job(&format!("after: [{}]", sent.trim().replace('\n', ", ")))]);
}

#[test]
fn a_refused_rename_works_once_the_job_that_it_names_is_sent() {
    let scene = scene(|_| {});
    send(&scene, WAYS[2].0, &job("after: first")).fails(1, "");
    let first = scene.alice("st message send carol --job first -m text; mv @alice/bob/inbox/x.{tmp,md}");
    assert_eq!(scene.texts("bob/inbox"), [job(&format!("after: [{}]", first.trim()))]);
}

#[test]
fn a_job_whose_after_was_not_checked_is_set_aside_and_its_author_is_told() {
    let scene = scene(|_| {});
    scene.python(
        r"
file = os.open('@alice/bob/inbox/x.md', os.O_WRONLY | os.O_CREAT)
os.write(file, b'---\nafter: aaaaaa\n---\ntext\n')
os.pwrite(file, b'---\nafter: bbbbbb', 0)
os.close(file)",
    );
    scene.alice("printf 'after: balance' > @alice/bob/inbox/y.md");
    assert_eq!(scene.texts("bob/inbox"), [""; 0]);
    assert_eq!((scene.set_aside().len(), scene.texts("alice/inbox").len()), (2, 2));
}

#[test]
fn a_forwarded_job_is_plain_mail() {
    let scene = scene(|_| {});
    let text = "---\nfrom: carol\njob: budget\nafter: [nothing]\n---\ntext\n";
    for (way, _) in &WAYS[5..] {
        send(&scene, way, text).ok();
    }
    assert_eq!(scene.texts("bob/inbox"), [format!("---\nfrom: alice\n---\n{text}").as_str(); 3]);
}
