//! `worktree: true`.

use crate::crew::Crew;

const TEAM: &str =
    "agents:\n  dev: {run: 'pwd > ~/$ST_AGENT.dir; exec sleep 600', count: 2, worktree: yes, dir: src}\n";

#[test]
fn a_worktree_is_made_once_stays_out_of_git_status_and_shares_locks() {
    let crew = Crew::new(TEAM);
    crew.write("src/main.c", "");
    crew.write("../.gitconfig", "[user]\nname = Sam\nemail = sam@example.com\n");
    crew.sh("git init -q; st team up").fails(1, "team.yaml:2: a worktree starts from a commit");
    crew.sh("git add .; git commit -qm one; git branch st/dev-2; git commit -qm two --allow-empty; st team up").ok();
    let [one, two] = ["dev-1.dir", "dev-2.dir"].map(|name| crew.noted(name));
    assert_eq!(one, format!("{}/.st-worktrees/dev-1/src", crew.folder.display()));
    let head = |dir: &str| crew.sh(&format!("cd {dir}; git branch --show-current; git log -1 --format=%s")).ok();
    assert_eq!([head(&one), head(&two)], ["st/dev-1\ntwo\n", "st/dev-2\none\n"]);
    assert_eq!(crew.sh("git status --porcelain").ok(), "");

    crew.sh(&format!("cd {one}; ST_AGENT=dev-1 st lock add main.c; echo draft > main.c")).ok();
    crew.sh(&format!("cd {two}; ST_AGENT=dev-2 st lock add main.c")).fails(1, "dev-1");
    // The copy of the file in a worktree is no other team.
    assert_eq!(crew.sh(&format!("cd {one}/..; st team down")).ok(), "dev-1\tstopped\ndev-2\tstopped\n");

    crew.sh(&format!("cd {two}; git commit -qm three --allow-empty; cd ~/app; rm -r .st-worktrees/dev-2; st team up"))
        .ok();
    assert_eq!(crew.sh(&format!("cat {one}/main.c")).ok(), "draft\n");
    assert_eq!(head(&two), "st/dev-2\nthree\n");
}
