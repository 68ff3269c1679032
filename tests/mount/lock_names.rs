//! One file has one lock, however its path is spelled.

use std::io::Write;

use serde_json::{Value, json};

use crate::Scene;
use crate::support::{Run, eventually};

/// Two repositories, a worktree of the first, a link into it, and a folder that is in none.
pub fn projects() -> Scene {
    let scene = Scene::new();
    let script = "for name in one two loose; do mkdir -p $name/src; touch $name/src/a.rs; done
        git init -q two; git init -q one; cd one; git add .; git -c user.name=a -c user.email=a@b commit -qm first
        git worktree add -q ../branch; ln -s one/src ../link";
    scene.bash(script).run().ok();
    scene
}

/// Runs `st lock` in a folder of the home, directly and with the plain tree out of reach.
fn lock(scene: &Scene, agent: &str, is_confined: bool, folder: &str, words: &str) -> crate::support::Ran {
    let confine = if is_confined { "bwrap --dev-bind / / --tmpfs $ST_ROOT env ST_ROOT=$HOME/st" } else { "" };
    scene.shell(agent, &format!("cd ~/{folder}; {confine} st lock {words}")).run()
}

fn held(scene: &Scene) -> Vec<(String, Option<String>)> {
    let short = |text: String| text.replace(scene.home.to_str().unwrap(), "~");
    let locks = scene.store().holds().unwrap().locks().unwrap().into_iter();
    locks.map(|lock| (short(lock.name.to_string()), lock.repository.map(short))).collect()
}

#[test]
fn each_spelling_takes_and_frees_the_same_lock() {
    let scene = projects();
    let one = Some("~/one");
    for (folder, typed, name, repository) in [
        ("one", "src/a.rs", "src/a.rs", one),
        ("", "~/one/src/a.rs", "src/a.rs", one),
        ("one/src", "a.rs", "src/a.rs", one),
        ("one", "src/../src/a.rs", "src/a.rs", one),
        ("branch/src", "a.rs", "src/a.rs", one),
        ("", "link/a.rs", "src/a.rs", one),
        ("link", "../src/", "src", one),
        ("one/src", "new/../b.rs", "src/b.rs", one),
        ("branch", "./", "~/one", one),
        ("one/src", "deploy", "deploy", one),
        ("one/src", "src%2Fa.rs", "src/a.rs", one),
        ("st/@alice", "src/../src/a.rs", "src/a.rs", None),
        ("st/@alice", "bob", "bob", None),
        ("loose/src", "a.rs", "~/loose/src/a.rs", None),
        ("loose", "src/../src/b.rs", "~/loose/src/b.rs", None),
    ] {
        for is_confined in [false, true] {
            lock(&scene, "alice", is_confined, folder, &format!("add {typed}")).ok();
            assert_eq!(held(&scene), [(name.into(), repository.map(String::from))], "{typed} in {folder}");
            lock(&scene, "alice", is_confined, folder, &format!("rm {typed}")).ok();
        }
    }
    scene.alice("mkdir .st/locks/src%2Fa.rs");
    lock(&scene, "bob", false, "branch/src", "add a.rs").fails(1, "the lock src/a.rs is held by alice");
}

#[test]
fn a_lock_is_freed_by_its_listed_name_and_after_its_file_came_or_went() {
    let scene = projects();
    scene.alice("cd ~/one/src; st lock add a.rs; st lock rm src/a.rs; st lock add a.rs b.rs; mv a.rs b.rs; st lock rm a.rs b.rs");
    assert_eq!(held(&scene), []);
}

#[test]
fn mcp_resolves_a_path_from_the_servers_folder() {
    let scene = projects();
    let mut server = scene.st_as("alice", &["mcp", "--all-tools"]).current_dir(scene.home.join("one/src")).start();
    let mut stdin = server.take_stdin();
    let mut call = |id: usize, tool: &str, arguments: Value| {
        let call = json!({"name": tool, "arguments": arguments});
        writeln!(stdin, "{}", json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": call})).unwrap();
        eventually("the tool has answered", || server.stdout().lines().count() == id);
    };
    call(1, "st_lock_add", json!({"names": ["a.rs"]}));
    assert_eq!(held(&scene), [("src/a.rs".into(), Some("~/one".into()))]);
    call(2, "st_lock_rm", json!({"name": scene.home.join("branch/src/a.rs")}));
    assert_eq!(held(&scene), []);
}

#[test]
fn a_lock_covers_what_is_under_it_in_its_own_repository() {
    let scene = projects();
    scene.alice("mkdir .st/locks/docs%2Fa.md; cd ~/one; st lock add src ~/loose/src");
    let against = |agent: &str, path: &str| {
        let client = smalltalk_store::Client::new(scene.store()).acting_as(agent.parse().unwrap());
        client.lock_against(&scene.home.join(path), &scene.home).unwrap().map(|(_, holder)| holder.to_string())
    };
    for path in ["one/src/a.rs", "branch/src/new/b.rs", "link/a.rs", "loose/src/a.rs", "two/docs/a.md"] {
        assert_eq!((against("bob", path), against("alice", path)), (Some("alice".into()), None), "{path}");
    }
    for path in ["two/src/a.rs", "one/src2/a.rs", "one/README.md", "loose/a.rs"] {
        assert_eq!(against("bob", path), None, "{path}");
    }
}

#[test]
fn mkdir_refuses_another_spelling_and_gives_the_name() {
    let scene = projects();
    for typed in [".%2Fsrc%2Fa.rs", "src%2F..%2Fsrc%2Fa.rs", "a.rs", "${HOME//\\//%2F}%2Fone%2Fsrc%2Fa.rs"] {
        let why = scene.alice(&format!("cd ~/one/src; ! mkdir ~/st/@alice/.st/locks/{typed}; cat ~/st/@alice/.st/why"));
        assert!(why.ends_with(".st/locks/src%2Fa.rs\n") || why.ends_with(".st/locks/src%2Fa.rs'\n"), "{typed}: {why}");
        assert_eq!(held(&scene), []);
    }
}

#[test]
fn a_path_that_is_locked_in_a_second_repository_stays_locked_in_the_first() {
    let scene = projects();
    for is_confined in [false, true] {
        ["one", "two", "two"]
            .iter()
            .for_each(|folder| _ = lock(&scene, "alice", is_confined, folder, "add src/a.rs").ok());
        assert_eq!(held(&scene), [("src/a.rs".into(), None)]);
        lock(&scene, "alice", is_confined, "one", "rm src/a.rs").ok();
    }
}

#[test]
fn two_agents_never_have_a_folder_and_a_file_in_it() {
    let scene = projects();
    for (first, second) in [("src", "src/a.rs"), ("src/a.rs", "src"), ("src/a.rs", "./")] {
        lock(&scene, "alice", false, "one", &format!("add {first}")).ok();
        for is_confined in [false, true] {
            let refusal = format!("the lock {first} is held by alice");
            lock(&scene, "bob", is_confined, "branch", &format!("add {second}")).fails(1, &refusal);
        }
        lock(&scene, "bob", false, "two", &format!("add {second}")).ok();
        lock(&scene, "bob", false, "two", &format!("rm {second}")).ok();
        lock(&scene, "alice", false, "one", &format!("add {second}")).ok();
        lock(&scene, "alice", false, "one", &format!("rm {first} {second}")).ok();
    }
}
