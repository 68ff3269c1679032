//! Closing many files with few system calls, which saves a twentieth of reading a tree's headers.

use std::fs::File;
use std::os::fd::{AsRawFd, IntoRawFd};

use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};

/// With these and a scan's own, a process stays within its first table of descriptors. Growing that
/// takes milliseconds once there are threads.
const MOST_HELD: u64 = 32;

/// Holds files that are done with, and closes those with consecutive descriptors together.
pub(crate) struct Closer {
    held: Mutex<Vec<File>>,
    room: usize,
}

impl Closer {
    pub fn new() -> Self {
        let spare = getrlimit(Resource::Nofile).current.map_or(MOST_HELD, |limit| limit / 32);
        Self { held: Mutex::default(), room: spare.min(MOST_HELD) as usize }
    }

    pub fn close(&self, file: File) {
        let mut held = self.held.lock();
        held.push(file);
        if held.len() < self.room {
            return;
        }
        let mut files = std::mem::replace(&mut *held, Vec::with_capacity(self.room));
        drop(held);
        files.sort_unstable_by_key(File::as_raw_fd);
        while !files.is_empty() {
            let gap = files.windows(2).rposition(|pair| pair[0].as_raw_fd() + 1 != pair[1].as_raw_fd());
            close_run(files.split_off(gap.map_or(0, |gap| gap + 1)));
        }
    }
}

/// `run` has consecutive descriptors, in rising order.
#[allow(unsafe_code)]
fn close_run(run: Vec<File>) {
    let [first, .., last] = &run[..] else { return };
    // SAFETY: `run` owns every descriptor in the range, and gives them up if they were closed. Before
    // Linux 5.9 the call fails, and they are dropped as usual.
    if unsafe { libc::syscall(libc::SYS_close_range, first.as_raw_fd(), last.as_raw_fd(), 0) } == 0 {
        run.into_iter().for_each(|file| _ = file.into_raw_fd());
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::os::fd::OwnedFd;

    use super::*;

    #[test]
    fn it_closes_all_that_it_is_given_and_nothing_between() {
        let (mut reader, writer) = std::io::pipe().unwrap();
        let writer = File::from(OwnedFd::from(writer));
        let (closer, mut kept) = (Closer::new(), Vec::new());
        for number in 0..100 {
            closer.close(writer.try_clone().unwrap());
            kept.extend((number % 7 == 0).then(|| File::open("/dev/zero").unwrap()));
        }
        drop((closer, writer));
        assert_eq!(reader.read(&mut [0]).unwrap(), 0);
        assert!(kept.iter().all(|mut file| matches!(file.read(&mut [1]), Ok(1))));
    }
}
