//! Takes an instrument's own cost out of the times that it measured.

use super::table::{Place, Table};

/// What a call or return event costs, in line events.
pub const CALL_EVENT_WEIGHT: f64 = 1.5;
/// However many events a line had, this much of its traced time is taken to be its own.
const LEAST_OWN_SHARE: f64 = 0.1;
/// No event costs more. A larger gap between two runs is noise, which must not be charged to the events.
const DEAREST_EVENT_NS: f64 = 300.0;

/// What observed work and observed sleep are multiplied by, to add up to a run with no instrument.
///
/// An instrument and a slow processor lengthen work and not sleep, so one factor for both would shrink the sleeps.
pub struct Scales {
    work: f64,
    sleep: f64,
}

impl Scales {
    /// `plain` is the length of a run with no instrument, and for how much of that it had a processor.
    pub fn of(work_ns: f64, sleep_ns: f64, (plain_ns, plain_work_ns): (f64, f64)) -> Self {
        // Sleep gives way only where the work would have to be shorter than it can be.
        let work = (plain_ns - sleep_ns).max(work_ns.min(plain_work_ns)).min(work_ns.max(plain_work_ns)).min(plain_ns);
        let work = if work_ns > 0.0 { work } else { 0.0 };
        let sleep = sleep_ns.min(plain_ns - work);
        let evenly = plain_ns / (work + sleep).max(1.0);
        Self { work: evenly * work / work_ns.max(1.0), sleep: evenly * sleep / sleep_ns.max(1.0) }
    }

    /// `sleep_ns` is a part of `ns`.
    pub fn apply(&self, ns: f64, sleep_ns: f64) -> f64 {
        (ns - sleep_ns).max(0.0) * self.work + sleep_ns.min(ns) * self.sleep
    }
}

/// A traced window, without the work that the tracer has already left out of every line.
pub struct TracedWindow {
    pub ns: f64,
    /// In line events, like `events`: those in the runner, which lengthen the window and no line.
    pub other_events: f64,
}

/// The tables are by place, and `sleeps` are a part of `times`. The traced and the untraced window say how much there
/// is to take out; `work_ns` is the part of the latter that had a processor.
pub fn subtract(
    (times, sleeps): (&Table, &Table),
    events: &Table,
    traced: &TracedWindow,
    (untraced_ns, work_ns): (f64, f64),
) -> Table {
    let all_events = events.values().sum::<f64>() + traced.other_events;
    let per_event = ((traced.ns - untraced_ns) / all_events.max(1.0)).clamp(0.0, DEAREST_EVENT_NS);
    let own = |place, time: f64| (time - per_event * events.get(place).unwrap_or(&0.0)).max(time * LEAST_OWN_SHARE);
    let mut table: Table = times.iter().map(|(place, &time)| (place.clone(), own(place, time))).collect();
    // No thread spends more than the untraced time. What is over, such as waits for another's events, comes off.
    let threads = (times.values().sum::<f64>() / traced.ns.max(1.0)).max(1.0);
    let slept = |place: &Place, time: f64| sleeps.get(place).map_or(0.0, |sleep| sleep.min(time));
    let (all, all_slept) =
        (table.values().sum::<f64>(), table.iter().map(|(place, time)| slept(place, *time)).sum::<f64>());
    if all > threads * untraced_ns {
        let scales = Scales::of(all - all_slept, all_slept, (threads * untraced_ns, work_ns));
        table.iter_mut().for_each(|(place, time)| *time = scales.apply(*time, slept(place, *time)));
    }
    table
}

#[cfg(test)]
mod tests {
    use super::super::table::tests::table;
    use super::*;

    fn traced(ns: f64, other_events: f64) -> TracedWindow {
        TracedWindow { ns, other_events }
    }

    fn subtract(times: &Table, events: &Table, traced: &TracedWindow, untraced_ns: f64) -> Table {
        super::subtract((times, &Table::new()), events, traced, (untraced_ns, untraced_ns))
    }

    #[test]
    fn slow_work_does_not_shrink_sleep_and_long_sleep_does_not_shrink_work() {
        // With no instrument it works for 100 and sleeps for 120.
        for (work, sleep) in [(140.0, 120.0), (70.0, 120.0), (100.0, 150.0)] {
            let scales = Scales::of(work, sleep, (220.0, 100.0));
            assert_eq!([scales.apply(work, 0.0), scales.apply(sleep, sleep)].map(f64::round), [100.0, 120.0]);
        }
    }

    #[test]
    fn the_cost_comes_off_the_lines_that_had_the_events() {
        // Really 4,000 and 6,000 ns. The first line's 200 events and the runner's 40 cost 50 ns each.
        let found = subtract(&table(&[14_000.0, 6_000.0]), &table(&[200.0, 0.0]), &traced(22_000.0, 40.0), 10_000.0);
        assert_eq!(found, table(&[4_000.0, 6_000.0]));
    }

    #[test]
    fn a_traced_run_that_happens_to_be_faster_is_left_alone() {
        let times = table(&[500.0, 400.0]);
        assert_eq!(subtract(&times, &table(&[3.0, 1.0]), &traced(900.0, 0.0), 1_000.0), times);
    }

    #[test]
    fn a_delay_outside_the_project_does_not_shrink_its_lines() {
        let times = table(&[2e6]);
        assert_eq!(subtract(&times, &table(&[0.0]), &traced(5e6, 0.0), 2.3e6), times);
    }
}
