//! Where the database is, and how a connection to it is made.

use std::fmt;
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use deadpool_postgres::{ClientWrapper, Connect};
use futures::future::BoxFuture;
use tokio::task::JoinHandle;
use tokio_postgres::config::{Host, TargetSessionAttrs};
use tokio_postgres::{AsyncMessage, Client, Config, Error};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::Tls;

/// After this long without an answer, the database counts as gone.
pub(super) const PATIENCE: Duration = Duration::from_secs(4);

/// How long a connection may take, with all the hosts that it tries.
pub(super) const CONNECTING: Duration = Duration::from_secs(10);

pub(super) const SILENT: &str = "the database does not answer";

/// Whatever the database's defaults are. A node that stops reading a reply is cut off, so that it
/// keeps no lock. Every statement has an index, and a plan that was made while the tables were
/// small is kept when they are large, so the other kinds are ruled out.
const SETTINGS: &str = "
    SET search_path = crosstie;
    SET default_transaction_isolation = 'read committed';
    SET statement_timeout = '60s';
    SET idle_in_transaction_session_timeout = '10s';
    SET tcp_user_timeout = '10s';
    SET tcp_keepalives_idle = '60s';
    SET plan_cache_mode = force_generic_plan;
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET enable_hashjoin = off;
    SET enable_mergejoin = off;
    SET max_parallel_workers_per_gather = 0;
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', FALSE)
    WHERE current_setting('synchronous_commit') = 'off';";

/// The address of a PostgreSQL database. It is displayed without its password.
#[derive(Clone, PartialEq)]
pub struct Database {
    config: Config,
    tls: Tls,
}

/// What is wrong with a database's URL.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UrlError(pub(super) String);

impl Database {
    /// Reads a `postgres://` URL. The files that it names are relative to `folder`, and are not
    /// read yet.
    pub fn parse(url: &str, folder: &Path) -> Result<Self, UrlError> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            let expected = "expected a URL such as postgres://USER:PASSWORD@HOST/DATABASE";
            return Err(UrlError(expected.into()));
        }
        // A password may hold a question mark.
        let host = url.find('@').map_or(0, |at| at + 1);
        let (address, query) = match url[host..].find('?') {
            Some(at) => (&url[..host + at], &url[host + at + 1..]),
            None => (url, ""),
        };
        // The first `@` ends the password, and the rest of one would be shown as something else.
        if address[host..].contains('@') || url[..host].contains("password=") {
            return Err(stray_at());
        }
        match Self::of(address, query, folder) {
            Err(_) if query.contains('@') => Err(stray_at()),
            database => database,
        }
    }

    fn of(address: &str, query: &str, folder: &Path) -> Result<Self, UrlError> {
        let mut tls = Tls::default();
        let mut others = Vec::new();
        for parameter in query.split('&').filter(|it| !it.is_empty()) {
            if !tls.take(parameter, folder)? {
                others.push(parameter);
            }
        }
        let config = format!("{address}?{}", others.join("&")).parse::<Config>();
        let mut config = config.map_err(|error| UrlError(super::cause(&error)))?;
        if config.get_hosts().is_empty() {
            return Err(UrlError("the URL names no host".into()));
        }
        let has_at = |host: &Host| matches!(host, Host::Tcp(name) if name.contains('@'));
        if config.get_hosts().iter().any(has_at) {
            return Err(stray_at());
        }
        let is_local = config.get_hosts().iter().all(is_local)
            && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        config.ssl_mode(tls.settle(is_local)?);
        // Of several hosts, only the primary will do.
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        if config.get_connect_timeout().is_none() {
            let hosts = u32::try_from(config.get_hosts().len()).unwrap_or(u32::MAX);
            config.connect_timeout(PATIENCE / hosts);
        }
        if config.get_application_name().is_none() {
            config.application_name("crosstie");
        }
        Ok(Self { config, tls })
    }

    /// Its password, which must not be shown, unless that is the name of its user or itself.
    pub fn password(&self) -> Option<&str> {
        let password = str::from_utf8(self.config.get_password()?).ok();
        password.filter(|_| ![self.config.get_user(), self.config.get_dbname()].contains(&password))
    }

    /// Reads the files of its TLS.
    pub(super) fn connector(&self) -> Result<Connector, String> {
        Ok(Connector {
            config: self.config.clone(),
            tls: MakeRustlsConnect::new(self.tls.load()?),
        })
    }
}

