//! What the engine and the interfaces get from a configuration, at the start and at each reload.

use std::sync::Arc;

use crosstie_a2a::signing::SigningKey;
use crosstie_agents::egress::Egress;
use crosstie_agents::notify::Webhook;
use crosstie_agents::push::Webhooks;
use crosstie_engine::store::Store;
use crosstie_engine::trust::Pins;
use crosstie_engine::{Keyring, Lineup, Settings, Vault};
use crosstie_server::{Options, Subscriptions};
use url::Url;

use crate::config::Config;

/// What stays the same for as long as the server runs.
pub(super) struct Wiring {
    pub(super) store: Arc<dyn Store>,
    pub(super) key: [u8; 32],
    pub(super) pins: Arc<Pins>,
    pub(super) public_url: Url,
    /// The address for its child processes.
    pub(super) near_url: Url,
    pub(super) operator_token: String,
    pub(super) mcp_subscriptions: Arc<Subscriptions>,
    pub(super) load: crosstie_server::Load,
}

impl Wiring {
    pub(super) fn keyring(&self) -> Keyring {
        Keyring::new(self.store.clone(), Vault::new(&self.key))
    }

    /// Has the calls of all running programs go to this configuration's tools.
    pub(super) fn receive_programs(&self, config: &Config) {
        config.receive_programs_at(self.near_url.clone(), self.public_url.clone());
    }

    /// Gives a configuration its pins and its keyring, and makes what runs and serves it.
    pub(super) fn connect(&self, config: &Config) -> (Lineup, Options) {
        let Config { server, limits, .. } = config;
        let rule = server.allow_addresses.clone();
        (config.credentials).attach(self.keyring(), self.public_url.clone(), rule);
        let egress = Egress::new(server.allow_addresses.clone());
        let lineup = Lineup {
            agents: config.agents.clone(),
            toolbox: config.mcp.clone(),
            compiler: Some(config.compiler()),
            courier: Arc::new(Webhooks(Arc::new(egress))),
            notifier: server.notify.clone().map(|url| Arc::new(Webhook(url)) as _),
            settings: Settings {
                dedupe_window: server.dedupe_window,
                delegation_depth: limits.delegation_depth,
                json_depth: limits.json_depth,
                running_tasks: limits.running_tasks,
            },
        };
        let labels = server.signing_keys.iter();
        let options = Options {
            public_url: self.public_url.clone(),
            broker: config.credentials.clone(),
            keep_alive: server.keep_alive,
            mcp_wait: server.mcp_wait,
            retention: server.retention,
            a2a_versions: server.a2a_versions.clone(),
            auth: server.auth.clone(),
            signing_keys: labels.map(|it| SigningKey::derive(&self.key, it)).collect(),
            trust: config.pin_with(self.pins.clone()),
            operator_token: self.operator_token.clone(),
            keyring: Arc::new(self.keyring()),
            mcp_subscriptions: self.mcp_subscriptions.clone(),
            request_body: limits.request_body,
            json_depth: limits.json_depth,
            request_memory: limits.request_memory,
            request_timeout: limits.request_timeout,
            open_requests: limits.open_requests,
            load: self.load.clone(),
        };
        (lineup, options)
    }
}
