//! The servers that Crosstie is measured beside.

use std::ffi::OsStr;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Context;
use serde_json::json;

use super::{Running, Servers, checkout, output_of};
use crate::load::{Client, Connection, Endpoint, Invoker};

const ADDRESS: &str = "address";

/// Restate's server, and the Node process that it calls.
pub struct Restate {
    pub server: Running,
    _handler: Running,
}

/// Installs the pinned packages of a folder under `peers`, unless they are there.
fn installed(name: &str) -> anyhow::Result<PathBuf> {
    let peers = checkout().join("bench/peers");
    output_of(Command::new(peers.join("install")).arg(name))?;
    Ok(peers.join(name))
}

impl Servers {
    /// `a2a-server-lf` on `jsonrpc` or `rest`, with or without the tool.
    pub fn rust_sdk(&self, binding: &str, calls_tool: bool) -> anyhow::Result<Running> {
        let mut command = Command::new(self.built.join("bench-a2a-server-lf"));
        command.arg(binding).args(calls_tool.then(|| self.tool()));
        Running::start(command, self.folder()?, ADDRESS, "/")
    }

    pub fn rust_grpc(&self) -> anyhow::Result<Running> {
        let command = Command::new(self.built.join("bench-a2a-grpc"));
        Running::start(command, self.folder()?, ADDRESS, "/")
    }

    /// `a2a-sdk` on PostgreSQL at this URL, or on SQLite.
    pub fn python_sdk(&self, database: Option<&str>) -> anyhow::Result<Running> {
        self.python("a2a_sdk.py", database.map(OsStr::new))
    }

    pub fn fastmcp_proxy(&self) -> anyhow::Result<Running> {
        self.python("fastmcp_proxy.py", Some(self.tool().as_os_str()))
    }

    fn python(&self, script: &str, argument: Option<&OsStr>) -> anyhow::Result<Running> {
        let folder = installed("python")?;
        let mut command = Command::new(folder.join(".venv/bin/python"));
        command.arg(folder.join(script)).args(argument);
        command.env("FASTMCP_CHECK_FOR_UPDATES", "off");
        Running::start(command, self.folder()?, ADDRESS, "/")
    }

    /// Its endpoint is the handler. It has answered once, so its partitions are up.
    pub async fn restate(&self) -> anyhow::Result<Restate> {
        let packages = installed("restate")?;
        let own = Some(packages.join(".node/bin/node")).filter(|node| node.exists());
        let program = own.unwrap_or_else(|| "node".into());
        let mut node = Command::new(&program);
        node.arg(packages.join("handler.js"));
        node.envs([("NODE_ENV", "production"), ("RESTATE_LOGGING", "WARN")]);
        let handler = Running::start(node, self.folder()?, ADDRESS, "/")?;

        let (folder, [node, admin, ingress]) = (self.folder()?, free_ports()?);
        let config = format!(
            "disable-telemetry = true\nlog-filter = 'warn'\nlisten-mode = 'tcp'\n\
             bind-ip = '127.0.0.1'\nadvertised-host = '127.0.0.1'\nbind-port = {node}\n\
             admin.bind-address = '127.0.0.1:{admin}'\n\
             ingress.bind-address = '127.0.0.1:{ingress}'\n"
        );
        std::fs::write(folder.path().join("restate.toml"), config)?;
        std::fs::write(folder.path().join(ADDRESS), format!(":{ingress}"))?;
        // npm's launcher would stand between us and the process that we must end.
        let platform =
            output_of(Command::new(&program).args(["-p", "`${os.platform()}-${os.arch()}`"]))?;
        let package = format!("node_modules/@restatedev/restate-server-{platform}");
        let mut command = Command::new(packages.join(package).join("bin/restate-server"));
        command.args(["--config-file", "restate.toml", "--no-logo"]);
        let server = Running::start(command, folder, ADDRESS, "/bench/echo")?;

        let deployment = json!({"uri": format!("http://127.0.0.1:{}", handler.endpoint.port)});
        let ready = persist(async || {
            let mut admin = Connection::open(&Endpoint::new(admin, "/deployments")).await?;
            admin.post(deployment.to_string().as_bytes()).await?;
            Invoker(Connection::open(&server.endpoint).await?)
                .once()
                .await
        });
        handler.explain(server.explain(ready.await))?;
        Ok(Restate {
            server,
            _handler: handler,
        })
    }
}

fn free_ports<const N: usize>() -> anyhow::Result<[u16; N]> {
    let (mut ports, mut held) = ([0; N], Vec::new());
    for port in &mut ports {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        *port = listener.local_addr()?.port();
        held.push(listener);
    }
    Ok(ports)
}

async fn persist(attempt: impl AsyncFn() -> anyhow::Result<()>) -> anyhow::Result<()> {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        let result = tokio::time::timeout_at(deadline.into(), attempt()).await;
        match result.context("it did not answer")? {
            Err(_) if Instant::now() < deadline => {
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            result => return result.context("it did not get ready"),
        }
    }
}
