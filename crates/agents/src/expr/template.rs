//! JSON values with expressions in their strings.

use cel::ExecutionError;
use cel::common::types::CelBool;
use cel::common::value::Val;
use crosstie_a2a::{Json, Part};
use crosstie_engine::Content;
use serde_json::Value;

use super::expression::Expression;
use super::scan::{self, Piece};
use super::{Datum, Error, Scope, Source, Vocabulary, number, operators, refusal, write};
use crate::{Place, Problem};

/// A compiled [`Source`].
#[derive(Debug)]
pub struct Template(Shape);

#[derive(Debug)]
enum Shape {
    /// Null, a boolean or a number.
    Scalar(Value),
    /// An expression alone in its string, which keeps its type.
    Whole(Located),
    Text(Vec<Run>),
    List(Vec<Shape>),
    Map(Vec<(String, Shape)>),
}

#[derive(Debug)]
enum Run {
    Text(String),
    Expression(Located),
}

/// An expression, and the place by which a failure names it.
///
/// A failure goes to the caller, so it never quotes the expression, which may hold a secret.
#[derive(Debug)]
struct Located {
    expression: Expression,
    place: String,
}

impl Located {
    fn evaluate<T>(
        &self,
        scope: &dyn Scope,
        take: impl FnOnce(&dyn Val) -> Result<T, ExecutionError>,
    ) -> Result<T, Error> {
        let result = self.expression.evaluate(scope, take);
        result.map_err(|cause| Error::from(cause).at(&self.place))
    }
}

impl Template {
    /// Compiles the value at `place`. After a problem the template must not be used.
    pub fn compile(
        source: &Source,
        vocabulary: Vocabulary<'_>,
        place: &Place,
        problems: &mut Vec<Problem>,
    ) -> Self {
        Self(Shape::compile(&source.0, vocabulary, place, problems))
    }

    /// Compiles a value that must be true or false.
    pub fn condition(
        source: &Source,
        vocabulary: Vocabulary<'_>,
        place: &Place,
        problems: &mut Vec<Problem>,
    ) -> Self {
        let shape = Shape::compile(&source.0, vocabulary, place, problems);
        // A value from the environment is text.
        if let Some(Ok(constant)) = shape.constant_text().map(|text| text.parse()) {
            return Self(Shape::Scalar(Value::Bool(constant)));
        }
        if !matches!(shape, Shape::Scalar(Value::Bool(_)) | Shape::Whole(_)) {
            problems.push(
                Problem::new(
                    place,
                    "a condition must be `true`, `false` or one expression",
                )
                .suggest("put all of it inside one `${{ }}`"),
            );
        }
        Self(shape)
    }

    /// Whether it is a list, or an expression that may give one.
    pub fn may_be_list(&self) -> bool {
        matches!(self.0, Shape::Whole(_) | Shape::List(_))
    }

    /// Whether it is a map, or an expression that may give one.
    pub fn may_be_map(&self) -> bool {
        matches!(self.0, Shape::Whole(_) | Shape::Map(_))
    }

    /// The value as JSON.
    pub fn json(&self, scope: &dyn Scope) -> Result<Json, Error> {
        let mut written = String::new();
        self.0.push(&mut written, scope)?;
        Ok(write::finish(&written)?)
    }

    /// The value in memory, where a number has 64 bits. One that needs more is an error, so that
    /// nothing is rounded unnoticed.
    pub fn value(&self, scope: &dyn Scope) -> Result<Value, Error> {
        let json = self.json(scope)?;
        if let Some(number) = number::first_too_long(json.as_str()) {
            return Err(refusal(format!(
                "a number of {} characters has too many digits to be passed on exactly; \
                 send it as a string",
                number.len()
            ))
            .into());
        }
        Ok(json.parse().map_err(refusal)?)
    }

    /// A string as it is, and anything else as JSON.
    pub fn text(&self, scope: &dyn Scope) -> Result<String, Error> {
        match &self.0 {
            Shape::Whole(whole) => whole.evaluate(scope, write::text),
            Shape::Text(runs) => interpolate(runs, scope),
            _ => Ok(self.json(scope)?.to_string()),
        }
    }

    /// A string as a text part, a whole content with its parts, and anything else as a data part.
    pub fn content(&self, scope: &dyn Scope) -> Result<Content, Error> {
        let part = match &self.0 {
            Shape::Whole(whole) => return whole.evaluate(scope, write::content),
            Shape::Text(runs) => Part::text(interpolate(runs, scope)?),
            _ => Part::data(self.json(scope)?),
        };
        Ok(part.into())
    }

    /// Whether a [`condition`](Self::condition) holds.
    pub fn holds(&self, scope: &dyn Scope) -> Result<bool, Error> {
        let Shape::Whole(whole) = &self.0 else {
            return Ok(matches!(self.0, Shape::Scalar(Value::Bool(true))));
        };
        whole.evaluate(scope, |value| match value.downcast_ref::<CelBool>() {
            Some(holds) => Ok(**holds),
            None => Err(unexpected("true or false", value)),
        })
    }

