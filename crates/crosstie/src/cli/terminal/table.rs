use unicode_width::UnicodeWidthStr;

/// Lines up rows of cells, which may have colors.
pub(crate) fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        let widths = rows.iter().map(|row| width(&row[column]));
        widths.max().unwrap_or(0)
    });
    let lines = rows.iter().map(|row| {
        let cells = row.iter().zip(widths);
        let line: String = cells
            .map(|(cell, column)| format!("{cell}{}", " ".repeat(column - width(cell) + 2)))
            .collect();
        line.trim_end().to_owned()
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn width(cell: &str) -> usize {
    anstream::adapter::strip_str(cell).map(str::width).sum()
}
