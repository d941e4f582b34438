//! Giving a writer's memory back to the system.
//!
//! Once glibc has seen a large block freed, it serves such blocks from its per-thread heaps and keeps them.
//! Each writer is a new thread, so a few of them would leave an idle daemon some 50 MB larger for good.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn returning_memory<T>(work: impl FnOnce() -> T) -> T {
    use std::ffi::c_int;

    const M_MMAP_THRESHOLD: c_int = -3;
    /// Its initial value. Setting it keeps it from rising.
    const THRESHOLD_BYTES: c_int = 128 << 10;

    // SAFETY: these are glibc's signatures. Neither takes a pointer, and both take the allocator's locks.
    #[allow(unsafe_code)]
    unsafe extern "C" {
        safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
        safe fn malloc_trim(pad: usize) -> c_int;
    }

    mallopt(M_MMAP_THRESHOLD, THRESHOLD_BYTES);
    let outcome = work();
    malloc_trim(0);
    outcome
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn returning_memory<T>(work: impl FnOnce() -> T) -> T {
    work()
}
