//! The invoice example's files.

/// A PDF, with its name.
pub type Sample = (&'static str, &'static [u8]);

/// The agent that checks and pays.
pub const AGENT: &str = "invoice";

/// Its configuration.
pub const CONFIG: &str = include_str!("invoice/crosstie.yaml");

/// The configuration of its peer.
pub const ACCOUNTANT: &str = include_str!("invoice/accountant/crosstie.yaml");

/// Where both configurations expect the peer.
pub const ACCOUNTANT_URL: &str = "http://127.0.0.1:7401";

/// An invoice on which all checkers agree.
pub const AGREED: Sample = ("cables.pdf", include_bytes!("invoice/cables.pdf"));

/// An invoice on which the peer dissents.
pub const DISPUTED: Sample = ("manuals.pdf", include_bytes!("invoice/manuals.pdf"));
