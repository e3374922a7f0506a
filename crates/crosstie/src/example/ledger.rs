//! The example's records: a file of JSON lines for each kind.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::PathBuf;

use serde_json::Value;

/// One file, and what has been read of it.
pub(super) struct Ledger {
    path: PathBuf,
    read_to: u64,
    count: usize,
    by_key: HashMap<String, Value>,
}

impl Ledger {
    pub(super) fn new(path: PathBuf) -> Self {
        Self {
            path,
            read_to: 0,
            count: 0,
            by_key: HashMap::new(),
        }
    }

    /// Appends the entry that `make` builds from its number, and returns it.
    ///
    /// With the idempotency `key` of an earlier entry, it returns that one and adds nothing.
    pub(super) fn append(
        &mut self,
        key: Option<&str>,
        make: impl FnOnce(usize) -> Value,
    ) -> io::Result<Value> {
        if let Some(folder) = self.path.parent() {
            std::fs::create_dir_all(folder)?;
        }
        let mut file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&self.path)?;
        // Several servers may share the folder.
        file.lock()?;
        self.catch_up(&file)?;
        if let Some(earlier) = key.and_then(|key| self.by_key.get(key)) {
            return Ok(earlier.clone());
        }
        let entry = make(self.count + 1);
        let mut line = entry.clone();
        if let Some(key) = key {
            line["key"] = key.into();
        }
        file.write_all(format!("{line}\n").as_bytes())?;
        Ok(entry)
    }

    fn catch_up(&mut self, mut file: &File) -> io::Result<()> {
        let length = file.metadata()?.len();
        if length < self.read_to {
            // Someone has cleared the records.
            *self = Self::new(self.path.clone());
        }
        file.seek(SeekFrom::Start(self.read_to))?;
        for line in BufReader::new(file).lines() {
            let Ok(Value::Object(mut entry)) = serde_json::from_str(&line?) else {
                continue;
            };
            self.count += 1;
            if let Some(Value::String(key)) = entry.shift_remove("key") {
                self.by_key.insert(key, entry.into());
            }
        }
        self.read_to = length;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_repeated_key_gets_the_first_entry_even_from_another_server() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("records/things.jsonl");
        let (mut one, mut other) = (Ledger::new(path.clone()), Ledger::new(path.clone()));
        let make = |number| json!({"number": number});
        assert_eq!(one.append(Some("a"), make).unwrap(), make(1));
        assert_eq!(other.append(Some("a"), make).unwrap(), make(1));
        assert_eq!(other.append(None, make).unwrap(), make(2));
        assert_eq!(one.append(None, make).unwrap(), make(3));
        assert_eq!(std::fs::read_to_string(path).unwrap().lines().count(), 3);
    }
}
