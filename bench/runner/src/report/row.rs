//! What a row holds, and what follows from it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Row {
    Comparison(Comparison),
    Growth(Growth),
}

impl Row {
    pub fn of(name: &str, beside: &str, unit: Unit, goal: Goal, rounds: Vec<Round>) -> Self {
        Self::Comparison(Comparison {
            name: name.into(),
            beside: beside.into(),
            unit,
            goal,
            rounds,
        })
    }

    pub fn rate(name: &str, beside: &str, goal: Goal, rounds: Vec<Round>) -> Self {
        Self::of(name, beside, Unit::PerSecond, goal, rounds)
    }

    pub fn growth(name: &str, what: &str, timings: Vec<Timing>) -> Self {
        Self::Growth(Growth {
            name: name.into(),
            what: what.into(),
            timings,
        })
    }
}

/// Crosstie beside something else.
#[derive(Clone, Serialize, Deserialize)]
pub struct Comparison {
    pub name: String,
    pub beside: String,
    pub unit: Unit,
    pub goal: Goal,
    pub rounds: Vec<Round>,
}

/// Two runs, one straight after the other.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Round {
    pub ours: Sample,
    pub other: Sample,
}

/// The figures of one run.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sample {
    pub value: f64,
    pub p99_ms: Option<f64>,
}

impl Sample {
    pub fn of(value: f64) -> Self {
        Self {
            value,
            p99_ms: None,
        }
    }
}

/// Of a rate more is better, and of the others less.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Unit {
    PerSecond,
    Milliseconds,
    Megabytes,
    Kilobytes,
}

/// What the project aims at, and the least that it accepts.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Goal {
    pub target: Option<Bound>,
    pub floor: Option<Bound>,
}

impl Goal {
    pub const NONE: Self = Self {
        target: None,
        floor: None,
    };

    pub fn new(target: Bound, floor: Bound) -> Self {
        Self {
            target: Some(target),
            floor: Some(floor),
        }
    }

    pub fn ratio(target: f64, floor: f64) -> Self {
        Self::new(Bound::Ratio(target), Bound::Ratio(floor))
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Bound {
    /// At least so many times as good.
    Ratio(f64),
    AtMost(f64),
    /// At most this much above the other side.
    MoreBy(f64),
}

impl Bound {
    /// No two runs are closer than this.
    pub const SAME: Self = Self::Ratio(0.95);
}

/// The lowest, the median and the highest of some values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub low: f64,
    pub median: f64,
    pub high: f64,
}

impl Spread {
    /// There is at least one value.
    pub fn of(values: impl Iterator<Item = f64>) -> Self {
        let mut values: Vec<_> = values.collect();
        values.sort_by(f64::total_cmp);
        let last = values.len() - 1;
        Self {
            low: values[0],
            median: values[last / 2].midpoint(values[values.len() / 2]),
            high: values[last],
        }
    }
}

impl Comparison {
    /// How many times as good we are. It is taken within each round, where both sides met the
    /// same machine.
    pub fn ratio(&self) -> Spread {
        Spread::of(self.rounds.iter().map(|round| match self.unit {
            Unit::PerSecond => round.ours.value / round.other.value,
            _ => round.other.value / round.ours.value,
        }))
    }

    /// Our median and the other side's.
    pub fn medians(&self, figure: impl Fn(Sample) -> f64) -> (f64, f64) {
        let median = |side: fn(&Round) -> Sample| {
            Spread::of(self.rounds.iter().map(side).map(&figure)).median
        };
        (median(|round| round.ours), median(|round| round.other))
    }

    pub fn meets(&self, bound: Bound) -> bool {
        let (ours, other) = self.medians(|sample| sample.value);
        match bound {
            Bound::Ratio(least) => self.ratio().median >= least,
            Bound::AtMost(most) => ours <= most,
            Bound::MoreBy(most) => ours - other <= most,
        }
    }
}

/// The time of one piece of work at several sizes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Growth {
    pub name: String,
    /// What a size counts.
    pub what: String,
    pub timings: Vec<Timing>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Timing {
    pub size: usize,
    /// One for each round.
    pub milliseconds: Vec<f64>,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn comparison(unit: Unit, rounds: &[(f64, f64)]) -> Comparison {
        let rounds = rounds.iter().map(|(ours, other)| Round {
            ours: Sample::of(*ours),
            other: Sample::of(*other),
        });
        Comparison {
            name: "row".into(),
            beside: "peer".into(),
            unit,
            goal: Goal::NONE,
            rounds: rounds.collect(),
        }
    }

    #[test]
    fn the_ratio_is_the_median_of_the_rounds_and_not_the_ratio_of_the_medians() {
        let rounds = [(10.0, 10.0), (20.0, 5.0), (60.0, 20.0)];
        let three = comparison(Unit::PerSecond, &rounds);
        let Spread { low, median, high } = three.ratio();
        assert_eq!((low, median, high), (1.0, 3.0, 4.0));
        assert_eq!(three.medians(|sample| sample.value), (20.0, 10.0));
        assert_eq!(
            comparison(Unit::PerSecond, &rounds[..2]).ratio().median,
            2.5
        );
    }

    #[test]
    fn less_memory_is_better() {
        let row = comparison(Unit::Megabytes, &[(50.0, 25.0)]);
        assert_eq!(row.ratio().median, 0.5);
        let bounds = [Bound::SAME, Bound::AtMost(50.0), Bound::MoreBy(20.0)];
        assert_eq!(bounds.map(|bound| row.meets(bound)), [false, true, false]);
    }
}
