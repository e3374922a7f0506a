//! Numbers: their digits, and arithmetic across their types.

use std::any::Any;

use cel::ExecutionError;
use cel::common::traits::{Comparer, Indexer, Negator, Zeroer};
use cel::common::types::{self, CelDouble, CelInt, CelString, CelUInt, Type};
use cel::common::value::{CowVal, Val};

/// A JSON number that is a double to CEL, and is written back as it was read: `1.10` stays `1.10`,
/// and forty digits stay forty.
#[derive(Clone, Debug)]
pub(super) struct Digits {
    value: CelDouble,
    text: CelString<'static>,
}

/// The index at which [`Digits`] gives its text. It downcasts to a double, so that CEL's functions
/// take it, which leaves indexing as the one way to tell it from one.
const TEXT_KEY: &str = "@digits";

impl Digits {
    pub(super) fn new(text: &str) -> Self {
        Self {
            value: text.parse().unwrap_or(f64::NAN).into(),
            text: text.to_owned().into(),
        }
    }

    /// The text that a double was read from, if it was read and not computed.
    pub(super) fn of(value: &dyn Val) -> Option<&str> {
        value.downcast_ref::<CelDouble>()?;
        match value.as_indexer()?.get(&CelString::from(TEXT_KEY)) {
            Ok(CowVal::Borrowed(text)) => Some(text.downcast_ref::<CelString>()?.inner()),
            _ => None,
        }
    }
}

impl Val for Digits {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        &types::DOUBLE_TYPE
    }

    fn as_comparer(&self) -> Option<&dyn Comparer> {
        self.value.as_comparer()
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_negator<'b, 'v>(&'b self) -> Option<&'b (dyn Negator + 'v)>
    where
        Self: 'v,
    {
        self.value.as_negator()
    }

    fn as_zeroer(&self) -> Option<&dyn Zeroer> {
        self.value.as_zeroer()
    }

    fn equals(&self, other: &dyn Val) -> bool {
        // Two long ids may round to one double.
        match Self::of(other) {
            Some(other) if is_whole(other) && is_whole(&self.text) => other == self.text.inner(),
            _ => self.value.equals(other),
        }
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(&self.value)
    }
}

impl Indexer for Digits {
    fn get<'b, 'v>(&'b self, index: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        match index.downcast_ref::<CelString>() {
            Some(key) if key.inner() == TEXT_KEY => Ok(CowVal::Borrowed(&self.text)),
            _ => Err(super::refusal("a number has no fields")),
        }
    }

    fn steal<'v>(self: Box<Self>, index: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        self.get(index).map(CowVal::into_owned)
    }
}

fn is_whole(number: &str) -> bool {
    !number.contains(['.', 'e', 'E'])
}

/// The first number in a JSON text that neither an integer nor a double of 64 bits can hold.
pub(crate) fn first_too_long(json: &str) -> Option<&str> {
    /// Seventeen digits tell any two doubles apart, and some programs always write that many.
    const DOUBLE_DIGITS: usize = 17;

    let (mut in_string, mut is_escaped) = (false, false);
    let mut numbers = json.split(move |c: char| {
        let in_number = !in_string && (c.is_ascii_digit() || "+-.eE".contains(c));
        in_string ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        !in_number
    });
    numbers.find(|number| {
        let mantissa = number.split(['e', 'E']).next().unwrap_or(number);
        let significant = mantissa.trim_matches(['-', '0', '.']);
        // An integer must not become a double, also if it ends in zeros.
        let digits = if is_whole(number) {
            number
        } else {
            significant
        };
        digits.bytes().filter(u8::is_ascii_digit).count() > DOUBLE_DIGITS
            && number.parse::<i64>().is_err()
            && number.parse::<u64>().is_err()
    })
}

fn integer(value: &dyn Val) -> Option<i128> {
    let signed = value.downcast_ref::<CelInt>().map(|int| **int as i128);
    signed.or_else(|| value.downcast_ref::<CelUInt>().map(|int| **int as i128))
}

fn double(value: &dyn Val) -> Option<f64> {
    let double = value.downcast_ref::<CelDouble>().map(|double| **double);
    double.or_else(|| integer(value).map(|integer| integer as f64))
}

/// A number of any type that has no fraction.
pub(super) fn whole(value: &dyn Val) -> Option<i128> {
    let from_double = || double(value).filter(|double| double.fract() == 0.0);
    integer(value).or_else(|| from_double().map(|double| double as i128))
}

/// An operator of arithmetic.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Arithmetic {
    /// The result, if both sides are numbers: an integer if both are, else a double.
    pub(super) fn apply(
        self,
        left: &dyn Val,
        right: &dyn Val,
    ) -> Option<Result<Box<dyn Val>, ExecutionError>> {
        let (left_double, right_double) = (double(left)?, double(right)?);
        if right_double == 0.0 && matches!(self, Self::Divide | Self::Remainder) {
            return Some(Err(super::refusal("division by zero")));
        }
        Some(match (integer(left), integer(right)) {
            (Some(left), Some(right)) => self.on_integers(left, right).ok_or_else(|| {
                super::refusal("the result does not fit in 64 bits; use `double()` to round it")
            }),
            _ => Ok(self.on_doubles(left_double, right_double)),
        })
    }

    fn on_integers(self, left: i128, right: i128) -> Option<Box<dyn Val>> {
        let result = match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::Divide => left.checked_div(right),
            Self::Remainder => left.checked_rem(right),
        }?;
        Some(match i64::try_from(result) {
            Ok(int) => Box::new(CelInt::from(int)),
            Err(_) => Box::new(CelUInt::from(u64::try_from(result).ok()?)),
        })
    }

    fn on_doubles(self, left: f64, right: f64) -> Box<dyn Val> {
        Box::new(CelDouble::from(match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Remainder => left % right,
        }))
    }
}
