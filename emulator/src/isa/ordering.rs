//! Waits, hints and cache control.

use std::sync::atomic::{Ordering, fence};

use super::caches::Control;
use super::checks::{Queue, Wait};
use super::syntax::Instruction;
use super::{Class, Lowered, Op};

/// Results are there at once, so hints and waits for them matter only to `checks`.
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

pub fn lower(instruction: &Instruction) -> Option<Lowered> {
    if let Some(op) =
        Control::parse(instruction).map(control).or_else(|| settle(Wait::parse(instruction)?))
    {
        return Some(Lowered::new(Class::Wait, op));
    }
    let is_hint = HINTS.iter().any(|prefix| instruction.name.starts_with(prefix));
    is_hint.then(|| Lowered::nothing(Class::Wait))
}

/// The host orders all accesses but a load after a store, so cache control, which fences are made
/// of, orders that too.
fn control(control: Control) -> Op {
    Box::new(move |wave, context| {
        if let Some(caches) = &mut context.caches {
            caches.control(wave, control);
        }
        fence(Ordering::SeqCst);
        Ok(())
    })
}

/// A wait that leaves some operations outstanding is taken to cover the stores.
fn settle(wait: Wait) -> Option<Op> {
    let [lds, global] = [Queue::Lds, Queue::Store].map(|queue| wait.on(queue).is_some());
    (lds || global).then(|| -> Op {
        Box::new(move |wave, context| {
            wave.unsettled.settle(lds, global);
            if let Some(caches) = context.caches.as_mut().filter(|_| global) {
                caches.settle(wave);
            }
            Ok(())
        })
    })
}
