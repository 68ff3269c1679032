//! A socket that carries whole messages, and their files.

use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::packing::{pack, unpack};

/// The most files that the kernel passes at once.
const MOST_FILES: usize = 253;
const SPACE: usize = rustix::cmsg_space!(ScmRights(MOST_FILES));
/// The other end may be stopped.
const SEND_LIMIT: Duration = Duration::from_secs(5);

/// A message is its length in eight bytes, and then its bytes. Each batch of its files goes with one of those.
#[derive(Debug)]
pub(crate) struct Channel {
    stream: UnixStream,
    sending: Mutex<()>,
}

impl Channel {
    pub fn new(socket: impl Into<OwnedFd>) -> io::Result<Self> {
        let stream = UnixStream::from(socket.into());
        stream.set_write_timeout(Some(SEND_LIMIT))?;
        Ok(Self { stream, sending: Mutex::default() })
    }

    /// A channel, and the socket at its other end.
    pub fn pair() -> io::Result<(Self, OwnedFd)> {
        let (own, other) = UnixStream::pair()?;
        Ok((Self::new(own)?, other.into()))
    }

    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        let mut bytes = vec![0; 8];
        let files = pack(&mut bytes, message)?;
        let length = bytes.len() as u64 - 8;
        bytes[..8].copy_from_slice(&length.to_le_bytes());
        let files: Vec<_> = files.iter().map(|file| file.as_fd()).collect();
        let mut batches = files.chunks(MOST_FILES);
        let mut rest = &bytes[..];
        let _turn = self.sending.lock();
        while !rest.is_empty() {
            let mut space = [MaybeUninit::uninit(); SPACE];
            let mut control = SendAncillaryBuffer::new(&mut space);
            batches.next().map(|batch| control.push(SendAncillaryMessage::ScmRights(batch)));
            let part = [IoSlice::new(if batches.len() > 0 { &rest[..1] } else { rest })];
            rest = &rest[retry_on_intr(|| sendmsg(&self.stream, &part, &mut control, SendFlags::NOSIGNAL))?..];
        }
        Ok(())
    }

    /// Fails with `UnexpectedEof` once the other end is closed, and with `WouldBlock` when `limit` has passed.
    pub fn receive<T: DeserializeOwned>(&self, limit: Option<Duration>) -> io::Result<T> {
        self.stream.set_read_timeout(limit)?;
        let mut files = Vec::new();
        let mut length = [0; 8];
        self.fill(&mut length, &mut files)?;
        let mut bytes = vec![0; u64::from_le_bytes(length) as usize];
        self.fill(&mut bytes, &mut files)?;
        unpack(&bytes, files)
    }

    fn fill(&self, mut bytes: &mut [u8], files: &mut Vec<Arc<File>>) -> io::Result<()> {
        while !bytes.is_empty() {
            let mut space = [MaybeUninit::uninit(); SPACE];
            let mut control = RecvAncillaryBuffer::new(&mut space);
            let receive =
                || recvmsg(&self.stream, &mut [IoSliceMut::new(bytes)], &mut control, RecvFlags::CMSG_CLOEXEC);
            let received = retry_on_intr(receive)?;
            for message in control.drain() {
                if let RecvAncillaryMessage::ScmRights(batch) = message {
                    files.extend(batch.map(|file| Arc::new(file.into())));
                }
            }
            if received.flags.contains(ReturnFlags::CTRUNC) {
                return Err(rustix::io::Errno::MFILE.into());
            }
            if received.bytes == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            bytes = &mut bytes[received.bytes..];
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;
    use crate::wire::Passed;

    #[test]
    fn files_arrive_in_their_places_however_many_and_stay_shared() {
        let (sender, other) = Channel::pair().unwrap();
        let numbered = |number: u16| {
            let file = tempfile::tempfile().unwrap();
            file.write_all_at(&number.to_le_bytes(), 0).unwrap();
            Passed::new(file)
        };
        let mut files: Vec<_> = (0..300).map(numbered).collect();
        files.push(files[7].clone());
        sender.send(&files).unwrap();
        sender.send(&"next").unwrap();
        drop((sender, files));

        let receiver = Channel::new(other).unwrap();
        let files: Vec<Passed> = receiver.receive(None).unwrap();
        for (number, file) in (0..300u16).zip(&files) {
            assert_eq!(smalltalk_store::read_at(&file.0, 0, 2).unwrap(), number.to_le_bytes());
        }
        assert_eq!([&files[6], &files[7]].map(|file| Arc::strong_count(&file.0)), [1, 2]);
        assert_eq!(receiver.receive::<String>(None).unwrap(), "next");
        assert_eq!(receiver.receive::<String>(None).unwrap_err().kind(), ErrorKind::UnexpectedEof);
    }
}
