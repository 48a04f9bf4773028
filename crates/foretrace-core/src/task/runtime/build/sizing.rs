//! Tells from two tries of a test how far its input has to grow to reach a rung, and how far it may.

use super::super::rung::least_work;
use crate::language::python::syntax::growth::Growth;

/// What a grown test may come to: the characters of its input, which each prompt has to show, and its visits.
pub const MOST_CHARACTERS: f64 = 28_000.0;
const MOST_VISITS: f64 = 2e6;
/// It may come to this many times as much if it then reaches `SCARCE_RUNG`.
const EXTRA_ROOM: f64 = 2.5;
pub const SCARCE_RUNG: u32 = 7;

#[derive(Clone, Copy)]
pub struct Aim {
    pub rung: u32,
    /// The most characters of input for which a prompt has room.
    pub characters: f64,
}

impl Aim {
    /// A question depends on only a part of the work, so this is the rung's upper end.
    pub fn work(self) -> f64 {
        least_work(self.rung + 1)
    }
}

/// How far a test is to grow.
#[derive(Clone, Copy)]
pub struct Reach {
    pub size: usize,
    /// What growing should add.
    pub work: f64,
    pub characters: f64,
    pub most_characters: f64,
}

/// What a test came to at one size.
#[derive(Clone, Copy)]
pub struct Try {
    pub growth: Growth,
    pub work: f64,
    pub visits: f64,
    pub characters: f64,
}

/// A test's two largest tries.
#[derive(Clone, Copy)]
pub struct Curve {
    pub line: u32,
    pub small: Try,
    pub large: Try,
}

impl Curve {
    /// As near to the aim as the limits allow.
    pub fn reach(&self, aim: Aim) -> Reach {
        let extra = Some(self.reach_within(aim, EXTRA_ROOM));
        let extra = extra.filter(|extra| aim.rung >= SCARCE_RUNG && extra.work >= least_work(SCARCE_RUNG));
        extra.unwrap_or_else(|| self.reach_within(aim, 1.0))
    }

    fn reach_within(&self, aim: Aim, room: f64) -> Reach {
        let (Self { small, large, .. }, wanted) = (*self, aim.work());
        let step = large.growth.size as f64 / small.growth.size as f64;
        let power = |part: fn(Try) -> f64| (part(large) / part(small)).log(step);
        // What a test does at any size hides some of its growth. So work is taken to grow at least in a straight line, though
        // at half the slope, since ever more of it falls into known classes.
        let (of_work, of_visits) = (power(|it| it.work).max(0.01), power(|it| it.visits).max(1.0) + 0.1);
        let slope = ((large.work - small.work) / (1.0 - 1.0 / step) / 2.0).max(0.0);
        let work_at = |factor: f64| (large.work * factor.powf(of_work)).max(large.work + slope * (factor - 1.0));
        let enough = (wanted / large.work).powf(1.0 / of_work).min(1.0 + (wanted - large.work) / slope).max(1.0);

        let most_characters = aim.characters.min(room * MOST_CHARACTERS);
        let most = (room * MOST_VISITS / large.visits).powf(1.0 / of_visits).min(most_characters / large.characters);
        let (factor, work) = if enough <= most { (enough, wanted) } else { (most, work_at(most)) };
        let fixed = if of_work < 0.5 { small.work } else { 0.0 };
        let (size, characters) = ((large.growth.size as f64 * factor) as usize, large.characters * factor);
        Reach { size, work: work - fixed, characters, most_characters }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::language::python::syntax::growth::Manner;

    fn curve(work: impl Fn(f64) -> f64, power_of_visits: i32) -> Curve {
        let [small, large] = [24, 96].map(|size| Try {
            growth: Growth { size, manner: Manner::Shuffled },
            work: work(size as f64),
            visits: (size as f64).powi(power_of_visits),
            characters: 5.0 * size as f64,
        });
        Curve { line: 1, small, large }
    }

    fn aim(rung: u32) -> Aim {
        Aim { rung, characters: f64::MAX }
    }

    #[test]
    fn a_size_stops_at_the_wanted_work_or_at_the_first_limit() {
        assert!((1023..=1024).contains(&curve(|size| size, 1).reach(aim(5)).size));
        assert!((5599..=5600).contains(&curve(|size| size / 4.0, 1).reach(aim(8)).size));
        assert!((1000..1415).contains(&curve(|size| size, 2).reach(aim(8)).size));
        assert!((39..=40).contains(&curve(|size| size, 1).reach(Aim { characters: 200.0, ..aim(8) }).size));
    }

    #[test]
    fn the_limits_are_wider_only_for_a_test_that_aims_at_the_top_rungs_and_reaches_them() {
        let sizes = [6, 7].map(|rung| curve(|size| size / 2.0, 1).reach(aim(rung)).size.div_ceil(100));
        assert_eq!(sizes, [56, 140]);
    }

    #[test]
    fn work_that_a_test_does_at_any_size_neither_hides_its_growth_nor_passes_for_it() {
        assert!(curve(|size| 140.0 + size, 1).reach(aim(8)).work > 4096.0);
        assert!(curve(|_| 1400.0, 1).reach(aim(8)).work < 256.0);
        assert!(curve(|_| 1400.0, 1).reach(aim(5)).work < 256.0);
    }
}
