//! An agent's own files.

use crate::Scene;
use crate::support::Run;

#[test]
fn an_agent_comes_with_its_mailboxes_and_makes_its_other_folders() {
    let scene = Scene::with(&[], |sandbox| sandbox.write("dave/status", "busy\n"));
    scene.shell("carol", "mkdir carol; mkdir -p carol/{inbox,tasks,journal,resources,context/decisions}").run().ok();
    assert_eq!(scene.names("carol"), ["archive", "context", "inbox", "journal", "resources", "tasks"]);
    assert_eq!(scene.alice("ls dave dave/inbox"), "dave:\narchive\ninbox\nstatus\n\ndave/inbox:\n");
    assert_eq!(scene.names("dave"), ["status"]);
    scene.alice("echo hi > dave/inbox/x.md; mv dave/inbox/* dave/archive/");
    assert_eq!(scene.names("dave/archive").len(), 1);
}

#[test]
fn a_status_forgives_case_and_spaces_and_is_never_seen_empty() {
    let scene = Scene::new();
    for (script, expected) in [
        ("echo ' BUSY ' > alice/status", "busy"),
        ("printf away > alice/status", "away"),
        ("echo dnd | dd of=alice/status bs=1", "dnd"),
        ("sed -i s/dnd/available/ alice/status", "available"),
        ("exec 3> alice/status; test $(cat alice/status) = available; echo offline >&3", "offline"),
    ] {
        assert_eq!(scene.alice(&format!("{script}; cat alice/status")), format!("{expected}\n"), "{script}");
        assert_eq!(scene.read("alice/status"), format!("{expected}\n"));
    }
    let script = "echo busy > alice/status; touch -d -16min $ST_ROOT/alice/status; cut -f2 members/alice; touch alice/status; cut -f2 members/alice";
    assert_eq!(scene.alice(script), "unknown\nbusy\n");
}

#[test]
fn a_spoiled_status_is_undone_unless_another_writer_has_set_one_since() {
    for (meanwhile, expected) in
        [(":", "away\n"), ("echo dnd > alice/status", "dnd\n"), ("st status --set dnd", "dnd\n")]
    {
        let script = format!(
            "echo away > alice/status; exec 3> alice/status; echo busy >&3; ({meanwhile}) > /dev/null
             if echo nonsense >&3; then exit 1; fi; cat alice/status"
        );
        assert_eq!(Scene::new().alice(&script), expected, "{meanwhile}");
    }
}

#[test]
fn a_name_and_notes_are_replaced_whole() {
    let scene = Scene::new();
    let script = "echo Alice A > alice/name; echo Al > alice/name; cut -f4 members/alice
                  mkdir alice/context; cd alice/context; echo one > now.md
                  exec 3> now.md; echo two >&3; cat now.md; exec 3>&-; cat now.md
                  sed -i s/two/three/ now.md; cat now.md
                  vim -u NONE -N -es -c 'set backupskip= writebackup' -c s/three/four/ -c wq now.md; cat now.md; ls -A";
    assert_eq!(scene.alice(script), "Al\none\ntwo\nthree\nfour\nnow.md\n");
    assert_eq!((scene.texts("alice/context"), scene.rules()), (vec!["four\n".to_owned()], vec![]));
}

#[test]
fn entries_are_named_as_their_folder_names_them() {
    let scene = Scene::new();
    let said = scene.alice(
        "mkdir -p alice/{journal,resources,context/decisions}
         echo shipped > 'alice/journal/Big Day.md'; echo '- use it' > alice/context/decisions/x.md
         printf '%s\\n' https://example.com/1 'the first' > alice/resources/x.md
         st journal cat $(st journal ls); st context read --decisions; st resource read $(st resource ls)",
    );
    assert_eq!(said, "shipped\n- use it\nurl: https://example.com/1\n\nthe first\n");
    assert!(scene.names("alice/journal")[0].ends_with("-big-day.md"));
    scene.alice("rm alice/resources/*; st check");
    assert_eq!(scene.names("alice/resources"), [""; 0]);
}

#[test]
fn tasks_are_ordinary_files() {
    let scene = Scene::new();
    let script = "mkdir alice/tasks; cd alice/tasks; echo one > a.md; echo two >> a.md; chmod 600 a.md; sed -i s/one/uno/ a.md; mv a.md b.md
                  vim -u NONE -N -es -c 'set backupskip= writebackup' -c %s/two/dos/ -c wq b.md
                  cp b.md c.md; truncate -s 4 c.md; cp c.md d.md; mv d.md c.md; echo x > e.md; rm e.md; stat -c %a c.md; ls -A";
    assert_eq!(scene.alice(script).split_once('\n').unwrap().1, "b.md\nc.md\n");
    assert_eq!(scene.texts("alice/tasks"), ["uno\ndos\n", "uno\n"]);
    assert_eq!((scene.set_aside(), scene.rules()), (vec![], vec![]));
}