/// It quotes nothing, as any part of the URL may be part of the password.
fn stray_at() -> UrlError {
    UrlError("the URL may have an `@` only before its host; write any other as `%40`".into())
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        Host::Unix(_) => true,
    }
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.config.get_dbname().or(self.config.get_user());
        write!(f, "the database {} at ", name.unwrap_or("of this user"))?;
        match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => write!(f, "{name}")?,
            Some(Host::Unix(folder)) => write!(f, "{}", folder.display())?,
            None => {}
        }
        write!(f, ":{}", self.config.get_ports().first().unwrap_or(&5432))
    }
}

/// Makes connections.
#[derive(Clone)]
pub(super) struct Connector {
    pub(super) config: Config,
    tls: MakeRustlsConnect,
}

impl Connector {
    /// A connection outside any pool. `hear` gets what it is notified of.
    pub(super) async fn session(
        &self,
        hear: impl Fn(&str) + Send + 'static,
    ) -> Result<ClientWrapper, Error> {
        let (client, task) = self.start(hear).await?;
        Ok(ClientWrapper::new(client, task))
    }

    async fn start(
        &self,
        hear: impl Fn(&str) + Send + 'static,
    ) -> Result<(Client, JoinHandle<()>), Error> {
        let (client, mut connection) = self.config.connect(self.tls.clone()).await?;
        // Whoever uses the client learns of an error, and reports it.
        let task = tokio::spawn(async move {
            while let Some(Ok(message)) =
                std::future::poll_fn(|cx| connection.poll_message(cx)).await
            {
                if let AsyncMessage::Notification(notification) = message {
                    hear(notification.payload());
                }
            }
        });
        client.batch_execute(SETTINGS).await?;
        Ok((client, task))
    }
}

impl Connect for Connector {
    fn connect(&self, _: &Config) -> BoxFuture<'_, Result<(Client, JoinHandle<()>), Error>> {
        Box::pin(self.start(|_| {}))
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use tokio_postgres::config::SslMode;

    use super::Database;

    fn parse(url: &str) -> Result<Database, String> {
        Database::parse(url, Path::new("/")).map_err(|error| error.to_string())
    }

    #[test]
    fn only_this_machine_is_reached_without_tls_unless_the_url_says_so() {
        for (url, mode) in [
            ("postgres://u@localhost/d", SslMode::Prefer),
            ("postgresql://u@[::1]:5433/d", SslMode::Prefer),
            ("postgres:///d?host=/run/postgresql", SslMode::Prefer),
            ("postgres://u@db.example/d", SslMode::Require),
            ("postgres://u@localhost,db.example/d", SslMode::Require),
            (
                "postgres://u@db.example/d?sslmode=disable",
                SslMode::Disable,
            ),
        ] {
            let mode_of = |url| parse(url).map(|database| database.config.get_ssl_mode());
            assert_eq!(mode_of(url), Ok(mode), "{url}");
        }
    }

    #[test]
    fn a_password_is_read_whole_and_never_shown() {
        let database = parse("postgres://u:a?b%40c@db.example/d?application_name=x");
        let shown = database.map(|it| (it.to_string(), it.password().map(str::to_owned)));
        let expected = (
            "the database d at db.example:5432".into(),
            Some("a?b@c".into()),
        );
        assert_eq!(shown, Ok(expected));
    }

    #[test]
    fn a_wrong_url_is_refused_with_its_cause() {
        for (url, cause) in [
            ("mysql://u@h/d", "expected a URL"),
            ("postgres:///d", "no host"),
            ("postgres://u@h/d?sslmode=on", "verify-full"),
            ("postgres://u@h/d?sslmode=verify-ca", "sslrootcert"),
            ("postgres://u@h/d?sslcert=a.pem", "sslkey"),
            ("postgres://u@h/d?pool=3", "pool"),
            ("postgres://u@h:port/d", "port"),
        ] {
            let error = parse(url).err().unwrap_or_default();
            assert!(error.contains(cause), "{url}: {error}");
        }
    }
}