    /// The elements of a list.
    pub fn items(&self, scope: &dyn Scope) -> Result<Vec<Datum>, Error> {
        let elements = |value: &dyn Val| match operators::list(write::present(value)) {
            Some(elements) => elements.map(Datum::keep).collect(),
            None => Err(unexpected("a list", value)),
        };
        match &self.0 {
            Shape::Whole(whole) => whole.evaluate(scope, elements),
            Shape::List(elements) => elements.iter().map(|one| one.datum(scope)).collect(),
            other => Ok(elements(&*other.datum(scope)?.0)?),
        }
    }
}

impl Shape {
    fn compile(
        value: &Value,
        vocabulary: Vocabulary<'_>,
        place: &Place,
        problems: &mut Vec<Problem>,
    ) -> Self {
        let mut inner = |value, place| Self::compile(value, vocabulary, &place, problems);
        match value {
            Value::Array(elements) => {
                let elements = elements.iter().enumerate();
                let elements = elements.map(|(index, value)| inner(value, place.index(index)));
                Self::List(elements.collect())
            }
            Value::Object(fields) => {
                let fields = fields.iter();
                let fields = fields.map(|(key, value)| (key.clone(), inner(value, place.key(key))));
                Self::Map(fields.collect())
            }
            Value::String(text) => {
                Self::string(text, vocabulary, place).unwrap_or_else(|problem| {
                    problems.push(problem);
                    // It stands in as an expression, so that no second problem is found in its type.
                    Self::Whole(Located {
                        expression: Expression::default(),
                        place: String::new(),
                    })
                })
            }
            scalar => Self::Scalar(scalar.clone()),
        }
    }

    fn string(text: &str, vocabulary: Vocabulary<'_>, place: &Place) -> Result<Self, Problem> {
        let mut pieces = scan::pieces(text, place)?;
        // YAML ends a block scalar with a line break that its author did not mean as text.
        if let [Piece::Expression(_), Piece::Text("\n")] = pieces[..] {
            pieces.pop();
        }
        let runs = pieces.into_iter();
        let runs = runs.map(|piece| Run::compile(piece, vocabulary, place));
        let runs: Vec<_> = runs.collect::<Result<_, _>>()?;
        Ok(match <[Run; 1]>::try_from(runs) {
            Ok([Run::Expression(whole)]) => Self::Whole(whole),
            Ok(one) => Self::Text(one.into()),
            Err(runs) => Self::Text(runs),
        })
    }

    fn constant_text(&self) -> Option<&str> {
        match self {
            Self::Text(runs) if let [Run::Text(text)] = &runs[..] => Some(text),
            _ => None,
        }
    }

    fn datum(&self, scope: &dyn Scope) -> Result<Datum, Error> {
        if let Self::Whole(whole) = self {
            return whole.evaluate(scope, Datum::keep);
        }
        let mut written = String::new();
        self.push(&mut written, scope)?;
        Datum::json(&write::finish(&written)?)
    }

    fn push(&self, out: &mut String, scope: &dyn Scope) -> Result<(), Error> {
        match self {
            Self::Scalar(scalar) => out.push_str(&scalar.to_string()),
            Self::Whole(whole) => whole.evaluate(scope, |value| write::push(out, value))?,
            Self::Text(runs) => write::push_string(out, &interpolate(runs, scope)?),
            Self::List(elements) => {
                write::push_all(out, ['[', ']'], elements, |out, one| one.push(out, scope))?;
            }
            Self::Map(fields) => write::push_all(out, ['{', '}'], fields, |out, (key, value)| {
                write::push_string(out, key);
                out.push(':');
                value.push(out, scope)
            })?,
        }
        Ok(())
    }
}

impl Run {
    fn compile(
        piece: Piece<'_>,
        vocabulary: Vocabulary<'_>,
        place: &Place,
    ) -> Result<Self, Problem> {
        let expression = match piece {
            Piece::Text(text) => return Ok(Self::Text(text.to_owned())),
            Piece::Expression(source) => Expression::compile(source, vocabulary, place)?,
            Piece::Reference(reference) => {
                let message = "only a configuration file can read the environment";
                return Err(Problem::new(place, message).at_word(reference.name));
            }
        };
        Ok(match expression.literal() {
            Some(text) => Self::Text(text.to_owned()),
            None => Self::Expression(Located {
                expression,
                place: place.to_string(),
            }),
        })
    }
}

fn interpolate(runs: &[Run], scope: &dyn Scope) -> Result<String, Error> {
    let mut text = String::new();
    for run in runs {
        match run {
            Run::Text(run) => text.push_str(run),
            Run::Expression(run) => text.push_str(&run.evaluate(scope, write::text)?),
        }
    }
    Ok(text)
}

fn unexpected(wanted: &str, found: &dyn Val) -> ExecutionError {
    let found = operators::type_name(found);
    refusal(format!("expected {wanted}, found {found}"))
}
