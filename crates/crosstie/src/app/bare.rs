//! An engine without a data folder, for `crosstie test`.

use std::net::Ipv4Addr;
use std::sync::Arc;

use crosstie_engine::store::Store;
use crosstie_engine::trust::Pins;
use crosstie_engine::{Engine, Setup, Vault};
use crosstie_server::Front;

use super::wiring::Wiring;
use crate::config::Config;

/// Runs a configuration's agents on `store` until the runtime ends. It serves a free port of this
/// machine, since programs call their tools there.
pub(crate) async fn bare_engine(
    config: &Config,
    store: Arc<dyn Store>,
    key: [u8; 32],
) -> anyhow::Result<Engine> {
    let (listener, url) = super::listen("listen", (Ipv4Addr::LOCALHOST, 0).into(), "http")?;
    let wiring = Wiring {
        store: store.clone(),
        key,
        pins: Arc::new(Pins::open(store.clone()).await?),
        public_url: url.clone(),
        near_url: url,
        operator_token: hex::encode(rand::random::<[u8; 32]>()),
        mcp_subscriptions: Arc::default(),
        load: Default::default(),
    };
    let (lineup, options) = wiring.connect(config);
    wiring.receive_programs(config);
    let engine = Engine::start(Setup {
        store,
        vault: Vault::new(&key),
        lineup,
    })
    .await?;
    let router = Front::new(engine.clone(), options, None).router();
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(engine)
}
