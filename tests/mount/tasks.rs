//! `tasks/` is an ordinary folder.

use std::collections::BTreeSet;

use rustix::process::Signal;

use crate::Scene;
use crate::support::Run;

#[test]
fn every_name_in_tasks_is_a_plain_file_at_once_and_is_listed() {
    let mut scene = Scene::with(&[], |sandbox| sandbox.write("alice/tasks/old.md~", "old.md~\n"));
    let names = ["#t.md#", ".gitignore", ".t.md.swp", "notes.txt", "old.md~", "t.md.bak", "t.md.tmp.1", "t.md~"];
    let script = format!(
        "cd alice/tasks; for name in '{}'; do echo $name > $name; cmp $name $ST_ROOT/alice/tasks/$name; done; ls -A",
        names.join("' '")
    );
    assert_eq!(scene.alice(&script).lines().collect::<Vec<_>>(), names);
    for script in ["echo x >> t.md~", "echo x > .new", "rm .gitignore", "mv t.md.bak t.md"] {
        scene.shell("bob", &format!("cd alice/tasks; {script}")).run().fails(1, "Permission denied");
    }
    scene.anonymous("rm alice/tasks/t.md~").run().fails(1, "Permission denied");
    scene.alice("cd alice/tasks; mv t.md~ t.md; mv t.md t.md~; echo x > .gone; rm .gone");
    assert_eq!((scene.set_aside(), scene.waiting("alice")), (vec![], vec![]));

    scene.mount.stop(Signal::KILL);
    assert_eq!(scene.names("alice/tasks"), names);
    assert!(names.iter().all(|name| scene.read(format!("alice/tasks/{name}")) == format!("{name}\n")));
}

#[test]
fn appends_to_one_task_through_two_mounts_are_all_kept() {
    let scene = Scene::with(&[], |sandbox| sandbox.write("alice/tasks/t.md", ""));
    let _other = scene.mount_at(&scene.home.join("other"), &[]);
    scene.alice(
        "for top in ~/st ~/other $ST_ROOT; do
           (for n in {1..200}; do echo $top $n >> $top/alice/tasks/t.md; done) & pids+=($!)
           (for n in {201..5000}; do echo $top $n; done >> $top/alice/tasks/t.md) & pids+=($!)
         done
         for pid in ${pids[@]}; do wait $pid; done; cmp alice/tasks/t.md $ST_ROOT/alice/tasks/t.md",
    );
    let text = scene.read("alice/tasks/t.md");
    assert_eq!((text.lines().count(), text.lines().collect::<BTreeSet<_>>().len()), (15_000, 15_000));
}

#[test]
fn a_new_task_and_a_new_folder_honour_the_callers_umask() {
    for (umask, file, folder) in [("077", "600", "700"), ("002", "664", "775")] {
        let script = format!(
            "umask {umask}; mkdir carol alice/tasks; echo x > alice/tasks/t.md
             cd $ST_ROOT; stat -c %a alice/tasks/t.md alice/tasks carol carol/inbox"
        );
        assert_eq!(Scene::new().alice(&script), format!("{file}\n{folder}\n{folder}\n{folder}\n"));
    }
}

#[test]
fn a_file_that_is_replaced_from_below_while_open_reads_whole_as_the_old_one() {
    let scene = Scene::with(&[], |sandbox| {
        sandbox.write("alice/tasks/t.md", "");
        sandbox.write("alice/.extra/file", "");
    });
    scene.python(
        "def put(path, lines):
    text = b'---\\nstatus: todo\\n---\\n' + b'%d\\n' % lines * lines
    with open(os.environ['HOME'] + '/staged', 'wb') as staged: staged.write(text)
    os.rename(staged.name, os.environ['ST_ROOT'] + '/' + path); os.listdir('tasks/todo')
    return text
def check(fd, text, *case):
    assert (os.fstat(fd).st_size, os.pread(fd, 1 << 20, 0)) == (len(text), text), case
task = 'alice/tasks/t.md'
for path, plain in [(task, task), ('tasks/todo/alice.t.md', task), ('alice/.extra/file', 'alice/.extra/file')]:
    for before, after in [(3000, 10), (10, 3000)]:
        old_text = put(plain, before); old = os.open(path, os.O_RDONLY)
        new_text = put(plain, after); new = os.open(path, os.O_RDONLY)
        for fd, text in [(old, old_text), (new, new_text), (old, old_text)]: check(fd, text, path, before, fd == old)
        os.close(old); os.close(new)",
    );
}

#[test]
fn the_board_reads_the_usual_spellings_and_hides_no_task() {
    let scene = Scene::with(&[], |sandbox| {
        for (name, status) in ["To Do", "In Progress", "Completed", "On Hold", "Won't Do", "未done"].iter().enumerate()
        {
            sandbox.write(format!("bob/tasks/{name}.md"), format!("---\nstatus: {status}\n---\n"));
        }
    });
    assert_eq!(
        scene.alice("cd tasks; echo */*"),
        "blocked/bob.3.md doing/bob.1.md done/bob.2.md other/bob.5.md todo/bob.0.md won-t-do/bob.4.md\n"
    );
}
