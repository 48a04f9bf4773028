//! Samples wall time: a timer interrupts the test's thread, and the time since the last sample goes to the
//! innermost project line of every thread.
//!
//! It runs only beside `codes`, which tells `sites` when a code object is freed. A sample that lands in the
//! probe's own bookkeeping is dropped, so counting allocations does not make allocating lines look slow.

use core::ffi::c_int;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU64, AtomicUsize};

use crate::frames::{Guarded, Reader};
use crate::os::{self, Timer};
use crate::state::STATE;

/// The mean time between samples; zero while the sampler is off.
static PERIOD_NS: AtomicU64 = AtomicU64::new(0);
static TIMER: AtomicUsize = AtomicUsize::new(0);
static LAST_SAMPLE_END: AtomicU64 = AtomicU64::new(0);

/// Starts sampling, unless the kernel refuses the timer or the guarded reads. Then no sample is counted.
pub fn start(period_ns: u64) {
    let readable = Guarded { process: os::process_id() }.word(PERIOD_NS.as_ptr() as usize).is_some();
    // SAFETY: the handler waits for no lock, reads Python's memory through the kernel, and calls into Python only
    // to read a field or a line table.
    if readable && let Some(timer) = unsafe { Timer::new(sample) } {
        TIMER.store(timer.0, Relaxed);
        PERIOD_NS.store(period_ns, Relaxed);
        schedule(period_ns);
    }
}

pub fn stop() {
    if PERIOD_NS.swap(0, Relaxed) != 0 {
        Timer(TIMER.load(Relaxed)).delete();
    }
}

/// The delay varies from a half to one and a half times `mean_ns`, so that no loop can keep step with it.
fn schedule(mean_ns: u64) {
    let noise = os::ticks().wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
    Timer(TIMER.load(Relaxed)).fire_after(mean_ns / 2 + noise % mean_ns);
    LAST_SAMPLE_END.store(os::now(), Relaxed);
}

extern "C" fn sample(_signal: c_int) {
    let period = PERIOD_NS.load(Relaxed);
    if period == 0 {
        return;
    }
    let began = os::now();
    if let Some(mut guard) = STATE.try_lock() {
        let state = &mut *guard;
        // A signal waits for a long system call to end, so a sample stands for the time that really passed.
        let elapsed = began.saturating_sub(LAST_SAMPLE_END.load(Relaxed));
        let memory = Guarded { process: state.window.process };
        for (index, thread) in memory.threads(state.window.interpreter).enumerate() {
            state.window.had_threads |= index > 0;
            if let Some(site) = memory.top_frame(thread).and_then(|top| state.sites.innermost(memory, top)) {
                state.sites.sites[site].sampled_ns += elapsed;
            }
        }
        state.window.samples += 1;
        state.window.sampled_ns += elapsed;
    }
    // Deep stacks and many threads take long to read. Sampling them less often bounds the cost.
    schedule(period.max(4 * (os::now() - began)));
}
