//! Returning freed memory to the system.

/// glibc keeps what was freed in the middle of its heaps until it is asked to let go.
#[allow(unsafe_code)]
pub(crate) fn give_back() {
    // SAFETY: the call takes only an integer, and is safe from any thread.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0);
    }
}
