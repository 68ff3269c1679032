//! What a long-lived process must do for itself.

/// glibc keeps what was freed in the middle of its heaps until it is asked to let go.
#[allow(unsafe_code)]
pub(crate) fn give_back_memory() {
    // SAFETY: the call takes only an integer, and is safe from any thread.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0);
    }
}

/// glibc reserves 64 MiB of address space for each thread's heap, so under `ulimit -v` the threads
/// share one. Call this before any is started.
#[allow(unsafe_code)]
pub fn fit_address_space() {
    #[cfg(target_env = "gnu")]
    if rustix::process::getrlimit(rustix::process::Resource::As).current.is_some() {
        // SAFETY: the call takes only integers.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

/// Has a daemon let go of whatever its parent left open beyond stdin, stdout and stderr. Otherwise
/// a script that reads such a pipe would wait until the unmount.
///
/// Only descriptors without close-on-exec are closed. Rust sets that on all that it opens.
#[allow(unsafe_code)]
pub fn close_inherited_descriptors() {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten();
    let descriptors: Vec<i32> = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect();
    for descriptor in descriptors.into_iter().filter(|descriptor| *descriptor > 2) {
        // SAFETY: both calls take only integers, and nothing in this process owns such a descriptor.
        unsafe {
            if libc::fcntl(descriptor, libc::F_GETFD) == 0 {
                libc::close(descriptor);
            }
        }
    }
}
