//! The text of a file, and the places in it.

use std::io;
use std::ops::Range;
use std::path::Path;

use super::{Error, Mistake};

/// A file that was read.
#[derive(Debug)]
pub(super) struct Text {
    /// The file, as the user named it.
    pub name: String,
    pub content: String,
}

impl Text {
    /// Reads a file, which is UTF-8 unless a byte order mark says otherwise.
    pub(super) fn read(path: &Path) -> io::Result<Result<Self, Error>> {
        let bytes = std::fs::read(path)?;
        let (content, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        let text = Self {
            name: path.display().to_string(),
            content: content.replace("\r\n", "\n").replace('\r', "\n"),
        };
        let stray = |c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER);
        Ok(match text.content.find(stray) {
            None => Ok(text),
            Some(offset) => {
                let mistake = Mistake::on_line(&text, offset, "this file is not UTF-8");
                Err(mistake.suggest("save it again as UTF-8").into())
            }
        })
    }

    /// The line around an offset, without its line break.
    pub(super) fn line_around(&self, offset: usize) -> Range<usize> {
        let (before, after) = self.content.split_at(offset);
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        start..offset + after.find('\n').unwrap_or(after.len())
    }

    /// The line and the column of an offset, both from 1.
    pub(super) fn position(&self, offset: usize) -> (usize, usize) {
        let before = &self.content[..offset];
        let on_line = &before[self.line_around(offset).start..];
        (
            before.matches('\n').count() + 1,
            on_line.chars().count() + 1,
        )
    }
}
