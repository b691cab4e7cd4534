//! `GROUP BY`, with its grouping sets written out.

use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, GroupingSet, lit};
use sqlparser::ast;

use super::select::Items;
use super::{Binder, Clause, start};
use crate::error::{Result, fail};
use crate::typing::groupable;

/// PostgreSQL's own limit.
const MAX_SETS: usize = 4096;

type Set = Vec<Expr>;

impl Binder<'_> {
    /// The keys of the one grouping set, or else one expression for all the sets.
    pub(super) fn groups(&mut self, elements: &[ast::Expr], items: &Items) -> Result<Vec<Expr>> {
        let mut sets = vec![Set::new()];
        for element in elements {
            let alternatives = self.alternatives(element, items)?;
            sets = self.product(&sets, &alternatives)?;
        }
        if let [only] = &mut sets[..] {
            // The planner would take an integer for a position.
            return Ok(union(&[], only.drain(..).map(|key| if key.as_literal().is_some() { lit(true) } else { key })));
        }
        let keys = sets.iter().fold(Set::new(), |keys, set| union(&keys, set.iter().cloned()));
        if keys.is_empty() || keys.len() > 48 || keys.iter().any(|key| key.as_literal().is_some()) {
            fail!(NOT_SUPPORTED, "grouping sets must have from 1 to 48 keys, none of them a constant");
        }
        Ok(vec![Expr::GroupingSet(GroupingSet::GroupingSets(sets))])
    }

    fn product(&self, left: &[Set], right: &[Set]) -> Result<Vec<Set>> {
        if left.len() * right.len() > MAX_SETS {
            fail!(TOO_COMPLEX, "a query may have {MAX_SETS} grouping sets at most");
        }
        let pairs = left.iter().flat_map(|a| right.iter().map(move |b| (a, b)));
        pairs.map(|(a, b)| self.typing.spend(a.len() + b.len()).map(|_| union(a, b.iter().cloned()))).collect()
    }

    fn alternatives(&mut self, element: &ast::Expr, items: &Items) -> Result<Vec<Set>> {
        let mut each =
            |lists: &[Vec<ast::Expr>]| lists.iter().map(|list| self.set(list, items)).collect::<Result<Vec<_>>>();
        match element {
            ast::Expr::GroupingSets(lists) => each(lists),
            ast::Expr::Rollup(lists) if lists.len() > 48 => fail!(TOO_COMPLEX, "ROLLUP takes 48 elements at most"),
            ast::Expr::Rollup(lists) => {
                each(lists).map(|sets| (0..=sets.len()).rev().map(|count| sets[..count].concat()).collect())
            }
            ast::Expr::Cube(lists) => {
                each(lists)?.into_iter().try_fold(vec![Set::new()], |sets, set| self.product(&sets, &[set, Set::new()]))
            }
            other => Ok(vec![self.set(std::slice::from_ref(other), items)?]),
        }
    }

    fn set(&mut self, list: &[ast::Expr], items: &Items) -> Result<Set> {
        let mut set = Set::new();
        for expr in list {
            match expr {
                ast::Expr::Tuple(list) => set.extend(self.set(list, items)?),
                _ => set.push(self.group_key(expr, items).map_err(|failure| failure.at(start(expr)))?),
            }
        }
        Ok(set)
    }

    /// A bare name is a column of the source, and only otherwise a label.
    fn group_key(&mut self, expr: &ast::Expr, items: &Items) -> Result<Expr> {
        let output = match expr {
            ast::Expr::Nested(inner) => return self.group_key(inner, items),
            ast::Expr::Identifier(name)
                if self.lookup(&[], name)?.is_some_and(|(_, depth)| depth + 1 == self.around.scopes.len()) =>
            {
                None
            }
            _ => self.output(expr, &items.fields, "GROUP BY")?,
        };
        let same_text = items.subqueries.iter().find(|(text, _)| *text == expr).map(|(_, index)| *index);
        let key = match output.or(same_text) {
            Some(index) => items.fields[index].value.clone(),
            None => self.within(Clause::plain("GROUP BY"), |binder| binder.expr(expr))?,
        };
        if key.expr.exists(|expr| Ok(matches!(expr, Expr::AggregateFunction(_))))? {
            fail!(GROUPING, "an aggregate is not allowed in GROUP BY");
        } else if key.expr.exists(|expr| Ok(matches!(expr, Expr::WindowFunction(_))))? {
            fail!(WINDOWING, "a window function is not allowed in GROUP BY");
        }
        groupable(&key).map(|()| key.expr)
    }
}

fn union(set: &[Expr], more: impl Iterator<Item = Expr>) -> Set {
    more.fold(set.to_vec(), |mut set, key| {
        if !set.contains(&key) {
            set.push(key);
        }
        set
    })
}
