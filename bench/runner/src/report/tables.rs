//! The results as Markdown.

use super::row::{Bound, Comparison, Growth, Row, Spread, Unit};
use super::{Results, Run};

/// At ten times the size, a time that grows by more than this is marked.
const MUCH_MORE_THAN_TENFOLD: f64 = 15.0;

const COMPARISONS: &str = "\
| Row | Beside | Ours / other | Ratio (range) | p99 ms, ours / other | Target (floor) | |
|---|---|---|---|---|---|---|
";

const GROWTHS: &str = "\
| Row | Sizes | ms | Growth |
|---|---|---|---|
";

impl Results {
    pub fn tables(&self) -> String {
        let comparisons: String = self.comparisons().map(comparison).collect();
        let growths = self.rows().filter_map(|row| match row {
            Row::Growth(row) => Some(growth(row)),
            Row::Comparison(_) => None,
        });
        let tables = [(COMPARISONS, comparisons), (GROWTHS, growths.collect())];
        let tables = tables.into_iter().filter(|(_, rows)| !rows.is_empty());
        let tables: String = tables
            .map(|(head, rows)| format!("{head}{rows}\n"))
            .collect();
        tables + &self.sources()
    }

    /// The command and the machine of each part.
    fn sources(&self) -> String {
        let are_alike = |a: &Run, b: &Run| (&a.command, &a.hardware) == (&b.command, &b.hardware);
        let lines = self.0.chunk_by(are_alike).map(|runs| {
            let parts: Vec<_> = runs.iter().map(|run| run.part.as_str()).collect();
            let (command, hardware) = (&runs[0].command, &runs[0].hardware);
            format!("- `{command} {}`, on {hardware}\n", parts.join(" "))
        });
        lines.collect()
    }
}

fn comparison(row: &Comparison) -> String {
    let unit = match row.unit {
        Unit::PerSecond => "a second",
        Unit::Milliseconds => "ms",
        Unit::Megabytes => "MB",
        Unit::Kilobytes => "KB",
    };
    let pair = |(ours, other)| format!("{} / {}", number(ours), number(other));
    let values = pair(row.medians(|sample| sample.value));
    let p99 = match row.unit {
        Unit::PerSecond => pair(row.medians(|sample| sample.p99_ms.unwrap_or(f64::NAN))),
        _ => String::new(),
    };
    let Spread { low, median, high } = row.ratio();
    let mut ratio = format!("{}x", number(median));
    if row.rounds.len() > 1 {
        ratio += &format!(" ({}-{})", number(low), number(high));
    }
    let bound = |bound| match bound {
        Bound::Ratio(least) => format!("{least}x"),
        Bound::AtMost(most) => format!("{most} {unit}"),
        Bound::MoreBy(most) => format!("+{most} {unit}"),
    };
    let target = row.goal.target.map(bound).unwrap_or_default();
    let floor = row.goal.floor.map(|floor| format!(" ({})", bound(floor)));
    let verdict = match (row.goal.target, row.goal.floor) {
        (None, _) => "",
        (Some(target), _) if row.meets(target) => "met",
        (_, Some(floor)) if !row.meets(floor) => "**below the floor**",
        _ => "missed",
    };
    let (name, beside, floor) = (&row.name, &row.beside, floor.unwrap_or_default());
    format!(
        "| `{name}` | {beside} | {values} {unit} | {ratio} | {p99} | {target}{floor} | {verdict} |\n"
    )
}

fn growth(row: &Growth) -> String {
    let times = row.timings.iter().map(|it| it.milliseconds.iter().copied());
    let times: Vec<_> = times.map(|times| Spread::of(times).median).collect();
    let factors = times.windows(2).map(|pair| match pair[1] / pair[0] {
        factor if factor > MUCH_MORE_THAN_TENFOLD => format!("**{}x**", number(factor)),
        factor => format!("{}x", number(factor)),
    });
    let list = |items: &mut dyn Iterator<Item = String>| items.collect::<Vec<_>>().join(" / ");
    format!(
        "| `{}` | {} {} | {} | {} |\n",
        row.name,
        list(&mut row.timings.iter().map(|it| grouped(it.size as u64))),
        row.what,
        list(&mut times.iter().copied().map(number)),
        list(&mut { factors }),
    )
}

/// With about three digits that count.
pub(super) fn number(value: f64) -> String {
    match value {
        ..10.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        _ => grouped(value.round() as u64),
    }
}

fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Timing;

    #[test]
    fn growth_well_above_tenfold_is_marked() {
        let timings = [(10, 1.5), (100, 15.0), (1000, 1050.0)].map(|(size, time)| Timing {
            size,
            milliseconds: vec![time, 0.0, 1e9],
        });
        let row = Growth {
            name: "row".into(),
            what: "steps".into(),
            timings: timings.into(),
        };
        assert_eq!(
            growth(&row),
            "| `row` | 10 / 100 / 1,000 steps | 1.50 / 15.0 / 1,050 | 10.0x / **70.0x** |\n"
        );
    }
}
