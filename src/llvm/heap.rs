//! The C library's heap, which LLVM in the worker and the readers of its dumps both use hard.

/// Has freed memory kept for the next dump or module. Handed back to the system each time, it has
/// to be faulted in again page by page.
#[allow(unsafe_code)]
pub fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for (setting, mebibytes) in [(libc::M_TRIM_THRESHOLD, 32), (libc::M_MMAP_THRESHOLD, 8)] {
        // SAFETY: it only sets a number, and no other thread has started yet.
        unsafe { libc::mallopt(setting, mebibytes << 20) };
    }
}
