//! Saving an agent's files, whatever it has named them.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

/// File systems allow 255, and a number may have to be added.
const LONGEST_NAME: usize = 200;

/// A folder in which nothing is overwritten, and from which no name leads out.
pub(super) struct Folder<'a> {
    path: &'a Path,
    /// How often each name has been tried, so that many files of one name stay cheap.
    tries: HashMap<String, usize>,
}

impl<'a> Folder<'a> {
    pub(super) fn new(path: &'a Path) -> Self {
        Self {
            path,
            tries: HashMap::new(),
        }
    }

    /// Writes a new file, under a name as close to `wanted` as is safe and free.
    pub(super) fn save(&mut self, wanted: &str, chunks: &[&[u8]]) -> io::Result<PathBuf> {
        fs::create_dir_all(self.path)?;
        let name = plain_name(wanted);
        let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
        let tries = self.tries.entry(name.clone()).or_default();
        loop {
            *tries += 1;
            let path = match *tries {
                1 => self.path.join(&name),
                number => self.path.join(format!("{stem}-{number}{extension}")),
            };
            // This also refuses to write through a symbolic link.
            match File::create_new(&path) {
                Ok(mut file) => {
                    chunks.iter().try_for_each(|chunk| file.write_all(chunk))?;
                    return Ok(path);
                }
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
            }
        }
    }
}

/// The last segment, which is neither hidden (as `.env` is) nor read as an option.
fn plain_name(wanted: &str) -> String {
    let last = wanted.rsplit(['/', '\\']).next().unwrap_or_default();
    let is_plain = |letter: char| letter.is_alphanumeric() || " .,-_+()".contains(letter);
    let name = last.replace(|letter| !is_plain(letter), "_");
    // The end is kept, since it has the extension.
    let start = name.ceil_char_boundary(name.len().saturating_sub(LONGEST_NAME));
    match name[start..].trim_start_matches(['.', '-', ' ']) {
        "" => "file".into(),
        name => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_the_folder_or_hide() {
        for (wanted, name) in [
            ("résumé (2).pdf", "résumé (2).pdf"),
            ("../../up.txt", "up.txt"),
            ("/absolute/path.txt", "path.txt"),
            (r"..\windows.txt", "windows.txt"),
            ("..", "file"),
            ("folder/", "file"),
            (".env", "env"),
            ("-rf", "rf"),
            ("a\x1b[2J\0$(b).txt", "a__2J__(b).txt"),
        ] {
            assert_eq!(plain_name(wanted), name);
        }
        let long = plain_name(&format!("{}.pdf", "é".repeat(300)));
        assert!(long.len() <= LONGEST_NAME && long.ends_with("é.pdf"));
    }

    #[test]
    fn neither_a_file_nor_a_link_is_written_over() {
        let dir = tempfile::tempdir().unwrap();
        let path = |name| dir.path().join(name);
        fs::write(path("a.txt"), "mine").unwrap();
        std::os::unix::fs::symlink(path("elsewhere"), path("a-2.txt")).unwrap();
        let saved = Folder::new(dir.path()).save("a.txt", &[b"the", b"irs"]);
        assert_eq!(saved.unwrap(), path("a-3.txt"));
        assert_eq!(fs::read(path("a-3.txt")).unwrap(), b"theirs");
        assert_eq!(fs::read(path("a.txt")).unwrap(), b"mine");
        assert!(!path("elsewhere").exists());
    }
}
