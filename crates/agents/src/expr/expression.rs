//! One compiled CEL expression.

use cel::common::ast::{Expr, LiteralValue};
use cel::common::value::{CowVal, Val};
use cel::context::VariableResolver;
use cel::{ExecutionError, IdedExpr};

use super::check::{Checker, STEP_PREFIX};
use super::operators::{self, ENVIRONMENT};
use super::{Scope, Vocabulary};
use crate::{Place, Problem};

#[derive(Debug)]
pub(super) struct Expression(IdedExpr);

impl Default for Expression {
    fn default() -> Self {
        Self(IdedExpr {
            id: 0,
            expr: Expr::Literal(LiteralValue::Null),
        })
    }
}

impl Expression {
    pub(super) fn compile(
        source: &str,
        vocabulary: Vocabulary<'_>,
        place: &Place,
    ) -> Result<Self, Problem> {
        if source.trim().is_empty() {
            return Err(Problem::new(place, "this expression is empty").at_word("${{"));
        }
        let mut root = ENVIRONMENT.parser().parse(source).map_err(|errors| {
            let cause = errors.errors.first().map_or("", |error| &error.msg);
            let cause = cause.trim_start_matches("Syntax error: ");
            // The rest lists every token of the grammar.
            let cause = cause.split(" expecting {").next().unwrap_or(cause);
            Problem::new(place, format!("this is not a CEL expression: {cause}"))
                .at_word(source.trim())
        })?;
        let mut checker = Checker {
            vocabulary,
            place,
            bound: Vec::new(),
        };
        checker.walk(&mut root)?;
        Ok(Self(root))
    }

    /// The text, if the expression is only a string.
    pub(super) fn literal(&self) -> Option<&str> {
        match &self.0.expr {
            Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
            _ => None,
        }
    }

    /// Evaluates it, and lends the value to `take`.
    pub(super) fn evaluate<T>(
        &self,
        scope: &dyn Scope,
        take: impl FnOnce(&dyn Val) -> Result<T, ExecutionError>,
    ) -> Result<T, ExecutionError> {
        let resolver = Resolver(scope);
        let mut context = cel::Context::with_env(ENVIRONMENT.clone());
        context.set_variable_resolver(&resolver);
        let value = operators::budgeted(|| cel::Value::resolve_val(&self.0, &context))?;
        take(&*value)
    }
}

struct Resolver<'a>(&'a dyn Scope);

impl VariableResolver for Resolver<'_> {
    fn resolve<'b>(&'b self, name: &str) -> Option<CowVal<'b, 'b>> {
        // CEL tries `a.b.c` and `a.b` as names before `a`.
        if name.contains('.') {
            return None;
        }
        let datum = match name.strip_prefix(STEP_PREFIX) {
            Some(id) => self.0.step(id),
            None => self.0.variable(name),
        };
        datum.map(|datum| CowVal::Borrowed(&*datum.0))
    }
}
