//! The `server` section.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crosstie_a2a::Version;
use crosstie_agents::egress::AddressRule;
use crosstie_agents::{Period, Place, Problem};
use crosstie_engine::Settings;
use crosstie_server::{Tls, TlsError, is_local_host};
use crosstie_store::Database;
use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::cluster;
use crate::DataDir;

const DEFAULT_LISTEN: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 7400);

/// The official Python client gives up after five silent seconds.
const DEFAULT_KEEP_ALIVE: Duration = Duration::from_secs(3);
/// The official TypeScript client gives a call up after 60 seconds.
const DEFAULT_MCP_WAIT: Duration = Duration::from_secs(50);

/// With the time for the last replies, it is below the 30 seconds after which Kubernetes kills.
const DEFAULT_GRACE: Duration = Duration::from_secs(20);

/// How the server runs.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Server")]
pub(super) struct ServerSpec {
    /// The address and port. The default is 127.0.0.1:7400, and port 0 is any free one.
    pub(super) listen: Option<String>,
    /// An address and port that serves `/metrics` without the operator token, and nothing else.
    metrics_listen: Option<String>,
    /// The address that cards advertise. It may have a path. The default follows from `listen`.
    pub(super) public_url: Option<String>,
    /// The folder of the database and the operator token. The default is `.crosstie`.
    pub(super) data_dir: Option<PathBuf>,
    /// A postgres:// URL, which replaces SQLite. Servers that share it are the nodes of a cluster.
    database: Option<String>,
    /// Protects keys, grants and the operator token in the database. All nodes need the same.
    secret: Option<String>,
    /// The `secret` so far, while it is being replaced. That replaces the operator token too.
    old_secret: Option<String>,
    /// Within this time, the other nodes take over a silent node's tasks. The default is 10 seconds.
    lease: Option<Period>,
    /// How long a stream may be silent before it gets a comment. The default is 3 seconds.
    keep_alive: Option<Period>,
    /// How long a call to /mcp stays open before it gives its task's id instead. The default is 50
    /// seconds.
    mcp_wait: Option<Period>,
    /// For how long a repeat of a message is the same message. The default is 24 hours; 0 is off.
    dedupe_window: Option<Period>,
    /// How long running calls get to end when the server stops. The default is 20 seconds.
    grace: Option<Period>,
    /// For how long a finished task is kept, such as 30d. The default is for ever.
    retention: Option<Period>,
    /// Private addresses or ranges, such as 10.1.0.0/16, that URLs sent by callers may reach.
    #[serde(default)]
    allow_addresses: Vec<String>,
    /// The versions of A2A that are served and advertised: [1.0, 0.3], the default, or [1.0].
    #[schemars(extend("items" = {"enum": [1.0, 0.3, "1.0", "0.3"]}))]
    a2a_versions: Option<Vec<String>>,
    /// A URL that is told of each new item of the inbox, such as a Slack incoming webhook.
    notify: Option<String>,
    /// A label for each key that signs the cards. A new label is a new key. The default is `[first]`.
    signing_keys: Option<Vec<String>>,
    /// Serves HTTPS instead of HTTP.
    tls: Option<TlsFiles>,
}

/// The files of the server's TLS. Only the server reads them, so commands need no access to the key.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Tls")]
pub struct TlsFiles {
    /// A PEM file with the server's certificate, and after it any that sign it.
    cert: PathBuf,
    /// A PEM file with its private key, without a passphrase.
    key: PathBuf,
}

impl TlsFiles {
    /// Reads them.
    pub fn load(&self) -> Result<Tls, TlsError> {
        Tls::load(&self.cert, &self.key)
    }

    fn problem(&self) -> Option<Problem> {
        let (key, message) = match self.load().err()? {
            TlsError::Certificate(message) => ("cert", message),
            TlsError::Key(message) => ("key", message),
        };
        Some(Problem::new(&place("tls").key(key), message))
    }
}

