//! What is wrong with a configuration, as the user sees it.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use crosstie_engine::secrets;
use serde::Serialize;

use super::secrets::starred;
use super::text::Text;

/// The mistakes in a configuration, in the order of the file.
#[derive(Debug, Serialize)]
pub struct Error {
    /// At least one.
    pub mistakes: Vec<Mistake>,
}

/// One mistake.
#[derive(Debug, Serialize)]
pub struct Mistake {
    /// The file that it is in.
    pub file: String,
    /// The line, from 1, unless the file could not be read.
    pub line: Option<usize>,
    /// The column, from 1.
    pub column: Option<usize>,
    /// The offending text.
    pub text: String,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub suggestion: Option<String>,
    /// The whole line, and where `text` is in it.
    #[serde(skip)]
    excerpt: Option<(String, Range<usize>)>,
}

impl Mistake {
    pub(super) fn in_file(file: impl fmt::Display, message: impl Into<String>) -> Self {
        Self {
            file: file.to_string(),
            line: None,
            column: None,
            text: String::new(),
            message: secrets::masked(message.into()),
            suggestion: None,
            excerpt: None,
        }
    }

    /// A mistake whose line is not shown, because it may hold a secret or be unreadable.
    pub(super) fn on_line(text: &Text, offset: usize, message: impl Into<String>) -> Self {
        let (line, column) = text.position(offset);
        Self {
            line: Some(line),
            column: Some(column),
            ..Self::in_file(&text.name, message)
        }
    }

    /// A mistake that is shown with the first line of its span.
    pub(super) fn at(text: &Text, span: Range<usize>, message: impl Into<String>) -> Self {
        let line = text.line_around(span.start);
        let span = span.start..span.end.min(line.end);
        let within = span.start - line.start..span.end - line.start;
        let mut message = message.into();
        let shown = starred(&text.content[line.clone()]);
        let (written, offending) = (&text.content[span.clone()], &shown[within.clone()]);
        if written != offending {
            let quotes = ['"', '\''];
            for quote in ['"', '`'] {
                let [written, offending] = [written, offending]
                    .map(|it| format!("{quote}{}{quote}", it.trim_matches(quotes)));
                message = message.replace(&written, &offending);
            }
        }
        if text.content[line.clone()].contains('\u{a0}') {
            message.push_str(" (this line has a no-break space, which is not a space to YAML)");
        }
        Self {
            text: offending.to_owned(),
            excerpt: Some((shown.clone(), within)),
            ..Self::on_line(text, span.start, message)
        }
    }

    pub(super) fn suggest(mut self, suggestion: impl Into<String>) -> Self {
        self.suggestion = Some(suggestion.into());
        self
    }

    fn group(&self) -> Group<'_> {
        let title = Level::ERROR.primary_title(&self.message);
        let group = match (&self.excerpt, self.line) {
            (Some((excerpt, span)), Some(line)) => title.element(
                Snippet::source(excerpt)
                    .path(&self.file)
                    .line_start(line)
                    .annotation(AnnotationKind::Primary.span(span.clone())),
            ),
            (None, Some(line)) => title.element(Origin::path(&self.file).line(line)),
            (_, None) => title.element(Origin::path(&self.file)),
        };
        // A help message is printed as it is, and this one may quote the file.
        let suggestion = self.suggestion.as_deref();
        group.elements(
            suggestion
                .map(|text| Level::HELP.message(annotate_snippets::normalize_untrusted_str(text))),
        )
    }
}

impl Error {
    /// The report with ANSI colours. Without them it is this error's `Display`.
    pub fn styled(&self) -> String {
        self.render(&Renderer::styled())
    }

    fn render(&self, renderer: &Renderer) -> String {
        let mistakes = self.mistakes.iter();
        let reports: Vec<_> = mistakes
            .map(|mistake| renderer.render(&[mistake.group()]))
            .collect();
        reports.join("\n\n")
    }
}

impl From<Mistake> for Error {
    fn from(mistake: Mistake) -> Self {
        Self {
            mistakes: vec![mistake],
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(&Renderer::plain()))
    }
}

impl std::error::Error for Error {}
