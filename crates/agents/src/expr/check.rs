//! Checks the names in a parsed expression, and points it at our operators and at step results.

use cel::IdedExpr;
use cel::common::ast::{
    CallExpr, EntryExpr, Expr, IdedEntryExpr, LiteralValue, MapEntryExpr, MapExpr, operators,
};
use indexmap::IndexSet;

use super::operators::{BINARY, DIGITS, ENVIRONMENT, FIELDS, RANGE};
use super::tree::{DECISION_FIELDS, OUTCOME_FIELDS};
use crate::{Place, Problem};

/// What the variable of a step's result starts with. No name in CEL can.
pub(super) const STEP_PREFIX: char = '#';

/// The functions that a misspelt one is compared with.
const FUNCTIONS: &str = "size has int uint double string bool bytes type timestamp duration \
    contains startsWith endsWith matches split join replace substring trim lowerAscii upperAscii \
    indexOf lastIndexOf format map filter all exists exists_one sort sortBy distinct flatten \
    reverse slice orValue hasValue";

/// The names that an expression may use where it stands.
#[derive(Clone, Copy, Debug)]
pub struct Vocabulary<'a> {
    /// The variables.
    pub variables: &'a [Variable],
    /// The steps, if `steps` can be used.
    pub steps: Option<Steps<'a>>,
}

/// A name that an expression may use.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    /// The name.
    pub name: &'static str,
    /// Its fields, if they are known beforehand.
    pub fields: Option<&'static [&'static str]>,
}

impl Variable {
    /// A variable that may hold anything.
    pub const fn any(name: &'static str) -> Self {
        Self { name, fields: None }
    }

    /// A variable that holds an input or a result.
    pub const fn content(name: &'static str) -> Self {
        Self::with_fields(name, OUTCOME_FIELDS)
    }

    /// A variable that holds a map of these fields.
    pub const fn with_fields(name: &'static str, fields: &'static [&'static str]) -> Self {
        Self {
            name,
            fields: Some(fields),
        }
    }
}

/// The ids of a workflow's steps.
#[derive(Clone, Copy, Debug)]
pub struct Steps<'a> {
    /// Those that have a result by the time the expression is evaluated.
    pub reachable: &'a IndexSet<String>,
    /// All of them.
    pub all: &'a IndexSet<String>,
    /// Those that are decisions.
    pub decisions: &'a IndexSet<String>,
}

pub(super) struct Checker<'a> {
    pub vocabulary: Vocabulary<'a>,
    pub place: &'a Place,
    /// The variables of the macros that the walk is inside.
    pub bound: Vec<String>,
}