/// The `server` section, with its defaults filled in.
#[derive(Clone)]
pub struct Server {
    /// Where to listen.
    pub listen: SocketAddr,
    /// Where metrics are served without credentials.
    pub metrics_listen: Option<SocketAddr>,
    /// What cards advertise, if not the address that is listened on.
    pub public_url: Option<Url>,
    /// Where tasks and the operator token are kept.
    pub data_dir: DataDir,
    /// With this the tasks are kept there instead, and there is a `secret`.
    pub database: Option<Database>,
    /// Protects the keys in the `database`.
    pub secret: Option<String>,
    /// What protected them before.
    pub old_secret: Option<String>,
    /// For how long a silent node keeps its tasks.
    pub lease: Duration,
    /// How long a stream may be silent before it gets a comment.
    pub keep_alive: Duration,
    /// How long a call to /mcp stays open before it gives its task's id instead.
    pub mcp_wait: Duration,
    /// For how long a repeat of a message is the same message.
    pub dedupe_window: Duration,
    /// How long running calls get to end when the server stops.
    pub grace: Duration,
    /// For how long a finished task is kept, if not for ever.
    pub retention: Option<Duration>,
    /// What URLs sent by callers may reach.
    pub allow_addresses: AddressRule,
    /// The versions of A2A that are served, the newest first.
    pub a2a_versions: Vec<Version>,
    /// Who is told of new items of the inbox.
    pub notify: Option<Url>,
    /// The labels of the keys that sign the cards.
    pub signing_keys: Vec<String>,
    /// Who may call. It is a section of its own, which clients do not read.
    pub auth: Option<crosstie_server::auth::Auth>,
    /// With these it serves HTTPS.
    pub tls: Option<TlsFiles>,
}

pub(super) fn place(key: &str) -> Place {
    Place::default().key("server").key(key)
}

impl ServerSpec {
    /// After a problem the result must not be used.
    pub(super) fn resolve(self, folder: &Path, problems: &mut Vec<Problem>) -> Server {
        let mut address = |key, text: Option<String>| {
            let address = socket_address(key, &text?);
            address.map_err(|problem| problems.push(problem)).ok()
        };
        let listen = address("listen", self.listen);
        let metrics_listen = address("metrics_listen", self.metrics_listen);
        let public_url = self.public_url.as_deref().map(public_url).transpose();
        let public_url = public_url.map_err(|problem| problems.push(problem));
        let notify = self
            .notify
            .filter(|url| !url.is_empty())
            .as_deref()
            .map(notify)
            .transpose();
        let notify = notify.map_err(|problem| problems.push(problem));
        let signing_keys = self.signing_keys.unwrap_or_else(|| vec!["first".into()]);
        if !(1..=8).contains(&signing_keys.len()) {
            problems.push(Problem::new(
                &place("signing_keys"),
                "expected from one to eight labels",
            ));
        }
        let versions = self.a2a_versions.as_deref().map(a2a_versions).transpose();
        let versions = versions.map_err(|problem| problems.push(problem));
        let keep_alive = self.keep_alive.map_or(DEFAULT_KEEP_ALIVE, Into::into);
        if keep_alive.is_zero() {
            problems.push(Problem::new(
                &place("keep_alive"),
                "`keep_alive` must be above 0",
            ));
        }
        let retention = self.retention.map(Duration::from);
        if retention.is_some_and(|retention| retention < Duration::from_secs(1)) {
            let problem = Problem::new(&place("retention"), "`retention` must be at least `1s`");
            problems.push(problem.suggest("to keep tasks for ever, leave it out"));
        }
        let data_dir = self.data_dir.unwrap_or_else(|| ".crosstie".into());
        if data_dir.as_os_str().is_empty() {
            problems.push(Problem::new(&place("data_dir"), "`data_dir` is empty"));
        } else if data_dir.starts_with("~") {
            let problem = Problem::new(&place("data_dir"), "only a shell knows `~`");
            problems.push(problem.suggest("write `${HOME}`"));
        }
        let database = cluster::database(self.database.as_deref(), folder, problems);
        let secret = cluster::secret(self.secret.as_deref(), database.is_some(), problems);
        let lease = cluster::lease(self.lease, problems);
        let ranges = self
            .allow_addresses
            .iter()
            .enumerate()
            .map(|(index, text)| range(index, text));
        let ranges =
            ranges.filter_map(|range| range.map_err(|problem| problems.push(problem)).ok());
        Server {
            notify: notify.ok().flatten(),
            signing_keys,
            database,
            secret,
            old_secret: self.old_secret.map(|old| old.trim().to_owned()),
            lease,
            auth: None,
            a2a_versions: versions.ok().flatten().unwrap_or(Version::ALL.into()),
            allow_addresses: AddressRule::allowing(ranges.collect()),
            listen: listen.unwrap_or(DEFAULT_LISTEN),
            metrics_listen,
            public_url: public_url.ok().flatten(),
            data_dir: DataDir::new(folder.join(data_dir)),
            keep_alive,
            retention,
            grace: self.grace.map_or(DEFAULT_GRACE, Into::into),
            mcp_wait: self.mcp_wait.map_or(DEFAULT_MCP_WAIT, Into::into),
            tls: self.tls.map(|files| TlsFiles {
                cert: folder.join(files.cert),
                key: folder.join(files.key),
            }),
            dedupe_window: (self.dedupe_window)
                .map_or(Settings::default().dedupe_window, Into::into),
        }
    }
}

