//! The CEL environment, and the operators that stand in for some of CEL's own.
//!
//! CEL's arithmetic refuses to mix integers and doubles, its equality knows only its own lists and
//! maps, and it walks a map in an order that differs from run to run. `check` swaps each for a
//! function here. Their names start with `@`, so no expression can call them.

use std::cell::Cell;
use std::sync::{Arc, LazyLock};

use cel::common::ast::operators as cel_operators;
use cel::common::functions::Function;
use cel::common::types::{self, CelBool, CelList, CelMap, CelMapKey, CelString, Kind};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError, extensions};

use super::number::{Arithmetic, Digits};
use super::refusal;
use super::tree::Tree;

/// Wraps what a macro such as `map` or `exists` goes over.
pub(super) const RANGE: &str = "@range";

/// Wraps what `has()` and `.?` look into.
pub(super) const FIELDS: &str = "@fields";

/// Wraps what `string()` is given.
pub(super) const DIGITS: &str = "@digits";

/// How many elements the macros of one evaluation may go over.
const BUDGET: i64 = 1_000_000;

thread_local! {
    /// What is left of the budget. An evaluation never awaits, so it has its thread to itself.
    static LEFT: Cell<i64> = const { Cell::new(BUDGET) };
}

type Arguments<'b, 'v> = Vec<CowVal<'b, 'v>>;
type Answer<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

/// CEL's name for each operator that is swapped, ours, and its function.
pub(super) const BINARY: [(&str, &str, Function); 8] = [
    (cel_operators::ADD, "@+", |args| {
        calculate(Arithmetic::Add, "+", args)
    }),
    (cel_operators::SUBSTRACT, "@-", |args| {
        calculate(Arithmetic::Subtract, "-", args)
    }),
    (cel_operators::MULTIPLY, "@*", |args| {
        calculate(Arithmetic::Multiply, "*", args)
    }),
    (cel_operators::DIVIDE, "@/", |args| {
        calculate(Arithmetic::Divide, "/", args)
    }),
    (cel_operators::MODULO, "@%", |args| {
        calculate(Arithmetic::Remainder, "%", args)
    }),
    (cel_operators::EQUALS, "@==", |args| {
        boolean(same(&*args[0], &*args[1]))
    }),
    (cel_operators::NOT_EQUALS, "@!=", |args| {
        boolean(!same(&*args[0], &*args[1]))
    }),
    (cel_operators::IN, "@within", within),
];

pub(super) static ENVIRONMENT: LazyLock<Arc<Env>> =
    LazyLock::new(|| Arc::new(environment().expect("no function is declared twice")));

fn environment() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    env.add_extension(extensions::strings)?;
    env.add_extension(extensions::lists)?;
    env.add_extension(extensions::math)?;
    env.add_extension(extensions::encoders)?;
    env.add_extension(extensions::bindings)?;
    for (_, name, function) in BINARY {
        env.add_overload(name, name, vec![types::DYN_TYPE, types::DYN_TYPE], function)?;
    }
    env.add_overload(RANGE, RANGE, vec![types::DYN_TYPE], range)?;
    env.add_overload(FIELDS, FIELDS, vec![types::DYN_TYPE], fields)?;
    env.add_overload(DIGITS, DIGITS, vec![types::DYN_TYPE], digits)?;
    Ok(env)
}

/// Runs one evaluation on a fresh budget.
pub(super) fn budgeted<T>(
    evaluate: impl FnOnce() -> Result<T, ExecutionError>,
) -> Result<T, ExecutionError> {
    LEFT.set(BUDGET);
    let result = evaluate();
    // `||`, `&&`, `all` and `exists` can absorb the error that `range` gave.
    spend(0).and(result)
}

fn spend(elements: i64) -> Result<(), ExecutionError> {
    LEFT.set(LEFT.get().saturating_sub(elements));
    if LEFT.get() < 0 {
        return Err(refusal(format!(
            "an expression may go over at most {BUDGET} elements; move this work into a tool"
        )));
    }
    Ok(())
}

fn range<'b, 'v>(mut args: Arguments<'b, 'v>) -> Answer<'b, 'v> {
    let range = args.swap_remove(0);
    if let Some(tree) = range.downcast_ref::<Tree>() {
        tree.check()?;
    }
    if !matches!(range.get_type().kind(), Kind::List | Kind::Map) {
        let found = type_name(&*range);
        return Err(refusal(format!("expected a list or a map, found {found}")));
    }
    spend(range.as_sizer().map_or(0, |sizer| *sizer.size()))?;
    let Some(map) = range.downcast_ref::<CelMap>() else {
        return Ok(range);
    };
    let keys = sorted_keys(map).map(|key| key.inner().clone_as_boxed());
    Ok(CowVal::owned(CelList::from(keys.collect::<Vec<_>>())))
}

