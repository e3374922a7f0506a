//! The ratios as bars on a logarithmic scale, in SVG.

use super::Results;
use super::row::{Bound, Comparison};
use super::tables::number;

const WIDTH: f64 = 860.0;
const LINE: f64 = 22.0;
/// Where the bars' area begins and ends. Names stand to its left, and figures to its right.
const LEFT: f64 = 350.0;
const RIGHT: f64 = 780.0;
const TOP: f64 = 56.0;

/// The powers of ten at the scale's two ends.
#[derive(Clone, Copy)]
struct Scale(i32, i32);

impl Scale {
    fn x(self, ratio: f64) -> f64 {
        let share = (ratio.log10() - f64::from(self.0)) / f64::from(self.1 - self.0);
        (LEFT + share.clamp(0.0, 1.0) * (RIGHT - LEFT)).round()
    }
}

impl Results {
    pub fn chart(&self) -> String {
        let ratios = self.comparisons().map(|row| row.ratio().median);
        let ratios = ratios.chain(self.comparisons().filter_map(target));
        let powers = ratios.map(|ratio| ratio.log10().clamp(-3.0, 6.0));
        let scale = powers.fold(Scale(-1, 1), |Scale(low, high), power| {
            Scale(low.min(power.floor() as i32), high.max(power.ceil() as i32))
        });
        let bottom = TOP + self.comparisons().count() as f64 * LINE;
        let height = bottom + 12.0;
        let mut lines = vec![
            format!(
                r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12" fill="#1f2328">"##
            ),
            format!(r#"<rect width="{WIDTH}" height="{height}" fill="white"/>"#),
            r#"<text x="12" y="22" font-size="14">How many times as good Crosstie is. A thin line spans the rounds, and a black mark is the target.</text>"#.into(),
        ];
        for power in scale.0..=scale.1 {
            let ratio = 10_f64.powi(power);
            let (x, y) = (scale.x(ratio), TOP - 8.0);
            lines.push(format!(
                r##"<path d="M{x} {TOP}V{bottom}" stroke="#d0d7de"/><text x="{x}" y="{y}" text-anchor="middle">{ratio}x</text>"##
            ));
        }
        let rows = self.comparisons().enumerate();
        lines.extend(rows.map(|(index, row)| bar(row, scale, TOP + index as f64 * LINE)));
        lines.join("\n") + "\n</svg>\n"
    }
}

fn target(row: &Comparison) -> Option<f64> {
    match row.goal.target? {
        Bound::Ratio(least) => Some(least),
        Bound::AtMost(_) | Bound::MoreBy(_) => None,
    }
}

fn bar(row: &Comparison, scale: Scale, top: f64) -> String {
    let ratio = row.ratio();
    let [even, low, end, high] = [1.0, ratio.low, ratio.median, ratio.high].map(|it| scale.x(it));
    let color = if ratio.median >= 1.0 {
        "#54aeff"
    } else {
        "#fb8f44"
    };
    let (name, beside, figure) = (&row.name, row.beside.replace('`', ""), number(ratio.median));
    let mut pieces = vec![
        format!(r#"<g transform="translate(0 {top})"><text x="12" y="15">{name}</text>"#),
        format!(r##"<text x="130" y="15" fill="#59636e">{beside}</text>"##),
        format!(r#"<path d="M{even} 11H{end}" stroke="{color}" stroke-width="14"/>"#),
        format!(r##"<path d="M{low} 11H{high}" stroke="#59636e"/>"##),
        format!(
            r#"<text x="{}" y="15" text-anchor="end">{figure}x</text>"#,
            WIDTH - 12.0
        ),
    ];
    let target = target(row).map(|target| scale.x(target));
    pieces.extend(
        target.map(|x| format!(r#"<path d="M{x} 2V20" stroke="black" stroke-width="2"/>"#)),
    );
    pieces.concat() + "</g>"
}
