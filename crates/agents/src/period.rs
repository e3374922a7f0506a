//! Lengths of time, as a configuration writes them.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de};

/// A length of time with its unit, such as `48h`, `500ms` or `1h 30m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period(pub Duration);

/// Text that is not a [`Period`].
#[derive(Debug, thiserror::Error)]
pub enum PeriodError {
    /// It is not a number with a unit.
    #[error("expected a length of time with its unit, such as `500ms`, `30s`, `5m`, `48h` or `7d`")]
    Malformed,
    /// It is so long that adding it to a clock could overflow.
    #[error("a length of time may be at most 100 years")]
    TooLong,
}

impl FromStr for Period {
    type Err = PeriodError;

    fn from_str(text: &str) -> Result<Self, PeriodError> {
        const LONGEST: Duration = Duration::from_hours(100 * 366 * 24);

        match humantime::parse_duration(text.trim()) {
            // humantime reads `5M` as five months, which nobody who types it means.
            Ok(_) if text.contains('M') => Err(PeriodError::Malformed),
            Ok(duration) if duration <= LONGEST => Ok(Self(duration)),
            Ok(_) | Err(humantime::DurationError::NumberOverflow) => Err(PeriodError::TooLong),
            Err(_) => Err(PeriodError::Malformed),
        }
    }
}

impl From<Period> for Duration {
    fn from(period: Period) -> Self {
        period.0
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(de::Error::custom)
    }
}

impl JsonSchema for Period {
    fn schema_name() -> Cow<'static, str> {
        "Period".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A length of time with its unit, such as 500ms, 30s or 48h.",
            "anyOf": [{"type": "string"}, {"const": 0}],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn needs_a_unit_except_for_zero() {
        let millis = |text: &str| text.parse::<Period>().ok().map(|p| p.0.as_millis());
        assert_eq!(millis("500ms"), Some(500));
        assert_eq!(millis("1.5s"), Some(1_500));
        assert_eq!(millis("1h 30m"), Some(5_400_000));
        assert_eq!(millis("0"), Some(0));
        for wrong in ["30", "", "-1s", "5M", "soon", "101years"] {
            assert_eq!(millis(wrong), None, "{wrong}");
        }
    }
}
