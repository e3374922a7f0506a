//! A badge as a one-page PDF, the size of a bank card.

const WIDTH: f32 = 243.0;
const HEIGHT: f32 = 153.0;
const MARGIN: f32 = 16.0;

/// A generous width of a Helvetica letter, as a share of the font size.
const LETTER_WIDTH: f32 = 0.62;

/// The codes that we give to letters beyond Latin-1.
const SPARE_CODES: std::ops::Range<u8> = 128..160;

/// Helvetica's glyphs beyond Latin-1: the end of their names, the letters, and what they start with.
const GLYPHS: [(&str, &str, &str); 13] = [
    ("acute", "ĆćĹĺŃńŔŕŚśŹź", "CcLlNnRrSsZz"),
    ("breve", "ĂăĞğ", "AaGg"),
    ("caron", "ČčĎďĚěĽľŇňŘřŠšŤťŽž", "CcDdEeLlNnRrSsTtZz"),
    ("cedilla", "Şş", "Ss"),
    ("commaaccent", "ĢģĶķĻļŅņȘșȚțŢţ", "GgKkLlNnSsTtTt"),
    ("croat", "Đđ", "Dd"),
    ("dotaccent", "ĖėİŻż", "EeIZz"),
    ("hungarumlaut", "ŐőŰű", "OoUu"),
    ("macron", "ĀāĒēĪīŌōŪū", "AaEeIiOoUu"),
    ("ogonek", "ĄąĘęĮįŲų", "AaEeIiUu"),
    ("ring", "Ůů", "Uu"),
    ("slash", "Łł", "Ll"),
    ("dieresis", "Ÿ", "Y"),
];

/// Draws the badge.
pub(super) fn render(name: &str, role: &str, footer: &str) -> Vec<u8> {
    let mut font = Font::default();
    let mut page = format!("0.1 0.25 0.45 rg 0 {} {WIDTH} 28 re f 0 g\n", HEIGHT - 28.0);
    for (text, size, y) in [(name, 20.0, 84), (role, 12.0, 62), (footer, 9.0, 18)] {
        let fitting = (WIDTH - 2.0 * MARGIN) / (LETTER_WIDTH * text.chars().count() as f32);
        let size = fitting.min(size);
        // Copying and searching get the exact text, even where a reader lacks a glyph.
        let exact: String = text.encode_utf16().map(|u| format!("{u:04X}")).collect();
        page += &format!(
            "/Span << /ActualText <FEFF{exact}> >> BDC\n\
             BT /F1 {size:.1} Tf {MARGIN} {y} Td ({}) Tj ET\nEMC\n",
            font.encode(text)
        );
    }
    assemble(&[
        "<< /Type /Catalog /Pages 2 0 R >>".into(),
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>".into(),
        format!(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 {WIDTH} {HEIGHT}] /Contents 4 0 R \
             /Resources << /Font << /F1 5 0 R >> >> >>"
        ),
        format!("<< /Length {} >>\nstream\n{page}\nendstream", page.len()),
        font.object(),
    ])
}

/// Helvetica, which every reader has, and the letters that were added to its encoding.
#[derive(Default)]
struct Font {
    added: Vec<char>,
}

impl Font {
    /// The inside of a PDF string. Whatever could be taken for syntax is an octal escape.
    fn encode(&mut self, text: &str) -> String {
        text.chars()
            .map(|letter| match self.code(letter) {
                code @ (b'(' | b')' | b'\\' | 127..) => format!("\\{code:03o}"),
                code => char::from(code).to_string(),
            })
            .collect()
    }

    fn code(&mut self, letter: char) -> u8 {
        if letter.is_control() {
            return b' ';
        }
        u8::try_from(letter).unwrap_or_else(|_| {
            if !self.added.contains(&letter) {
                self.added.push(letter);
            }
            let mut codes = SPARE_CODES.zip(&self.added);
            let found = codes.find(|(_, added)| **added == letter);
            found.map_or(b'?', |(code, _)| code)
        })
    }

    fn object(&self) -> String {
        let differences: String = SPARE_CODES
            .zip(&self.added)
            .map(|(code, letter)| format!("{code} /{} ", glyph_name(*letter)))
            .collect();
        format!(
            "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica \
             /Encoding << /BaseEncoding /WinAnsiEncoding /Differences [{differences}] >> >>"
        )
    }
}

/// A letter that Helvetica lacks is drawn as a question mark.
fn glyph_name(letter: char) -> String {
    let accented = GLYPHS.iter().find_map(|(accent, letters, bases)| {
        let mut pairs = letters.chars().zip(bases.chars());
        let (_, base) = pairs.find(|(known, _)| *known == letter)?;
        Some(format!("{base}{accent}"))
    });
    accented.unwrap_or_else(|| match letter {
        'ı' => "dotlessi".into(),
        'Œ' => "OE".into(),
        'œ' => "oe".into(),
        '’' => "quoteright".into(),
        _ => "question".into(),
    })
}

/// Numbers the objects from 1, and adds the table of their offsets.
fn assemble(objects: &[String]) -> Vec<u8> {
    let size = objects.len() + 1;
    let mut pdf = String::from("%PDF-1.5\n");
    let mut table = format!("xref\n0 {size}\n0000000000 65535 f \n");
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", pdf.len());
        pdf += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let start = pdf.len();
    format!("{pdf}{table}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{start}\n%%EOF\n")
        .into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accents_and_parentheses_stay_text() {
        let pdf = String::from_utf8(render("Zoë (Ł) \\", "", "")).unwrap();
        assert!(pdf.contains(r"(Zo\353 \050\200\051 \134) Tj"), "{pdf}");
        assert!(pdf.contains("/Differences [128 /Lslash ]"), "{pdf}");
    }

    proptest::proptest! {
        #[test]
        fn offsets_and_strings_hold_for_any_name(name in "(?s).{0,80}") {
            let pdf = String::from_utf8(render(&name, "Engineer", "E-1")).unwrap();
            assert!(pdf.is_ascii());
            assert_eq!((pdf.matches('(').count(), pdf.matches(')').count()), (3, 3));
            let start: usize = pdf.lines().nth_back(1).unwrap().parse().unwrap();
            assert!(pdf[start..].starts_with("xref\n0 6\n"));
            for (number, entry) in (1..=5).zip(pdf[start..].lines().skip(3)) {
                let offset: usize = entry[..10].parse().unwrap();
                assert!(pdf[offset..].starts_with(&format!("{number} 0 obj\n")));
            }
        }
    }
}
