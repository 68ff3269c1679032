//! `st completions`, in the real shells.

use crate::support::{Run, Sandbox};

#[test]
fn bash_completes_verbs_aliases_flags_and_values() {
    let sandbox = Sandbox::new();
    for (line, expected) in [
        ("st mem", "members"),
        ("st msg archive tr", "trim"),
        ("st message send --att", "--attach"),
        ("st status --set dn", "dnd"),
        ("st task new --priority hi", "high"),
        ("st task status a.md bl", "blocked"),
        ("st completions fi", "fish"),
    ] {
        let script = format!(
            "eval \"$(st completions bash)\"; COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _st st \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo \"${{COMPREPLY[@]}}\""
        );
        assert_eq!(sandbox.bash(&script).run().ok().trim(), expected, "{line}");
    }
}

#[test]
fn fish_completes_verbs_aliases_flags_and_values() {
    let sandbox = Sandbox::new();
    for (line, expected) in [
        ("st mem", "members"),
        ("st msg archive trim --older", "--older-than"),
        ("st status --set dn", "dnd"),
        ("st task status a.md bl", "blocked"),
        ("st completions zs", "zsh"),
    ] {
        let script = format!("st completions fish | source; complete -C '{line}'");
        let offered = sandbox.command("fish").args(["--no-config", "-c", &script]).run().ok();
        assert!(offered.starts_with(expected), "{line}: {offered}");
    }
}

#[test]
fn zsh_loads_its_script() {
    let sandbox = Sandbox::new();
    let script = sandbox.run("", "completions zsh").ok();
    assert!(script.starts_with("#compdef st\n") && script.contains("(todo doing done blocked)"));
    let load = "autoload -U compinit; compinit -u -D; source <(st completions zsh); echo $_comps[st]";
    sandbox.command("zsh").args(["-f", "-c", load]).run().prints("_st\n", "");
}

#[test]
fn a_missing_or_unknown_shell_exits_2() {
    let sandbox = Sandbox::new();
    sandbox.run("", "completions").fails(2, "usage: st completions");
    sandbox.run("", "completions csh").fails(2, "st completions: unknown shell: csh\n\nusage:");
}
