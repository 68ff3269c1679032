//! The core behind its lock, with the requests that wait on it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering, fence};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::io::Errno;

use crate::core::{About, Core, Fault, Reply, Wait};
use crate::procfs::is_being_killed;

/// How long the housekeeper rests between rounds, so that a burst of events is taken in batches.
const REST: Duration = Duration::from_millis(1);
/// The same, while no request waits.
const LONG_REST: Duration = Duration::from_millis(8);

pub(crate) struct Shared {
    state: Mutex<State>,
    /// Spares the courier the lock while nobody waits for it.
    may_have_parked: AtomicBool,
}

struct State {
    core: Core,
    parked: Vec<Parked>,
}

/// Answers a request: from the core, or with the reason why it was given up.
type Answer = Box<dyn FnOnce(Reply<&mut Core>) + Send>;

/// A request of the kernel's, which a signal to its thread can interrupt.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub number: u64,
    pub thread: u32,
}

struct Parked {
    request: Option<Origin>,
    wait: Wait,
    answer: Answer,
}

/// A panic fails one request, whose dropped reply says `EIO`, and leaves the mount up.
pub(crate) fn contain(work: impl FnOnce()) {
    let _ = catch_unwind(AssertUnwindSafe(work));
}

impl Shared {
    pub fn new(core: Core) -> Self {
        Self { state: Mutex::new(State { core, parked: Vec::new() }), may_have_parked: AtomicBool::new(false) }
    }

    /// Works on the core at once.
    pub fn with<T>(&self, work: impl FnOnce(&mut Core) -> T) -> Option<T> {
        let (mut state, mut result) = (self.state.lock(), None);
        contain(|| result = Some(work(&mut state.core)));
        state.answer_if_stirred();
        result
    }

    /// Calls `answer` now, or from some other thread when what it is `about` is ready.
    pub fn serve(
        &self,
        request: Option<Origin>,
        about: About<'_>,
        answer: impl FnOnce(Reply<&mut Core>) + Send + 'static,
    ) {
        let state = &mut *self.state.lock();
        contain(|| match state.core.hold(about) {
            None => answer(Ok(&mut state.core)),
            Some(mut wait) => {
                // Either `wake` sees the flag, or this second look sees what it came to tell.
                self.may_have_parked.store(true, Ordering::Relaxed);
                fence(Ordering::SeqCst);
                if state.core.is_over(&mut wait) {
                    return answer(Ok(&mut state.core));
                }
                if wait.next_due().is_some() {
                    state.core.bell().ring();
                }
                state.parked.push(Parked { request, wait, answer: Box::new(answer) });
            }
        });
        state.answer_if_stirred();
    }

    /// Any signal ends an open-ended wait. Only a fatal one ends another, since programs do not
    /// expect `EINTR` from a `stat`, and a shell gets a signal whenever a child ends.
    pub fn interrupt(&self, number: u64) {
        let ends = |parked: &mut Parked| {
            let request = parked.request.filter(|request| request.number == number);
            request.is_some_and(|request| parked.wait.is_open_ended() || is_being_killed(request.thread))
        };
        for parked in self.state.lock().parked.extract_if(.., ends) {
            (parked.answer)(Err(Fault(Errno::INTR)));
        }
    }

    /// Looks again at every waiting request.
    pub fn wake(&self) {
        fence(Ordering::SeqCst);
        if !self.may_have_parked.load(Ordering::Relaxed) {
            return;
        }
        let mut state = self.state.lock();
        if !state.parked.is_empty() {
            state.core.catch_up();
            state.answer_waiting();
        }
        self.may_have_parked.store(!state.parked.is_empty(), Ordering::Relaxed);
    }

    /// Follows the plain tree and the clock for ever.
    pub fn keep_house(&self) -> ! {
        let (bell, courier) = {
            let state = self.state.lock();
            (state.core.bell(), state.core.courier().clone())
        };
        loop {
            let (mut timeout, mut overdue, mut rest) = (None, Vec::new(), REST);
            contain(|| {
                let state = &mut *self.state.lock();
                state.core.catch_up();
                state.answer_waiting();
                let now = Instant::now();
                overdue.extend(state.parked.iter_mut().flat_map(|parked| parked.wait.take_overdue(now)).cloned());
                let due = state.parked.iter().filter_map(|parked| parked.wait.next_due()).min();
                timeout = state.core.tick().into_iter().chain(due.map(|due| due.saturating_duration_since(now))).min();
                state.answer_if_stirred();
                rest = if state.parked.is_empty() { LONG_REST } else { REST };
            });
            if overdue.is_empty() {
                std::thread::sleep(rest);
                bell.wait(timeout.map(|timeout| timeout.saturating_sub(rest)));
            } else {
                contain(|| courier.hurry(&overdue));
            }
        }
    }
}

impl State {
    fn answer_if_stirred(&mut self) {
        if self.core.take_stirred() {
            self.answer_waiting();
        }
    }

    fn answer_waiting(&mut self) {
        while !self.parked.is_empty() {
            // One at a time, since an answer may take away what the next one waits for.
            for mut parked in std::mem::take(&mut self.parked) {
                contain(|| match self.core.is_over(&mut parked.wait) {
                    true => (parked.answer)(Ok(&mut self.core)),
                    false => self.parked.push(parked),
                });
            }
            if !self.core.take_stirred() {
                break;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, mpsc};

    use smalltalk_store::{FileName, Store};

    use super::*;
    use crate::procfs::Procfs;
    use crate::world::SystemClock;
    use crate::{Options, ROOT_INO};

    #[test]
    fn a_panic_fails_only_its_own_request() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(folder.path().join("root")).with_state_home(folder.path().join("state"));
        store.create_agent(&"alice".parse().unwrap()).unwrap();
        let options = Options::new(folder.path().join("mount"));
        let shared =
            Shared::new(Core::new(store, options, Arc::new(SystemClock), Arc::new(Procfs::default())).unwrap());
        let (sender, answers) = mpsc::channel();
        let ask = |about| {
            let sender = sender.clone();
            shared.serve(None, about, move |core| {
                let core = core.unwrap();
                let caller = core.identities().caller(0);
                sender.send(core.lookup(&caller, ROOT_INO, &FileName::new("alice").unwrap()).is_ok()).unwrap();
            });
        };

        shared.serve(None, About::Nothing, |_| panic!("at once"));
        assert_eq!(shared.with(|_| panic!("in the background")), None::<()>);
        ask(About::Nothing);
        assert_eq!(answers.try_iter().collect::<Vec<_>>(), [true]);

        // These wait for the index.
        ask(About::Threads);
        shared.serve(None, About::Threads, |_| panic!("after waiting"));
        ask(About::Threads);
        assert!(answers.try_recv().is_err());
        shared.with(Core::work);
        assert_eq!(answers.try_iter().collect::<Vec<_>>(), [true, true]);
    }
}
