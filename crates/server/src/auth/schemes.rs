//! What a card says of security, which is just what the door enforces.

use crosstie_a2a::AgentCard;
use serde_json::json;

use super::{Auth, KeySource};

impl Auth {
    /// Any one of a card's requirements is enough, so there is one for each scheme and role.
    pub(crate) fn declare(&self, allow: Option<&[String]>, card: &mut AgentCard) {
        let schemes = &mut card.security_schemes;
        if self.has_credentials() {
            schemes.insert(
                "bearer".into(),
                json!({"httpAuthSecurityScheme": {"scheme": "Bearer"}}),
            );
        }
        if !self.keys.is_empty() {
            let header = json!({"location": "header", "name": "X-API-Key"});
            schemes.insert("apiKey".into(), json!({"apiKeySecurityScheme": header}));
        }
        let discoverable = self
            .issuers
            .iter()
            .filter(|issuer| issuer.keys == KeySource::Discovery);
        for (number, issuer) in (1..).zip(discoverable) {
            let scheme = json!({"openIdConnectSecurityScheme": {"openIdConnectUrl": issuer.discovery_url()}});
            schemes.insert(format!("openId{number}"), scheme);
        }
        let needs = match allow {
            Some(roles) => roles.iter().map(|role| json!({"list": [role]})).collect(),
            None => vec![json!({})],
        };
        for name in schemes.keys() {
            card.security_requirements
                .extend(needs.iter().map(|need| json!({"schemes": {name: need}})));
        }
        if self.anonymous && allow.is_none() && self.has_credentials() {
            card.security_requirements.push(json!({}));
        }
        card.capabilities.extended_agent_card = self.has_credentials().then_some(true);
    }

    fn has_credentials(&self) -> bool {
        !self.keys.is_empty() || !self.issuers.is_empty()
    }
}
