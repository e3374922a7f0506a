//! One compiled CEL expression.

use cel::common::ast::{Expr, LiteralValue};
use cel::common::types::CelString;
use cel::common::value::{CowVal, Val};
use cel::context::VariableResolver;
use cel::{ExecutionError, IdedExpr};

use super::check::{Checker, STEP_PREFIX};
use super::operators::{self, ENVIRONMENT};
use super::tree::{Origin, Tree};
use super::{Scope, Vocabulary};
use crate::{Place, Problem};

/// How deep an expression may nest. Evaluating takes stack in proportion.
const DEEPEST: u16 = 32;

/// A debug build of CEL's parser needs over 100 kB a level. That would overflow a worker's stack,
/// and workers compile stored definitions.
const PARSER_STACK: usize = 16 << 20;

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
        let mut root =
            parse(source).map_err(|why| Problem::new(place, why).at_word(source.trim()))?;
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
        if let Some(text) = self.plain_text(&resolver) {
            return take(&CelString::from(text));
        }
        let mut context = cel::Context::with_env(ENVIRONMENT.clone());
        context.set_variable_resolver(&resolver);
        let value = operators::budgeted(|| cel::Value::resolve_val(&self.0, &context))?;
        take(&*value)
    }

    /// The commonest expression is the `.text` of the input or of a step. It needs no interpreter,
    /// and none of the other fields.
    fn plain_text(&self, resolver: &Resolver<'_>) -> Option<String> {
        let Expr::Select(select) = &self.0.expr else {
            return None;
        };
        let (Expr::Ident(name), "text", false) =
            (&select.operand.expr, &*select.field, select.test)
        else {
            return None;
        };
        match resolver.resolve(name)?.downcast_ref::<Tree>()?.origin() {
            Origin::Outcome(outcome) => Some(outcome.content.text()),
            _ => None,
        }
    }
}

fn parse(source: &str) -> Result<IdedExpr, String> {
    let parse = || {
        ENVIRONMENT
            .parser()
            .max_recursion_depth(DEEPEST)
            .parse(source)
    };
    let parsed = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(PARSER_STACK);
        let thread = thread.spawn_scoped(scope, parse);
        let thread = thread.map_err(|error| format!("cannot start CEL's parser: {error}"))?;
        thread
            .join()
            .map_err(|_| "this is not a CEL expression".to_owned())
    })?;
    parsed.map_err(|errors| {
        let mut causes = errors.errors.iter().map(|error| error.msg.as_str());
        if causes
            .clone()
            .any(|cause| cause.contains("Recursion limit"))
        {
            return format!("an expression may nest at most {DEEPEST} levels deep");
        }
        // The parser's other errors are most often what it met while it recovered.
        let syntax = causes
            .clone()
            .find_map(|it| it.strip_prefix("Syntax error: "));
        let cause = syntax.or_else(|| causes.next()).unwrap_or_default();
        // The rest lists every token of the grammar.
        let cause = cause.split(" expecting {").next().unwrap_or(cause);
        format!("this is not a CEL expression: {cause}")
    })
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
