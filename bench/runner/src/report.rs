//! The table: medians over the rounds.

use crate::load::Sample;
use crate::rows::Row;

pub const HEADER: &str = "\
| Row | Peer | Tasks/s, ours / peer | Ratio (range) | p50 ms, ours / peer | p99 ms, ours / peer |
|---|---|---|---|---|---|";

/// Two runs, one straight after the other.
pub struct Round {
    pub ours: Sample,
    pub peer: Sample,
}

/// The ratio is taken within each round, where both servers met the same machine.
pub fn line(row: &Row, rounds: &[Round]) -> String {
    let both = |figure: fn(&Sample) -> f64, digits: usize| {
        let ours = median(rounds.iter().map(|round| figure(&round.ours)));
        let peer = median(rounds.iter().map(|round| figure(&round.peer)));
        format!("{ours:.digits$} / {peer:.digits$}")
    };
    let ratios = rounds.iter().map(|round| round.ours.rate / round.peer.rate);
    format!(
        "| `{}` | `{}` | {} | {:.2}x ({:.2}-{:.2}) | {} | {} |",
        row.name,
        row.peer,
        both(|sample| sample.rate, 0),
        median(ratios.clone()),
        ratios.clone().fold(f64::INFINITY, f64::min),
        ratios.fold(0.0, f64::max),
        both(|sample| sample.p50_ms, 1),
        both(|sample| sample.p99_ms, 1),
    )
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rows::ROWS;

    #[test]
    fn the_ratio_is_the_median_of_the_rounds_and_not_the_ratio_of_the_medians() {
        let sample = |rate| Sample {
            rate,
            p50_ms: 1.0,
            p99_ms: 2.0,
        };
        let rounds = [(10.0, 10.0), (20.0, 5.0), (60.0, 20.0)].map(|(ours, peer)| Round {
            ours: sample(ours),
            peer: sample(peer),
        });
        assert!(line(&ROWS[0], &rounds).contains("| 20 / 10 | 3.00x (1.00-4.00) |"));
        assert!(line(&ROWS[0], &rounds[..2]).contains("| 2.50x "));
    }
}
