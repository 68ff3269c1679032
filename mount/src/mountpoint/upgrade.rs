//! Asking a daemon to hand its mount to this program.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use smalltalk_store::mounts::{Answer, Question, socket_path};
use smalltalk_store::{Dir, FileName, MessageId};

use super::{Health, find};
use crate::model::{DaemonFacts, SUCCESSOR};
use crate::slow::spawn;
use crate::{Error, Result};

/// Longer than all of the daemon's own limits together. It may be stopped meanwhile.
const ANSWER_LIMIT: Duration = Duration::from_mins(6);
const KNOCK_EVERY: Duration = Duration::from_millis(2);

/// Makes this program the daemon of the mount at the [absolute](super::absolute) `path`. Returns what the daemon
/// before it said of itself, once the new one answers.
pub fn upgrade(path: &Path) -> Result<DaemonFacts> {
    let mounted = find(path)?.ok_or_else(|| Error::NotMounted(path.into()))?;
    if mounted.health() == Health::Dead {
        return Err(Error::Dead(path.into()));
    }
    let before = mounted.daemon()?;
    let failed = |cause: String| Error::Failed("upgrade", path.into(), cause);
    let spool = Path::new(&before.spool);
    let link = FileName::new(format!("{SUCCESSOR}{}", MessageId::fresh()?))?;
    let program = std::env::current_exe().map_err(|error| failed(format!("cannot tell where this st is: {error}")))?;
    std::os::unix::fs::symlink(program, spool.join(&link)).map_err(|error| {
        let cure = match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "make room there",
            _ => "run this as the user who mounted it, outside any sandbox",
        };
        failed(format!("its local state cannot be written ({error}); {cure}"))
    })?;

    // The daemon can stop reading only at a STATFS.
    let (knocking, done) = mpsc::channel::<()>();
    let top = path.to_owned();
    let answer = spawn("knock", move || {
        while done.recv_timeout(KNOCK_EVERY) == Err(RecvTimeoutError::Timeout) {
            let _ = rustix::fs::statvfs(&top);
        }
    })
    .map(|()| ask(spool, link.clone()));
    drop(knocking);
    let _ = std::fs::remove_file(spool.join(&link));
    match answer? {
        Ok(Answer::Upgraded(Ok(()))) if mounted.daemon()?.is_this_program() => Ok(before),
        Ok(Answer::Upgraded(Err(cause))) => Err(failed(format!("{cause}. The old daemon goes on serving"))),
        _ => Err(failed("its daemon ended or fell silent meanwhile; see `st doctor`, and try again".into())),
    }
}

fn ask(spool: &Path, link: FileName) -> io::Result<Answer> {
    let spool = Dir::open(spool).map_err(io::Error::other)?.ok_or(ErrorKind::NotFound)?;
    let mut stream = UnixStream::connect(socket_path(&spool))?;
    stream.set_read_timeout(Some(ANSWER_LIMIT))?;
    stream.write_all(&Question::Upgrade(link, DaemonFacts::own_program()?).encode().unwrap_or_default())?;
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer)?;
    Ok(serde_json::from_slice(&answer)?)
}
