use serde::{Deserialize, Serialize};

use crate::store::Head;

pub(crate) const ANONYMOUS: &str = "anonymous";

/// Someone whose identity an interface has verified.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    /// Such as `local` or `operator`.
    pub id: String,
    /// The roles that the caller holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub roles: Vec<String>,
}

impl Caller {
    /// Anyone on this machine, when the server has no `auth`.
    pub fn local() -> Self {
        Self::without_roles("local")
    }

    /// The holder of the operator token.
    pub fn operator() -> Self {
        Self::without_roles("operator")
    }

    /// Anyone who brings no credentials, when `auth` lets them in.
    pub fn anonymous() -> Self {
        Self::without_roles(ANONYMOUS)
    }

    /// Whether this is any number of people, who cannot be told apart.
    pub fn is_anonymous(&self) -> bool {
        self.id == ANONYMOUS
    }

    fn without_roles(id: &str) -> Self {
        Self {
            id: id.into(),
            roles: Vec::new(),
        }
    }
}

/// The tasks that a request can see. Any other task looks missing.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// Only the tasks of the caller with this id.
    pub owner: Option<String>,
    /// Only the tasks of this agent.
    pub agent: Option<String>,
}

impl View {
    /// What a caller sees at an agent's address: its own tasks there.
    pub fn of(caller: &Caller, agent: &str) -> Self {
        Self {
            owner: Some(caller.id.clone()),
            agent: Some(agent.into()),
        }
    }

    /// What the operator sees.
    pub fn everything() -> Self {
        Self::default()
    }

    pub(crate) fn shows(&self, head: &Head) -> bool {
        self.owner.as_ref().is_none_or(|owner| *owner == head.owner)
            && self.agent.as_ref().is_none_or(|agent| *agent == head.agent)
    }
}
