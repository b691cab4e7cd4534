//! Writes a function that a user has defined into the expression that calls it.

use std::rc::Rc;

use datafusion::logical_expr::{Expr, Operator};
use keyway_protocol::{SqlState, Type};
use keyway_routing::Function;
use sqlparser::ast::{self, DataType};

use super::scope::{Field, Scope};
use super::{Binder, Clause, Surroundings, type_name};
use crate::error::{Failure, Result, fail};
use crate::steps::{balanced, case};
use crate::typing::{Target, Typed, common};

const MAX_NESTED: usize = 64;

/// A function's name, with the tablespace whose functions its body may name alone.
type Place<'a> = (&'a str, &'a str);

/// As in PostgreSQL, a function keeps no length, precision or scale of its types.
fn target(declared: &DataType) -> Result<Target> {
    Ok(match type_name::target(declared)? {
        Target::Plain(Type::Decimal { .. }) => Target::Numeric,
        Target::Varchar(_) => Target::Plain(Type::Text),
        Target::Rounded(ty, _) => Target::Plain(ty),
        other => other,
    })
}

/// Whether a value is cast without being asked: as an argument, or less strictly as a result.
fn fits(value: &Typed, target: Target, is_result: bool) -> bool {
    let ty = match target {
        Target::Plain(ty) => ty,
        Target::Spatial(_) => return matches!(value.ty, Type::Text | Type::Binary | Type::Json),
        _ => return value.untyped || value.ty.digits().is_some() || is_result && value.ty.is_number(),
    };
    value.untyped || common(value.ty, ty).is_some_and(|both| both == ty || is_result) || is_result && ty == Type::Text
}

impl Binder<'_> {
    /// The tablespace and the definition of the user's function that a name stands for.
    pub(super) fn defined(&self, name: &[ast::Ident]) -> Result<Option<(String, String)>> {
        let here = self.around.views.last().map(|view| view.0.as_str()).or(self.names.default_tablespace());
        let is_bare = name.len() == 1;
        let (tablespace, name) = match (name, here) {
            ([name], _) if super::is_reserved(&name.value) => return Ok(None),
            ([name], Some(here)) => (here, name),
            ([tablespace, name], _) if !tablespace.value.eq_ignore_ascii_case("pg_catalog") => {
                (tablespace.value.as_str(), name)
            }
            _ => return Ok(None),
        };
        match self.names.definition(tablespace, &name.value) {
            Err(error)
                if is_bare && error.state() == SqlState::UNKNOWN_TABLESPACE && super::is_built_in(&name.value) =>
            {
                Ok(None)
            }
            found => Ok(found?.map(|sql| (tablespace.into(), sql))),
        }
    }

    pub(super) fn inline(&mut self, place: Place, sql: &str, args: Vec<&ast::Expr>) -> Result<Typed> {
        self.typing.spend(sql.len() / 8)?;
        let function = keyway_routing::parse_function(sql).map_err(|error| inside(place, Failure(error)))?;
        let (name, wanted) = (place.1, function.arguments.len());
        if args.len() != wanted {
            fail!(UNKNOWN_FUNCTION, "{name} takes {wanted} argument(s), not {}", args.len());
        }
        let mut fields = Vec::new();
        for ((arg, (_, declared)), number) in args.into_iter().zip(&function.arguments).zip(1..) {
            let (spent, deepest) = (self.typing.spend(0)?, std::mem::replace(&mut self.deepest, self.depth));
            let (value, target) = (self.expr(arg)?, target(declared)?);
            if !fits(&value, target, false) {
                fail!(UNKNOWN_FUNCTION, "argument {number} of {name} is {declared}, not {}; cast it", value.ty.name());
            }
            let (weight, height) = ((self.typing.spend(0)? - spent).max(1), self.deepest - self.depth);
            self.deepest = self.deepest.max(deepest);
            fields.push(Field {
                weight,
                height,
                ..Field::new(&format!("${number}"), self.typing.cast(value, target)?)
            });
        }
        self.expand(place, &function, fields)
    }

    /// Checks a function's definition, as a call of it would.
    pub fn check_function(mut self, place: Place, sql: &str) -> Result<()> {
        let function = keyway_routing::parse_function(sql)?;
        let stand_in = |((_, declared), number): (&(_, DataType), usize)| {
            let ty = match target(declared)? {
                Target::Plain(ty) => ty,
                Target::Spatial(_) => Type::Text,
                _ => crate::functions::NUMERIC,
            };
            Ok(Field::of_table(None, &keyway_protocol::Column::new(format!("${number}"), ty)))
        };
        let fields = function.arguments.iter().zip(1..).map(stand_in).collect::<Result<_>>()?;
        self.expand(place, &function, fields).map(drop)
    }

    fn expand(&mut self, place: Place, function: &Function, numbered: Vec<Field>) -> Result<Typed> {
        let (mut views, own) = (self.around.views.clone(), (place.0.to_owned(), format!("{}()", place.1)));
        if views.iter().any(|(tablespace, name)| tablespace.eq_ignore_ascii_case(&own.0) && *name == own.1) {
            fail!(INVALID_RECURSION, "the function {} is defined in terms of itself", place.1);
        } else if views.len() == MAX_NESTED {
            fail!(TOO_COMPLEX, "functions and views are nested more than {MAX_NESTED} deep");
        }
        views.push(own);
        let named = numbered.iter().zip(&function.arguments).filter_map(|(field, (name, _))| {
            let name = name.as_ref()?;
            Some(Field { label: name.clone(), name: keyway_protocol::fold(name), ..field.clone() })
        });
        let scope = Scope::of(None, Some(place.1), numbered.iter().cloned().chain(named).collect());
        let inner = Surroundings { views, scopes: vec![Rc::new(scope)], ..Surroundings::default() };
        let (around, named_before) = (std::mem::replace(&mut self.around, inner), self.named_depths.len());
        let block = std::mem::take(&mut self.block);
        let value = self.within(Clause::plain("a function's body"), |binder| binder.expr(&function.body));
        let has_subqueries = std::mem::replace(&mut self.block, block).has_subqueries;
        self.around = around;
        self.named_depths.truncate(named_before);
        let value = value.map_err(|failure| inside(place, failure))?;

        let returns = target(&function.returns)?;
        if has_subqueries {
            fail!(NOT_SUPPORTED, "the function {} has a subquery; define a view for that", place.1);
        } else if !fits(&value, returns, true) {
            fail!(TYPE_MISMATCH, "{} returns {}, but its body is {}", place.1, function.returns, value.ty.name());
        }
        let mut value = self.typing.cast(value, returns)?;
        if function.strict && !numbered.is_empty() {
            let tests = numbered.iter().map(|field| Ok(self.typing.copy(&field.value)?.expr.is_not_null()));
            let present = balanced(tests.collect::<Result<_>>()?, Operator::And);
            value = Typed::new(case(vec![(present, value.expr)], None), value.ty);
        }
        for drawn in numbered.iter().filter(|field| field.value.expr.is_volatile()) {
            if occurrences(&value.expr, &drawn.value.expr)? > 1 {
                fail!(NOT_SUPPORTED, "{} would draw a random argument twice; draw it in a subquery", place.1);
            }
        }
        Ok(value)
    }
}

fn occurrences(within: &Expr, part: &Expr) -> Result<usize> {
    use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
    let mut count = 0;
    within.apply(|expr| {
        count += usize::from(expr == part);
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(count)
}

/// A position in the function's text would mislead: the caller puts the call's own in its place.
fn inside((_, name): Place, failure: Failure) -> Failure {
    Failure(failure.0.at(0, 0).context(format_args!("in the function {name}")))
}
