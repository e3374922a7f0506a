//! Asking for more when a server says that a token's scope is too narrow.

use std::time::Duration;

use crosstie_a2a::Timestamp;
use http::StatusCode;
use indexmap::IndexSet;
use reqwest::Response;

use super::discovery::challenge;
use super::oauth::Error;
use super::renewal::Grant;
use super::{Access, GrantKind};

/// For how long after a consent its user is not asked for the same again. So a server that is never
/// content fails the call, and a user who withheld a scope can give it later.
const RESPITE: Duration = Duration::from_secs(5 * 60);

/// In bytes. Scopes travel in a link and in a cookie.
const LONGEST: usize = 1_000;

/// The scopes that a response says the request lacked.
pub(super) fn lacking(response: &Response) -> Option<String> {
    let is_too_narrow = response.status() == StatusCode::FORBIDDEN
        && challenge(response, "error") == Some("insufficient_scope");
    let scope = challenge(response, "scope").filter(|_| is_too_narrow)?;
    Some(union([scope])).filter(|scope| !scope.is_empty() && scope.len() <= LONGEST)
}

/// Each scope once, in the order in which they first come.
pub(super) fn union<'a>(lists: impl IntoIterator<Item = &'a str>) -> String {
    let scopes: IndexSet<_> = lists.into_iter().flat_map(str::split_whitespace).collect();
    Vec::from_iter(scopes).join(" ")
}

impl Access {
    /// What it takes to get a token for `caller` that has `scope`.
    pub(super) async fn lack_of(&self, scope: &str, caller: &str) -> Error {
        // No person would see what the server asks for, so only the configuration can widen these.
        if self.spec.grant != Some(GrantKind::AuthorizationCode) {
            return Error::Unusable(format!(
                "the call needs the scope `{scope}`, which it lacks"
            ));
        }
        let (version, grant) = match self.kept_grant(caller).await {
            Ok(kept) => kept,
            Err(error) => return error,
        };
        let is_just_asked = |grant: &Grant| {
            union([&*grant.scope, scope]) == grant.scope
                && Timestamp::now() < grant.given_at + RESPITE
        };
        match grant {
            Some(grant) if is_just_asked(&grant) => Error::Unusable(format!(
                "the server still wants the scope `{scope}`, for which consent has just been asked"
            )),
            _ => self.need_consent(caller, version, scope),
        }
    }
}
