//! Programs rely on these traits, and a new private field can take one away unnoticed.

use std::panic::{RefUnwindSafe, UnwindSafe};

use smalltalk_store::violations::Growth;
use smalltalk_store::watch::{Arrivals, Waker, Watcher};

const fn crosses_threads_and_panics<T: Send + UnwindSafe + RefUnwindSafe>() {}

const _: () = {
    crosses_threads_and_panics::<Arrivals>();
    crosses_threads_and_panics::<Growth>();
    crosses_threads_and_panics::<Waker>();
    crosses_threads_and_panics::<Watcher>();
};
