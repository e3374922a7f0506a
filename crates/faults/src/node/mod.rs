//! A server under test: the library's own, with a store that the harness can hold up or spoil.
//! None of this is in the `crosstie` binary.

mod boundary;
mod late_intents;

use std::sync::Arc;

use crosstie::App;
use crosstie::config::Config;
use crosstie_engine::store::Store;
use crosstie_store::{Intercepted, Interceptor};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio::signal::unix::{SignalKind, signal};

pub(crate) use self::boundary::{Boundary, Commit, Side};
use self::late_intents::LateIntents;

#[derive(clap::Args)]
pub(crate) struct Node {
    /// Where it reports boundaries
    boundaries: String,
    #[arg(long)]
    late_intents: bool,
}

/// The line that a node prints when it serves.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Address {
    /// With a trailing slash.
    pub(crate) url: String,
    pub(crate) operator_token: String,
}

impl Node {
    /// Serves the `crosstie.yaml` of the working directory until standard input ends, so that no
    /// node outlives the harness.
    pub(crate) async fn serve(self) -> anyhow::Result<()> {
        tracing_subscriber::fmt()
            .with_env_filter("warn,crosstie=info")
            .with_writer(std::io::stderr)
            .with_ansi(false)
            .log_internal_errors(false)
            .init();
        // As in `crosstie serve`, a file that cannot grow is an error and not the end.
        let _too_large = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;

        let mut interceptors: Vec<Arc<dyn Interceptor>> = Vec::new();
        if self.late_intents {
            interceptors.push(Arc::new(LateIntents::default()));
        }
        interceptors.push(Arc::new(boundary::Reporter::new(self.boundaries)?));
        let wrap = |store, interceptor: Arc<dyn Interceptor>| -> Arc<dyn Store> {
            Arc::new(Intercepted { store, interceptor })
        };
        let config = Config::load("crosstie.yaml".as_ref())?;
        let app = App::start_with(config, |store| interceptors.into_iter().fold(store, wrap));
        let app = app.await?;
        let address = Address {
            url: app.url().to_string(),
            operator_token: app.operator_token().into(),
        };
        println!("{}", serde_json::to_string(&address)?);
        let mut input = tokio::io::stdin();
        tokio::select! {
            () = app.serve(std::future::pending()) => {}
            _ = input.read_u8() => {}
        }
        Ok(())
    }
}
