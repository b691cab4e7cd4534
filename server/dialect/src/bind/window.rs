//! `OVER` and `WINDOW`.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::{WindowFrame, WindowFrameBound, WindowFrameUnits, lit};
use keyway_protocol::same_name;
use sqlparser::ast::{self, Ident, WindowSpec};

use super::query::{directed, distinct_keys};
use super::size::MAX_WINDOWS;
use super::{Binder, Clause};
use crate::error::{Result, fail};
use crate::steady::POSITIONAL_FUNCTIONS;
use crate::typing::{Window, sortable};

impl Binder<'_> {
    pub(super) fn sort_keys(&mut self, items: &[ast::OrderByExpr]) -> Result<Vec<Sort>> {
        items.iter().map(|item| Ok(directed(sortable(self.expr(&item.expr)?)?, item))).collect()
    }

    pub(super) fn window(&mut self, over: &ast::WindowType, function: &str) -> Result<Window> {
        let spec = match over {
            ast::WindowType::NamedWindow(name) => named(name, &self.block.windows)?,
            ast::WindowType::WindowSpec(spec) => complete(spec, &self.block.windows)?,
        };
        let mut partition = Vec::new();
        for key in self.exprs(&spec.partition_by)?.into_iter().map(sortable) {
            let key = key?;
            partition.extend((!partition.contains(&key)).then_some(key));
        }
        let mut order = distinct_keys(self.sort_keys(&spec.order_by)?);
        let frame = match &spec.window_frame {
            Some(frame) => self.frame(frame, &spec.order_by, &mut order)?,
            None => WindowFrame::new((!order.is_empty()).then_some(false)),
        };
        let by_position = POSITIONAL_FUNCTIONS.contains(&function)
            || spec.window_frame.is_some_and(|frame| frame.units == ast::WindowFrameUnits::Rows);
        if order.is_empty() && by_position && !self.block.grouped && !self.block.has_aggregates {
            order = self.block.source_order.clone();
        }
        if order.is_empty() && frame.units == WindowFrameUnits::Range {
            order.push(lit(true).sort(true, false));
        }
        self.block.sortings.insert((partition.clone(), order.clone()));
        if self.block.sortings.len() > MAX_WINDOWS {
            fail!(
                TOO_COMPLEX,
                "the windows of one SELECT may have {MAX_WINDOWS} different partitions and orders at most"
            );
        }
        Ok(Window { partition, order, frame })
    }

    fn frame(
        &mut self,
        frame: &ast::WindowFrame,
        keys: &[ast::OrderByExpr],
        order: &mut [Sort],
    ) -> Result<WindowFrame> {
        use ast::WindowFrameBound::{CurrentRow, Following, Preceding};
        let bounds = [&frame.start_bound, frame.end_bound.as_ref().unwrap_or(&CurrentRow)];
        if matches!(
            bounds,
            [Following(None), _]
                | [_, Preceding(None)]
                | [CurrentRow | Following(_), Preceding(_)]
                | [Following(_), CurrentRow]
        ) {
            fail!(WINDOWING, "a window's frame cannot end before it starts");
        }
        let offsets = bounds.into_iter().filter_map(|bound| match bound {
            Preceding(offset) | Following(offset) => offset.as_deref(),
            CurrentRow => None,
        });
        let offsets = self.within(Clause::plain("a frame's offset"), |binder| binder.exprs(offsets))?;
        let units = WindowFrameUnits::from(frame.units);
        let offsets = match (units, keys) {
            (WindowFrameUnits::Groups, []) => fail!(WINDOWING, "a GROUPS frame needs ORDER BY"),
            (WindowFrameUnits::Range, [key]) if !offsets.is_empty() => {
                let key = self.expr(&key.expr)?;
                let (key, offsets) = self.typing.range_offsets(key, offsets)?;
                order[0].expr = sortable(key)?;
                offsets
            }
            (WindowFrameUnits::Range, _) if !offsets.is_empty() => {
                fail!(WINDOWING, "a RANGE frame with an offset needs one sort key")
            }
            _ => offsets.into_iter().map(|offset| self.typing.row_offset(offset)).collect::<Result<_>>()?,
        };
        let mut offsets = offsets.into_iter();
        let [start, end] = bounds.map(|bound| {
            let mut offset = |written: &Option<_>| {
                written.as_ref().and_then(|_| offsets.next()).unwrap_or(ScalarValue::UInt64(None))
            };
            match bound {
                CurrentRow => WindowFrameBound::CurrentRow,
                Preceding(written) => WindowFrameBound::Preceding(offset(written)),
                Following(written) => WindowFrameBound::Following(offset(written)),
            }
        });
        Ok(WindowFrame::new_bounds(units, start, end))
    }
}

/// A window may build only on those that are defined before it.
fn named(name: &Ident, defined: &[ast::NamedWindowDefinition]) -> Result<WindowSpec> {
    if defined.len() > 100 {
        fail!(TOO_COMPLEX, "a query may define 100 windows at most");
    }
    let Some(index) = defined.iter().position(|window| same_name(&window.0.value, &name.value)) else {
        fail!(UNKNOWN_OBJECT, "there is no window \"{}\"", name.value);
    };
    match &defined[index].1 {
        ast::NamedWindowExpr::NamedWindow(other) => named(other, &defined[..index]),
        ast::NamedWindowExpr::WindowSpec(spec) => complete(spec, &defined[..index]),
    }
}

fn complete(spec: &WindowSpec, defined: &[ast::NamedWindowDefinition]) -> Result<WindowSpec> {
    let Some(name) = &spec.window_name else { return Ok(spec.clone()) };
    let base = named(name, defined)?;
    if !spec.partition_by.is_empty()
        || base.window_frame.is_some()
        || !(base.order_by.is_empty() || spec.order_by.is_empty())
    {
        fail!(WINDOWING, "a window may add to \"{}\" only an order and a frame that it lacks", name.value);
    }
    Ok(WindowSpec {
        order_by: [base.order_by, spec.order_by.clone()].concat(),
        window_frame: spec.window_frame.clone(),
        ..base
    })
}
