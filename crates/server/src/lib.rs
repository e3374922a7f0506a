//! Crosstie's network interfaces.
