//! A real mount, called by real processes.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use rustix::process::Signal;

use crate::reference::{Caller, Mode};
use crate::run::{Answer, Subject, Time};
use crate::steps::{Call, Ending};
use crate::support::{Mount, Sandbox};

/// Makes the one system call that each line asks for, and answers with an errno and a text. Perl
/// adds no calls of its own, as a shell would. The alarm ends a hang.
const PUPPET: &str = r#"
    use POSIX; setsid; $| = 1; my ($top, %open, %kept) = @ARGV;
    sub names { join "", map "$_\n", sort grep !/^\.\.?$/, readdir shift }
    sub help {
        my ($file, $text, $is_killed) = @_;
        pipe my $from, my $to;
        my $child = fork or do { syswrite $to, syswrite($file, $text) ? 0 : $! + 0; kill 9, $$ if $is_killed; _exit 0 };
        waitpid $child, 0; sysread $from, my $errno, 9; close $_ for $from, $to; $! = $errno; !$errno
    }
    while (<STDIN>) {
        alarm 60; chomp; tr/|/\n/;
        my ($call, $one, $two, $three) = split /;/; my ($path, $text, $file) = ("$top/$one", "");
        my $worked =
            $call eq ">" ? sysopen($open{$two}, $path, O_WRONLY | O_CREAT | O_TRUNC) :
            $call eq ">>" ? sysopen($open{$two}, $path, O_WRONLY | O_CREAT | O_APPEND) :
            $call eq "<>" ? sysopen($open{$two}, $path, O_WRONLY | O_CREAT) :
            $call eq "help" ? help($open{$one}, $two, $three eq "true") :
            $call eq "seek" ? sysseek($open{$one}, $two, 0) :
            $call eq "resize" ? truncate($open{$one}, $two) :
            $call eq "write" ? syswrite($open{$one}, $two) :
            $call eq "close" ? close(delete $open{$one}) :
            $call eq "read" ? sysopen($file, $path, O_RDONLY) && defined sysread($file, $text, 1 << 20) :
            $call eq "list" ? opendir($file, $path) && defined($text = names($file)) :
            $call eq "relist" ? ($kept{$one} ||= opendir($file, $path) && $file) && rewinddir($kept{$one})
                && defined($text = names($kept{$one})) :
            $call eq "touch" ? utime(undef, undef, $path) :
            $call eq "unlink" ? unlink($path) :
            $call eq "rename" ? rename($path, "$top/$two") :
            $call eq "mkdir" ? mkdir($path) :
            $call eq "rmdir" ? rmdir($path) : die;
        my $errno = $worked ? 0 : $! + 0;
        undef $file; $text =~ tr/\n/|/; print "$errno;$text\n"; alarm 0;
    }
"#;

struct Puppet(Child, BufReader<ChildStdout>);

impl Drop for Puppet {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Mounted<'a> {
    sandbox: &'a Sandbox,
    mount: Option<Mount>,
    puppets: BTreeMap<u32, Puppet>,
}

impl<'a> Mounted<'a> {
    pub fn start(sandbox: &'a Sandbox) -> Self {
        Self { sandbox, mount: Some(mount(sandbox)), puppets: BTreeMap::new() }
    }
}

fn mount(sandbox: &Sandbox) -> Mount {
    let path = sandbox.home.join("st");
    Mount::start(sandbox.st(&["mount", "--foreground"]).arg(&path).env("ST_FSYNC", "0"), &path)
}

impl Subject for Mounted<'_> {
    fn call(&mut self, caller: Caller, call: &Call) -> Answer {
        let Puppet(child, answers) = self.puppets.entry(caller.process).or_insert_with(|| {
            let mut perl = self.sandbox.command("perl");
            perl.args(["-e", PUPPET])
                .arg(self.sandbox.home.join("st"))
                .envs(caller.agent.map(|name| ("ST_AGENT", name)));
            let mut child = perl.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            let answers = BufReader::new(child.stdout.take().unwrap());
            Puppet(child, answers)
        });
        let line = match call {
            Call::Open { path, mode: Mode::Truncate, descriptor } => format!(">;{path};{descriptor}"),
            Call::Open { path, mode: Mode::Append, descriptor } => format!(">>;{path};{descriptor}"),
            Call::Open { path, mode: Mode::Overwrite, descriptor } => format!("<>;{path};{descriptor}"),
            Call::Help { descriptor, text, is_killed } => format!("help;{descriptor};{text};{is_killed}"),
            Call::Seek(descriptor, offset) => format!("seek;{descriptor};{offset}"),
            Call::Resize(descriptor, size) => format!("resize;{descriptor};{size}"),
            Call::Relist(path) => format!("relist;{path}"),
            Call::Write(descriptor, text) => format!("write;{descriptor};{text}"),
            Call::Close(descriptor) => format!("close;{descriptor}"),
            Call::Read(path) => format!("read;{path}"),
            Call::List(path) => format!("list;{path}"),
            Call::Touch(path) => format!("touch;{path}"),
            Call::Unlink(path) => format!("unlink;{path}"),
            Call::Rename(from, to) => format!("rename;{from};{to}"),
            Call::MakeFolder(path) => format!("mkdir;{path}"),
            Call::RemoveFolder(path) => format!("rmdir;{path}"),
        };
        child.stdin.as_ref().unwrap().write_all((line.replace('\n', "|") + "\n").as_bytes()).unwrap();
        let mut answer = String::new();
        answers.read_line(&mut answer).unwrap();
        match answer.trim_end_matches('\n').split_once(';').unwrap_or_else(|| panic!("{call:?} hangs")) {
            ("0", text) => Ok(text.replace('|', "\n")),
            (errno, _) => Err(errno.parse().unwrap()),
        }
    }

    fn kill(&mut self, caller: Caller) {
        self.puppets.remove(&caller.process);
    }

    fn restart(&mut self, ending: Ending) {
        self.mount.take().unwrap().stop(if ending == Ending::Clean { Signal::TERM } else { Signal::KILL });
        self.puppets.clear();
        self.mount = Some(mount(self.sandbox));
    }

    fn settle(&mut self) {
        std::fs::File::open(self.sandbox.home.join("st")).unwrap().sync_all().unwrap();
    }

    fn clock(&mut self) -> Option<&mut dyn Time> {
        None
    }
}