/// The keys of a map that an expression made, in an order that is the same on replay.
pub(super) fn sorted_keys<'b, 'v>(map: &'b CelMap<'v>) -> impl Iterator<Item = &'b CelMapKey<'v>> {
    let mut keys: Vec<_> = map.keys().collect();
    keys.sort_unstable();
    keys.into_iter()
}

/// Absent data is null, and asking whether it has a field should say no.
fn fields<'b, 'v>(mut args: Arguments<'b, 'v>) -> Answer<'b, 'v> {
    let value = args.swap_remove(0);
    Ok(match value.get_type().kind() {
        Kind::NullType => CowVal::owned(CelMap::default()),
        _ => value,
    })
}

/// A number that was read is already text, and CEL would write the nearest double instead.
fn digits<'b, 'v>(mut args: Arguments<'b, 'v>) -> Answer<'b, 'v> {
    let value = args.swap_remove(0);
    let text = Digits::of(&*value).map(|text| CelString::from(text.to_owned()));
    Ok(text.map_or(value, CowVal::owned))
}

fn calculate<'b, 'v>(operator: Arithmetic, sign: &str, args: Arguments<'b, 'v>) -> Answer<'b, 'v> {
    let (left, right) = (&*args[0], &*args[1]);
    if let Some(result) = operator.apply(left, right) {
        return Ok(CowVal::Owned(result?));
    }
    let result = match (operator, list(left), list(right)) {
        (Arithmetic::Add, Some(left), Some(right)) => {
            let joined: Vec<_> = left.chain(right).map(Val::clone_as_boxed).collect();
            return Ok(CowVal::owned(CelList::from(joined)));
        }
        (Arithmetic::Add, ..) => left.as_adder().map(|left| left.add(right)),
        (Arithmetic::Subtract, ..) => left.as_subtractor().map(|left| left.sub(right)),
        _ => None,
    };
    match result {
        Some(Ok(result)) => Ok(CowVal::Owned(result.into_owned())),
        Some(Err(overflow @ ExecutionError::Overflow(..))) => Err(overflow),
        _ => Err(mismatch(sign, left, right)),
    }
}

fn within<'b, 'v>(args: Arguments<'b, 'v>) -> Answer<'b, 'v> {
    let (wanted, whole) = (&*args[0], &*args[1]);
    match (list(whole), whole.as_container()) {
        (Some(mut elements), _) => boolean(elements.any(|element| same(element, wanted))),
        (None, Some(map)) => boolean(map.contains(wanted)?),
        (None, None) => Err(mismatch("in", wanted, whole)),
    }
}

/// Equality that looks into lists and maps, whoever made them.
pub(super) fn same(left: &dyn Val, right: &dyn Val) -> bool {
    let size = |value: &dyn Val| value.as_sizer().map(|sizer| *sizer.size());
    let kind = left.get_type().kind();
    if !matches!(kind, Kind::List | Kind::Map) {
        return left.equals(right);
    }
    if kind != right.get_type().kind() || size(left) != size(right) {
        return false;
    }
    if let (Some(left), Some(right)) = (list(left), list(right)) {
        return left.zip(right).all(|(left, right)| same(left, right));
    }
    match (members(left), left.as_indexer(), right.as_indexer()) {
        (Some(mut keys), Some(left), Some(right)) => {
            keys.all(|key| match (left.get(key), right.get(key)) {
                (Ok(left), Ok(right)) => same(&*left, &*right),
                _ => false,
            })
        }
        _ => false,
    }
}

/// The elements of a list.
pub(super) fn list<'b, 'v>(
    value: &'b (dyn Val + 'v),
) -> Option<impl Iterator<Item = &'b (dyn Val + 'v)>> {
    (value.get_type().kind() == Kind::List)
        .then(|| members(value))
        .flatten()
}

/// The elements of a list, or the keys of a map.
pub(super) fn members<'b, 'v>(
    value: &'b (dyn Val + 'v),
) -> Option<impl Iterator<Item = &'b (dyn Val + 'v)>> {
    let mut members = value.as_iterable()?.iter();
    Some(std::iter::from_fn(move || members.next()))
}

pub(super) fn type_name(value: &dyn Val) -> &str {
    match value.get_type().kind() {
        Kind::NullType => "null",
        _ => value.get_type().name(),
    }
}

fn mismatch(sign: &str, left: &dyn Val, right: &dyn Val) -> ExecutionError {
    let (left, right) = (type_name(left), type_name(right));
    refusal(format!("`{sign}` does not apply to {left} and {right}"))
}

fn boolean<'b, 'v>(value: bool) -> Answer<'b, 'v> {
    Ok(CowVal::owned(CelBool::from(value)))
}
