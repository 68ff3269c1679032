//! Changes made to the plain tree while it is mounted.

use std::collections::BTreeSet;

use crate::support::{Run, eventually};
use crate::{ONE, Scene, TWO, message, reply};

#[test]
fn what_rsync_brings_shows_in_the_very_next_listing_of_every_view() {
    let scene = Scene::new();
    let script = "for n in {10..40}; do
        ls bob/inbox unread/bob by-thread .st/sent/alice > /dev/null
        id=17800000000$n-aaaaaa; mkdir -p ~/peer/{bob,new$n}/inbox
        printf '%s\\n' --- 'from: alice' --- $n | tee ~/peer/bob/inbox/$id.md > ~/peer/new$n/inbox/$id.md
        find ~/peer -exec touch -d 2020-01-01 {} +
        rsync -a ~/peer/ $ST_ROOT/
        for folder in bob/inbox unread/bob by-thread .st/sent/alice new$n/inbox unread/new$n; do ls $folder | grep $id > /dev/null; done
        test $(cut -f3 members/bob) = $((n - 9))
    done";
    scene.alice(script);
}

#[test]
fn a_resurrected_copy_is_swept_on_lookup_and_still_reads_for_a_moment() {
    let text = message("alice", "hi");
    for (script, expected) in [
        ("cat bob/inbox/$ONE.md; ls bob/inbox unread/bob | grep -c md || :", format!("{text}0\n")),
        ("ls bob/inbox", String::new()),
        ("rm bob/inbox/$ONE.md; test ! -e bob/inbox/$ONE.md", String::new()),
        ("mv bob/inbox/$ONE.md bob/archive/ 2>&1 | grep -o 'No such file' || :", "No such file\n".into()),
    ] {
        let scene = Scene::with(&[], |sandbox| sandbox.write(format!("bob/archive/{ONE}.md"), &text));
        assert_eq!(
            scene.alice(&format!("ls bob/inbox; rsync -a $ST_ROOT/bob/archive/ $ST_ROOT/bob/inbox/; {script}")),
            expected
        );
        assert_eq!((scene.texts("bob/inbox"), scene.texts("bob/archive")), (vec![], vec![text.clone()]), "{script}");
    }
}

#[test]
fn a_cached_message_follows_what_happens_to_it_below() {
    let scene = Scene::with(&[], |sandbox| sandbox.write(format!("bob/inbox/{ONE}.md"), message("alice", "hi")));
    let paths = ["bob/inbox/$ONE.md", "unread/bob/$ONE.md", "by-thread/$ONE/$ONE.md", ".st/sent/alice/$ONE.md"];
    let all = |check: &str| paths.iter().all(|path| scene.anonymous(&check.replace("{}", path)).run().status.success());
    assert!(all("grep -q hi {}"));
    scene.write(format!("bob/inbox/{ONE}.md"), message("alice", "ho"));
    eventually("the new bytes show", || all("grep -q ho {}"));
    scene.alice("st message archive bob $ONE; st message archive trim bob --keep-last 0");
    eventually("it is gone", || all("test ! -e {}"));
    scene.anonymous(&format!("cat {}", paths[0])).run().fails(1, "No such file");
}

#[test]
fn a_message_that_was_read_ahead_follows_what_happens_to_it_below() {
    let scene = Scene::with(&[], |sandbox| {
        sandbox.write(format!("bob/inbox/{ONE}.md"), message("alice", "hi"));
        sandbox.write(format!("bob/inbox/{TWO}.md"), message("alice", "hi"));
    });
    let listed = scene.alice("ls -U bob/inbox");
    let (first, next) = listed.trim_end().split_once('\n').unwrap();
    scene.alice(&format!("cat bob/inbox/{first}"));
    scene.write(format!("bob/inbox/{next}"), message("alice", "ho"));
    assert_eq!(scene.alice(&format!("ls bob/inbox > /dev/null; cat bob/inbox/{next}")), message("alice", "ho"));
}

#[test]
fn an_open_message_stays_readable_when_it_is_archived_below() {
    let scene = Scene::with(&[], |sandbox| sandbox.write(format!("bob/inbox/{ONE}.md"), message("alice", "hi")));
    let script =
        "cat bob/inbox/* > /dev/null; exec 3< bob/inbox/$ONE.md; st message archive bob $ONE; ls bob/inbox; cat <&3";
    assert_eq!(scene.alice(script), message("alice", "hi"));
}

