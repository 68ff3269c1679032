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

/// Fits glibc's allocator to a process that must give memory back. Call this before any thread is
/// started.
#[allow(unsafe_code)]
pub fn tune_allocator() {
    #[cfg(target_env = "gnu")]
    {
        // SAFETY: the call takes only integers.
        let set = |option, value| unsafe { libc::mallopt(option, value) };
        // Small blocks that are freed to these bins are merged only by a trim, which then leaves the
        // top of a thread's heap alone.
        set(libc::M_MXFAST, 0);
        // Left to itself, glibc raises these with each large block that is freed, up to 64 MiB.
        set(libc::M_MMAP_THRESHOLD, 2 << 20);
        set(libc::M_TRIM_THRESHOLD, 2 << 20);
        // Each thread's heap reserves 64 MiB of address space, so under `ulimit -v` they share one.
        if rustix::process::getrlimit(rustix::process::Resource::As).current.is_some() {
            set(libc::M_ARENA_MAX, 1);
        }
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