impl Checker<'_> {
    pub(super) fn walk(&mut self, node: &mut IdedExpr) -> Result<(), Problem> {
        if let Some(id) = self.step_id(&node.expr) {
            node.expr = self.step(id)?;
            return Ok(());
        }
        match &mut node.expr {
            Expr::Ident(name) => match self.steps(name) {
                // Only the reachable ones, so that a race between branches cannot show.
                Some(steps) => node.expr = map_of_steps(steps.reachable),
                None => self.variable(name)?,
            },
            Expr::Select(select) => {
                self.walk(&mut select.operand)?;
                self.field(&select.operand.expr, &select.field)?;
                if select.test {
                    wrap(FIELDS, &mut select.operand);
                }
            }
            Expr::Call(call) => self.call(call)?,
            Expr::Comprehension(each) => {
                self.walk(&mut each.iter_range)?;
                self.walk(&mut each.accu_init)?;
                wrap(RANGE, &mut each.iter_range);
                let outer = self.bound.len();
                self.bound
                    .extend([each.iter_var.clone(), each.accu_var.clone()]);
                for part in [&mut each.loop_cond, &mut each.loop_step, &mut each.result] {
                    self.walk(part)?;
                }
                self.bound.truncate(outer);
            }
            Expr::List(list) => {
                for element in &mut list.elements {
                    self.walk(element)?;
                }
            }
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                        self.walk(&mut entry.key)?;
                        self.walk(&mut entry.value)?;
                    }
                }
            }
            Expr::Struct(message) => {
                return Err(Problem::unknown(self.place, "type", &message.type_name, []));
            }
            Expr::Literal(_) | Expr::Unspecified => {}
        }
        Ok(())
    }

    fn call(&mut self, call: &mut CallExpr) -> Result<(), Problem> {
        let name = call.func_name.as_str();
        let in_namespace = match call.target.as_deref().map(|target| &target.expr) {
            Some(Expr::Ident(target)) => is_function(&format!("{target}.{name}")),
            _ => false,
        };
        if !in_namespace {
            let is_operator = !name.starts_with(char::is_alphabetic);
            if !is_operator && !is_function(name) {
                return Err(Problem::unknown(
                    self.place,
                    "function",
                    name,
                    FUNCTIONS.split(' '),
                ));
            }
            if let Some(target) = &mut call.target {
                self.walk(target)?;
            }
        }
        for argument in &mut call.args {
            self.walk(argument)?;
        }
        let Some(first) = call.args.first_mut() else {
            return Ok(());
        };
        // CEL appends in place to the list that a macro builds only if it sees its own `+`.
        let builds_a_list = name == operators::ADD
            && matches!(&first.expr, Expr::Ident(name) if name.starts_with('@'));
        if name == operators::OPT_SELECT || name == operators::OPT_INDEX {
            wrap(FIELDS, first);
        } else if name == "string" {
            wrap(DIGITS, first);
        } else if !builds_a_list
            && let Some((_, ours, _)) = BINARY.iter().find(|(theirs, ..)| *theirs == name)
        {
            call.func_name = (*ours).to_owned();
        }
        Ok(())
    }

    fn is_bound(&self, name: &str) -> bool {
        self.bound.iter().any(|bound| bound == name)
    }

    fn declared(&self, name: &str) -> Option<&Variable> {
        let mut variables = self.vocabulary.variables.iter();
        variables.find(|variable| variable.name == name && !self.is_bound(name))
    }

    fn variable(&self, name: &str) -> Result<(), Problem> {
        let is_type = ENVIRONMENT.types().find_type(name).is_some();
        if is_type || self.is_bound(name) || self.declared(name).is_some() {
            return Ok(());
        }
        let declared = self.vocabulary.variables.iter().map(|known| known.name);
        let bound = self.bound.iter().map(String::as_str);
        let known = declared
            .chain(self.vocabulary.steps.map(|_| "steps"))
            .chain(bound.filter(|name| super::scan::is_identifier(name)));
        let problem = Problem::unknown(self.place, "variable", name, known);
        Err(match self.vocabulary.steps {
            Some(steps) if steps.all.contains(name) => {
                problem.suggest(format!("did you mean `steps.{name}`?"))
            }
            Some(_) if name == "item" => {
                problem.suggest("`item` exists only in the `steps` of an `each`")
            }
            _ => problem,
        })
    }

    fn field(&self, owner: &Expr, field: &str) -> Result<(), Problem> {
        let of_decision;
        let fields = match owner {
            Expr::Ident(name) if self.is_decision(name) => {
                of_decision = [OUTCOME_FIELDS, &DECISION_FIELDS].concat();
                Some(&of_decision[..])
            }
            Expr::Ident(name) if name.starts_with(STEP_PREFIX) => Some(OUTCOME_FIELDS),
            Expr::Ident(name) => self.declared(name).and_then(|variable| variable.fields),
            _ => None,
        };
        let Some(fields) = fields.filter(|fields| !fields.contains(&field)) else {
            return Ok(());
        };
        let known = fields.iter().copied();
        let problem = Problem::unknown(self.place, "field", field, known.clone());
        if fields == OUTCOME_FIELDS && crate::nearest(field, known).is_none() {
            return Err(problem.suggest(format!(
                "did you mean `.data.{field}`? A content has `text`, `data` and `files`"
            )));
        }
        Err(problem)
    }

    fn is_decision(&self, variable: &str) -> bool {
        let step = self
            .vocabulary
            .steps
            .zip(variable.strip_prefix(STEP_PREFIX));
        step.is_some_and(|(steps, id)| steps.decisions.contains(id))
    }

    /// The steps, if this name stands for them.
    fn steps(&self, name: &str) -> Option<Steps<'_>> {
        let steps = self.vocabulary.steps;
        steps.filter(|_| name == "steps" && !self.is_bound(name))
    }

    /// The id in `steps.ID` or `steps['ID']`.
    fn step_id<'e>(&self, expr: &'e Expr) -> Option<&'e str> {
        let (owner, id) = match expr {
            Expr::Select(select) if !select.test => (&*select.operand, select.field.as_str()),
            Expr::Call(call) if call.func_name == operators::INDEX => {
                match (call.args.first()?, &call.args.get(1)?.expr) {
                    (owner, Expr::Literal(LiteralValue::String(id))) => (owner, id.inner()),
                    _ => return None,
                }
            }
            _ => return None,
        };
        matches!(&owner.expr, Expr::Ident(name) if self.steps(name).is_some()).then_some(id)
    }

    fn step(&self, id: &str) -> Result<Expr, Problem> {
        let Some(steps) = self.vocabulary.steps else {
            return Err(Problem::unknown(self.place, "step", id, []));
        };
        if steps.reachable.contains(id) {
            return Ok(step_variable(id));
        }
        let reachable = steps.reachable.iter().map(String::as_str);
        let problem = Problem::unknown(self.place, "step", id, reachable.clone());
        if steps.all.contains(id) {
            let message = format!("step `{id}` has no result at this point");
            return Err(Problem { message, ..problem }.suggest(
                "a step sees the steps before it, but not those that run beside it, \
                 and those inside an `each` only through that step's `.data`",
            ));
        }
        let mut reachable = reachable;
        match reachable.find(|known| known.split('-').next() == Some(id)) {
            Some(known) => Err(problem.suggest(format!(
                "CEL reads `-` as a minus; write `steps['{known}']`"
            ))),
            None => Err(problem),
        }
    }
}

fn is_function(name: &str) -> bool {
    ENVIRONMENT.function(name).is_some()
}

fn step_variable(id: &str) -> Expr {
    Expr::Ident(format!("{STEP_PREFIX}{id}"))
}

fn map_of_steps(ids: &IndexSet<String>) -> Expr {
    let node = |expr| IdedExpr { id: 0, expr };
    let entry = |id: &String| IdedEntryExpr {
        id: 0,
        expr: EntryExpr::MapEntry(MapEntryExpr {
            key: node(Expr::Literal(LiteralValue::String(id.clone().into()))),
            value: node(step_variable(id)),
            optional: false,
        }),
    };
    Expr::Map(MapExpr {
        entries: ids.iter().map(entry).collect(),
    })
}

/// Turns `node` into `function(node)`.
fn wrap(function: &str, node: &mut IdedExpr) {
    let inner = std::mem::take(node);
    node.expr = Expr::Call(CallExpr {
        func_name: function.to_owned(),
        target: None,
        args: vec![inner],
    });
}
