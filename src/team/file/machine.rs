//! Whether this machine has what a member needs. None of the file's commands is run to find out.

use std::path::Path;
use std::process::{Command, Stdio};

use rustix::fs::{Access, access};
use smalltalk_store::text::shell_path;

use super::member::{Member, Program, with_home};

/// The key that asks for something missing, and the problem.
pub fn lack(member: &Member) -> Option<(&'static str, String)> {
    if !member.dir.is_dir() {
        return Some(("dir", format!("there is no folder {}; make it, or name another", shell_path(&member.dir))));
    }
    match &member.program {
        Program::Harness { harness, .. } => (!shell_finds(harness.program, member)).then(|| {
            let cure = format!("`npm install -g {}` installs it", harness.package);
            ("harness", format!("{} is not installed, or not on PATH; {cure}", harness.program))
        }),
        Program::Run(line) => {
            let program = first_program(line)?;
            let problem = if program.contains('/') {
                let path = member.dir.join(with_home(&program));
                let cure = if path.is_file() { "`chmod +x` makes it one" } else { "there is no such file" };
                (!is_program(&path)).then(|| format!("{} is no program; {cure}", shell_path(&path)))
            } else {
                let is_here = member.dir.join(&program).is_file();
                let cure = if is_here { format!("write ./{program}") } else { "install it, or give its path".into() };
                (!shell_finds(&program, member)).then(|| format!("{program} is not on PATH; {cure}"))
            };
            Some(("run", problem?))
        }
    }
}

fn is_program(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}

/// The first command's name, unless only running the line would tell it.
fn first_program(line: &str) -> Option<String> {
    let is_plain = |word: &String| {
        let is_special = |c| "$`(){<>;|&*?[".contains(c);
        !word.contains(is_special) && !word.starts_with('-') && !word.starts_with("PATH=")
    };
    let mut words = shlex::Shlex::new(line);
    let program = words.by_ref().take_while(is_plain).find(|word| word != "exec" && !word.contains('='))?;
    let is_function = words.next().is_some_and(|next| next.starts_with('('));
    (!is_function).then_some(program)
}

/// The shell also knows its own commands, such as `cd` and `while`.
fn shell_finds(name: &str, member: &Member) -> bool {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", r#"command -v -- "$1""#, "sh", name]).current_dir(&member.dir);
    shell.envs(member.env.iter().filter(|(name, _)| name == "PATH").cloned());
    shell.stdin(Stdio::null()).output().is_ok_and(|output| output.status.success())
}

#[cfg(test)]
mod tests {
    use super::first_program;

    #[test]
    fn a_program_is_named_only_where_the_line_leaves_no_doubt() {
        for line in ["work a", "A=1 exec 'work' | tee $LOG", "# a note\nwork"] {
            assert_eq!(first_program(line).as_deref(), Some("work"), "{line}");
        }
        for line in ["data=$(cat a b) work", "PATH=bin work", "$EDITOR x", "(work)", "f () { :; }", "exec -a x work"] {
            assert_eq!(first_program(line), None, "{line}");
        }
    }
}