impl Server {
    /// What keeps it from serving, though commands can still use the section.
    pub(super) fn exposures(&self) -> impl Iterator<Item = Problem> {
        let tls = self.tls.as_ref().and_then(TlsFiles::problem);
        self.openings().chain(tls)
    }

    /// What would open a server that has no `auth` to other machines.
    fn openings(&self) -> impl Iterator<Item = Problem> {
        let public_host = self.public_url.as_ref().and_then(Url::host_str);
        let hosts = [
            ("listen", Some(self.listen.ip().to_string())),
            ("public_url", public_host.map(str::to_owned)),
        ];
        let is_guarded = self.auth.is_some();
        hosts.into_iter().filter_map(move |(key, host)| {
            let host = host.filter(|host| !is_guarded && !is_local_host(host))?;
            let message = format!(
                "without `auth` the server is for this machine only, and {host} is not loopback"
            );
            Some(
                Problem::new(&place(key), message)
                    .suggest("add an `auth` section, or use 127.0.0.1, [::1] or localhost"),
            )
        })
    }
}

fn socket_address(key: &str, text: &str) -> Result<SocketAddr, Problem> {
    let address = match text.strip_prefix("localhost:") {
        Some(port) => format!("127.0.0.1:{port}").parse(),
        None => text.parse(),
    };
    address.map_err(|_| {
        let port = text
            .trim_start_matches(':')
            .parse()
            .unwrap_or(DEFAULT_LISTEN.port());
        Problem::new(&place(key), "expected an IP address with a port")
            .suggest(format!("for example `127.0.0.1:{port}`"))
    })
}

fn notify(text: &str) -> Result<Url, Problem> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| Problem::new(&place("notify"), "expected an HTTP address"))
}

fn a2a_versions(names: &[String]) -> Result<Vec<Version>, Problem> {
    let named: Vec<_> = names.iter().map(|name| Version::named(name)).collect();
    if named.contains(&None) || !named.contains(&Some(Version::V1_0)) {
        let problem = Problem::new(&place("a2a_versions"), "expected 1.0, with or without 0.3");
        return Err(problem.suggest("write `[1.0, 0.3]` or `[1.0]`"));
    }
    let is_named = |version: &Version| named.contains(&Some(*version));
    Ok(Version::ALL.into_iter().filter(is_named).collect())
}

fn range(index: usize, text: &str) -> Result<IpNet, Problem> {
    let range = text
        .parse()
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    range.map_err(|_| {
        Problem::new(
            &place("allow_addresses").index(index),
            "expected an IP address or a range",
        )
        .suggest("for example `127.0.0.1` or `10.1.0.0/16`")
    })
}

fn public_url(text: &str) -> Result<Url, Problem> {
    let url = Url::parse(text).ok().filter(|url| {
        let has_user = !url.username().is_empty() || url.password().is_some();
        let has_tail = url.query().is_some() || url.fragment().is_some();
        matches!(url.scheme(), "http" | "https") && !has_user && !has_tail
    });
    url.ok_or_else(|| {
        let message = "expected an HTTP address without a user, a query or a fragment";
        Problem::new(&place("public_url"), message)
            .suggest("for example `http://localhost:8080/team`")
    })
}
