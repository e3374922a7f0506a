//! A PostgreSQL server of the run's own, on a socket in its own folder.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use rustix::process::Signal;
use tokio::process::{Child, Command};
use tokio::sync::Mutex;

use super::process;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// Where Debian and Ubuntu keep each version, off the `PATH`.
const VERSIONS: &str = "/usr/lib/postgresql";

pub(crate) struct Postgres {
    installation: Installation,
    server: Mutex<Child>,
}

struct Installation {
    /// Empty if they are on the `PATH`.
    programs: PathBuf,
    data: PathBuf,
    user: Option<u32>,
}

impl Postgres {
    pub(super) async fn create(folder: &Path) -> anyhow::Result<Self> {
        let versions = fs::read_dir(VERSIONS).into_iter().flatten().flatten();
        let programs = versions.map(|version| version.path().join("bin"));
        let installation = Installation {
            programs: (programs.filter(|it| it.join("initdb").exists()).max()).unwrap_or_default(),
            data: folder.join("postgres"),
            user: rustix::process::geteuid().is_root().then_some(NOBODY),
        };
        let Installation { data, user, .. } = &installation;
        fs::create_dir(data)?;
        if user.is_some() {
            chown(data, *user, *user)?;
            fs::set_permissions(folder, Permissions::from_mode(0o711))?;
        }
        let mut initdb = installation.command(installation.programs.join("initdb"));
        initdb.args(["--auth=trust", "--username=crosstie", "--no-sync"]);
        initdb.args(["--encoding=UTF8", "--no-locale", "."]);
        let created = process::succeed(initdb).await;
        created.context("PostgreSQL's server must be installed")?;
        Ok(Self {
            server: installation.start().await?.into(),
            installation,
        })
    }

    pub(super) fn url(&self) -> String {
        let socket = self.installation.data.display();
        format!("postgres:///postgres?user=crosstie&host={socket}")
    }

    /// Takes the fence out of the functions that the nodes have put in the database.
    pub(super) async fn unfence(&self) -> anyhow::Result<()> {
        let installation = &self.installation;
        let mut psql = installation.command(installation.programs.join("psql"));
        let sql = include_str!("../../../store/tests/unfence.sql");
        psql.args(["--no-psqlrc", "--dbname", &self.url(), "--command", sql]);
        process::succeed(psql).await
    }

    /// Stops it, if it still runs: in good order with SIGINT, or as in a crash with SIGQUIT.
    pub(crate) async fn stop(&self, signal: Signal) -> anyhow::Result<()> {
        let mut server = self.server.lock().await;
        if server.try_wait()?.is_none() {
            process::signal(&server, signal)?;
            server.wait().await?;
        }
        Ok(())
    }

    pub(crate) async fn start(&self) -> anyhow::Result<()> {
        *self.server.lock().await = self.installation.start().await?;
        Ok(())
    }

    /// Fills its disk until it is next started. It does not survive that for long.
    pub(crate) async fn fill_disk(&self) -> anyhow::Result<()> {
        let pid = process::id(&*self.server.lock().await)?;
        let limit = |pid| process::limit_files(self.installation.command("prlimit"), pid, Some(0));
        limit(pid).await?;
        let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"))?;
        for child in children.split_whitespace() {
            // The first write that fails ends them all.
            drop(limit(child.parse()?).await);
        }
        Ok(())
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // It has ended already, unless the run was cut short.
        drop(process::signal(self.server.get_mut(), Signal::QUIT));
    }
}

impl Installation {
    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.data);
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    async fn start(&self) -> anyhow::Result<Child> {
        let log = self.data.with_extension("log");
        let mut command = self.command(self.programs.join("postgres"));
        command.args(["-D", ".", "-h", "", "-k"]).arg(&self.data);
        let mut server = command.stderr(process::log(&log)?).spawn()?;
        let pid = process::id(&server)?.to_string();
        loop {
            // Its first line is the server's id, and its last the server's state.
            let status = fs::read_to_string(self.data.join("postmaster.pid")).unwrap_or_default();
            if status.lines().next() == Some(&*pid) && status.trim_end().ends_with("ready") {
                return Ok(server);
            }
            if server.try_wait()?.is_some() {
                bail!("PostgreSQL did not start; see {}", log.display());
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}
