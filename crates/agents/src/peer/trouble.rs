//! What went wrong with a peer, in words for callers and in words for the operator.

use std::time::Duration;

use crosstie_a2a::ErrorKind;
use crosstie_a2a::client::Error;
use crosstie_engine::secrets;
use url::Url;

use crate::address;

const FIRST_PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone, Debug)]
pub(super) struct Trouble {
    /// It names the peer, and never its address.
    pub(super) for_caller: String,
    pub(super) for_operator: String,
}

impl Trouble {
    pub(super) fn new(name: &str, url: &Url, error: &Error) -> Self {
        // What the system says of a connection can name the host, as for a wrong certificate.
        let for_caller = match error {
            Error::NotSent(_) => format!("peer {name} cannot be reached"),
            Error::Lost(_) => format!("the reply of peer {name} was lost"),
            Error::TooLarge(limit) => format!(
                "the reply of peer {name} is larger than the limit of {limit} bytes (limits.reply)"
            ),
            Error::Refused(error) if error.kind == ErrorKind::TaskNotFound => {
                format!("peer {name} no longer knows the task that it was given")
            }
            Error::Refused(_) | Error::Status { .. } => format!("peer {name} refused: {error}"),
            _ => format!("peer {name} cannot be used: {error}"),
        };
        Self {
            for_caller: secrets::masked(for_caller),
            for_operator: secrets::masked(format!("{}: {error}", address::for_log(url))),
        }
    }
}

/// Whether a task that could not be read may be readable later. A gateway in front of a peer that
/// is restarting answers with almost any status.
pub(super) fn may_pass(error: &Error) -> bool {
    match error {
        Error::Refused(error) => matches!(error.kind, ErrorKind::Internal | ErrorKind::Unavailable),
        Error::Invalid(_) | Error::TooLarge(_) => false,
        _ => true,
    }
}

/// How long to wait after so many `failures` in a row, the first being 0.
pub(super) fn pause(failures: u32, longest: Duration) -> Duration {
    (FIRST_PAUSE * (1 << failures.min(16))).min(longest)
}