#[test]
fn mail_that_is_archived_while_open_is_gone_for_others_at_once() {
    let scene = Scene::with(&[], |sandbox| sandbox.write(format!("bob/inbox/{ONE}.md"), message("alice", "hi")));
    // With a desk in use, as on an old kernel, no cached name can be dropped.
    let script = "cd @bob; exec 3< bob/inbox/$ONE.md; mv $ST_ROOT/bob/{inbox/$ONE.md,archive}; ls bob/inbox
                  env test ! -e bob/inbox/$ONE.md 3<&-; cat <&3";
    assert_eq!(scene.alice(script), message("alice", "hi"));
}

#[test]
fn a_listing_under_way_neither_skips_nor_repeats_what_stayed() {
    let name = |n: u32| format!("{}-aaaaaa.md", 1_780_000_000_000_u64 + u64::from(n));
    let scene =
        Scene::with(&[], |sandbox| (0..3000).for_each(|n| sandbox.write(format!("bob/inbox/{}", name(n)), "x")));
    let folder = scene.mount.path.join("bob/inbox");
    assert_eq!(crate::support::names_in(&folder).len(), 3000);
    let mut seen = Vec::new();
    for (count, entry) in (0..).zip(std::fs::read_dir(&folder).unwrap()) {
        seen.push(entry.unwrap().file_name().into_string().unwrap());
        if count % 100 == 0 && count < 3000 {
            std::fs::remove_file(scene.root.join("bob/inbox").join(name(count))).unwrap();
            scene.write(format!("bob/inbox/{}", name(count + 5000)), "x");
            assert_eq!(crate::support::names_in(&folder), scene.names("bob/inbox"));
        }
    }
    let unique: BTreeSet<_> = seen.iter().collect();
    assert_eq!(unique.len(), seen.len());
    assert!((0..3000).filter(|n| n % 100 != 0).all(|n| unique.contains(&name(n))));
    assert_eq!(crate::support::names_in(&folder), scene.names("bob/inbox"));
}

#[test]
fn a_reply_that_comes_before_its_parent_joins_it() {
    let scene = Scene::new();
    scene.write(format!("alice/inbox/{TWO}.md"), reply("bob", ONE, "yes"));
    assert_eq!(scene.alice("ls by-thread; grep -c '^##' by-thread/$TWO/transcript"), format!("{TWO}\n1\n"));
    scene.write(format!("bob/archive/{ONE}.md"), "---\nfrom: alice\nsubject: Ship it?\n---\nwell?\n");
    let expected = format!("{ONE}-ship-it\n{ONE}.md\n{TWO}.md\ntranscript\n2\n");
    assert_eq!(scene.alice("ls by-thread; ls by-thread/$TWO/; grep -c '^##' by-thread/$TWO/transcript"), expected);
}

#[test]
fn two_mounts_of_one_root_work_side_by_side() {
    let scene = Scene::new();
    let _other = scene.mount_at(&scene.home.join("other"), &[]);
    let script = "ls ~/other/bob/inbox; echo hi > bob/inbox/x.md; sync bob/inbox; mv ~/other/bob/inbox/* ~/other/bob/archive/; ls bob/inbox; cat bob/archive/*";
    assert_eq!(scene.alice(script), message("alice", "hi"));
}

#[test]
fn a_rewound_listing_shows_new_mail() {
    let program = r#"
        my @folders = map { opendir(my $folder, $_) or die "$_: $!"; $folder } qw(unread/bob bob/inbox by-thread .st/sent/alice);
        sub counts { join(" ", map { rewinddir $_; scalar grep /^\d/, readdir $_ } @folders) }
        for my $send ("true", "echo hi > bob/inbox/x.md", "st message send bob hi", "true", "echo hi > bob/inbox/x.md") {
            `$send`;
            # A rewind asks the mount nothing until that has heard of a change from below.
            1 until $send !~ /^st/ || counts() eq "3 3 3 3";
            print counts(), "\n";
        }"#;
    let scene = Scene::with(&[], |sandbox| sandbox.write(format!("bob/inbox/{ONE}.md"), message("alice", "hi")));
    assert_eq!(scene.shell("alice", "perl").run_with(program).ok(), "1 1 1 1\n2 2 2 2\n3 3 3 3\n3 3 3 3\n4 4 4 4\n");
}
