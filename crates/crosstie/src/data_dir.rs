//! The folder where a server keeps its tasks, and leaves what commands need to reach it.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use url::Url;

const TOKEN: &str = "operator.token";
const KEY: &str = "secret.key";
const ADDRESS: &str = "address";
const MIGRATED: &str = "migrated";
const CERTIFICATE: &str = "certificate.der";

/// A server's `data_dir`.
#[derive(Clone, Debug)]
pub struct DataDir(PathBuf);

impl DataDir {
    /// The files that belong in a backup, beside the database.
    pub(crate) const KEYS: [&str; 2] = [KEY, TOKEN];

    /// The folder at a path, which need not exist yet.
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The token that opens the admin API. It is made when a server first starts here.
    pub fn operator_token(&self) -> io::Result<String> {
        self.secret(TOKEN)
    }

    /// Where the server of this folder listens, or nothing if none is running.
    pub fn server_url(&self) -> io::Result<Option<Url>> {
        let mut file = match File::open(self.0.join(ADDRESS)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        match file.try_lock_shared() {
            // The server was killed. Whoever has its port now must not be sent the token.
            Ok(()) => Ok(None),
            Err(TryLockError::WouldBlock) => {
                let mut address = String::new();
                file.read_to_string(&mut address)?;
                address.trim().parse().map(Some).map_err(io::Error::other)
            }
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// The certificate that the running server presents, if it serves HTTPS.
    pub fn certificate(&self) -> io::Result<Vec<u8>> {
        fs::read(self.0.join(CERTIFICATE))
    }

    /// Makes the folder, for this user alone.
    pub(crate) fn create(&self) -> io::Result<()> {
        fs::create_dir_all(&self.0)?;
        let is_new = fs::read_dir(&self.0)?.next().is_none();
        // A folder that holds other things, such as `/tmp`, is not ours to close. Our own files
        // are closed to others wherever they are.
        if is_new {
            if let Err(error) = fs::set_permissions(&self.0, Permissions::from_mode(0o700)) {
                tracing::warn!("cannot close {} to other users: {error}", self.0.display());
            }
            fs::write(self.0.join(".gitignore"), "*\n")?;
        }
        Ok(())
    }

    /// Gives the operator token, which is made if there is none.
    pub(crate) fn ensure_operator_token(&self) -> io::Result<String> {
        self.ensure_secret(TOKEN)
    }

    /// Gives the key that encrypts the secrets in the database, which is made if there is none.
    pub(crate) fn ensure_key(&self) -> io::Result<[u8; 32]> {
        let key = hex::FromHex::from_hex(self.ensure_secret(KEY)?);
        key.map_err(|_| io::Error::other(format!("{KEY} is not 64 hexadecimal digits")))
    }

    fn secret(&self, name: &str) -> io::Result<String> {
        Ok(fs::read_to_string(self.0.join(name))?.trim().to_owned())
    }

    fn ensure_secret(&self, name: &str) -> io::Result<String> {
        match self.secret(name) {
            Ok(token) if !token.is_empty() => return Ok(token),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let token = hex::encode(rand::random::<[u8; 32]>());
        self.write(name, &token)?;
        Ok(token)
    }

    /// Leaves the token of a cluster where the commands look for it.
    pub(crate) fn set_operator_token(&self, token: &str) -> io::Result<()> {
        self.write(TOKEN, token)
    }

    /// Notes that the tasks go on in a database.
    pub(crate) fn mark_migrated(&self, migration: &Migration) -> io::Result<()> {
        let Migration { database, receipt } = migration;
        self.write(MIGRATED, &format!("{database}\n{receipt}"))
    }

    /// The last migration that got as far as its commit.
    pub(crate) fn migration(&self) -> io::Result<Option<Migration>> {
        let text = match self.secret(MIGRATED) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            text => text?,
        };
        let mut lines = text.lines().map(String::from);
        Ok(Some(Migration {
            database: lines.next().unwrap_or_default(),
            receipt: lines.next().unwrap_or_default(),
        }))
    }

    fn write(&self, name: &str, line: &str) -> io::Result<()> {
        let draft = self.draft(line)?;
        draft.as_file().sync_all()?;
        draft.persist(self.0.join(name))?;
        File::open(&self.0)?.sync_all()
    }

    /// Says where the server listens, for as long as the result is held.
    pub(crate) fn announce(
        &self,
        url: &Url,
        certificate: Option<&[u8]>,
    ) -> io::Result<Announcement> {
        if let Some(certificate) = certificate {
            self.present(certificate)?;
        }
        let draft = self.draft(url.as_str().trim_end_matches('/'))?;
        draft.as_file().lock()?;
        let path = self.0.join(ADDRESS);
        let lock = draft.persist(&path)?;
        Ok(Announcement { path, lock })
    }

    /// Says which certificate the server presents.
    pub(crate) fn present(&self, certificate: &[u8]) -> io::Result<()> {
        let mut draft = NamedTempFile::new_in(&self.0)?;
        draft.write_all(certificate)?;
        draft.persist(self.0.join(CERTIFICATE))?;
        Ok(())
    }

    /// A file of mode 0600 that gets its name once it is whole.
    fn draft(&self, line: &str) -> io::Result<NamedTempFile> {
        let mut draft = NamedTempFile::new_in(&self.0)?;
        writeln!(draft, "{line}")?;
        Ok(draft)
    }
}

/// A copy of a folder's tasks. Only the database knows whether it was committed.
pub(crate) struct Migration {
    /// In words.
    pub(crate) database: String,
    pub(crate) receipt: String,
}

impl Migration {
    /// Why the folder's tasks may not run elsewhere: that would repeat their calls.
    pub(crate) fn moved(&self) -> io::Error {
        io::Error::other(format!(
            "its tasks were moved to {}, so set server.database; \
             only if no node has run there, delete the file `{MIGRATED}` in it to go back",
            self.database
        ))
    }

    /// Why no node may start on a database that lacks the receipt.
    pub(crate) fn not_in(&self, database: &str) -> io::Error {
        let remedy = match self.database == database {
            true => "`crosstie migrate` did not finish, so run it again".into(),
            false => format!(
                "`crosstie migrate` sent them to {}, so name that in server.database, \
                 or use another data_dir",
                self.database
            ),
        };
        io::Error::other(format!("its tasks are not in {database}; {remedy}"))
    }
}

/// The address file of a running server.
pub(crate) struct Announcement {
    path: PathBuf,
    lock: File,
}

impl Drop for Announcement {
    fn drop(&mut self) {
        // Nodes of a cluster may share the folder, and the last to start has the file.
        if let (Ok(ours), Ok(there)) = (self.lock.metadata(), fs::metadata(&self.path))
            && ours.ino() == there.ino()
        {
            // One that stays behind is unlocked, and so counts for nothing.
            let _ = fs::remove_file(&self.path);
        }
    }
}
