//! Waits, hints and cache control.

use std::sync::atomic::{Ordering, fence};

use super::{Class, Lowered, infallible};

/// Every access completes at once, so waits and hints have nothing to do. The host orders all
/// accesses but a load after a store, so cache control, which fences are made of, orders that too.
pub fn lower(name: &str) -> Option<Lowered> {
    const HINTS: [&str; 14] = [
        "s_wait",
        "s_nop",
        "v_nop",
        "ds_nop",
        "s_delay_alu",
        "s_clause",
        "s_setprio",
        "s_version",
        "s_prefetch",
        "s_inst_prefetch",
        "s_set_inst_prefetch",
        "s_singleuse",
        "s_wakeup",
        "s_icache_inv",
    ];
    const CACHE_CONTROL: [&str; 7] = [
        "buffer_gl",
        "buffer_inv",
        "buffer_wb",
        "global_inv",
        "global_wb",
        "s_dcache",
        "s_gl1_inv",
    ];
    if CACHE_CONTROL.iter().any(|prefix| name.starts_with(prefix)) {
        return Some(Lowered::new(Class::Wait, infallible(|_| fence(Ordering::SeqCst))));
    }
    HINTS.iter().any(|prefix| name.starts_with(prefix)).then(|| Lowered::nothing(Class::Wait))
}
