//! A file on this machine, as a part of a message.

use std::path::Path;

use crosstie_a2a::{Part, Payload};

/// Its bytes, with its name and the media type that the name suggests.
pub(crate) fn part(path: &Path) -> std::io::Result<Part> {
    let filename = path.file_name().unwrap_or_default();
    Ok(Part {
        filename: filename.to_string_lossy().into(),
        media_type: mime_guess::from_path(path)
            .first_or_octet_stream()
            .to_string(),
        ..Payload::Raw(std::fs::read(path)?.into()).into()
    })
}
