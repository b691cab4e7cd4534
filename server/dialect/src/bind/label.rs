//! The label of an item that has no alias.

use keyway_protocol::fold;
use sqlparser::ast::{Expr, TrimWhereField};

use super::{Binder, type_name};

/// The function that a form of `TRIM` stands for.
pub fn trim(side: Option<TrimWhereField>) -> &'static str {
    match side {
        Some(TrimWhereField::Leading) => "ltrim",
        Some(TrimWhereField::Trailing) => "rtrim",
        _ => "btrim",
    }
}

impl Binder<'_> {
    /// For an item that has just been bound.
    pub(super) fn label(&self, item: &Expr) -> String {
        self.own_name(item).unwrap_or_else(|| kind(item).unwrap_or("?column?").into())
    }

    /// A column's or a function's name, which casts and `ELSE` pass on.
    fn own_name(&self, expr: &Expr) -> Option<String> {
        let name = match expr {
            Expr::Nested(inner) | Expr::Cast { expr: inner, .. } | Expr::Collate { expr: inner, .. } => {
                return self.own_name(inner);
            }
            Expr::Case { else_result, .. } => return self.own_name(else_result.as_ref()?),
            Expr::Identifier(name) => match self.lookup(&[], name).ok()? {
                Some((field, _)) => return Some(field.label),
                None => return name.quote_style.is_none().then(|| fold(&name.value)),
            },
            Expr::CompoundIdentifier(parts) => {
                let (name, qualifier) = parts.split_last()?;
                return Some(self.lookup(qualifier, name).ok()??.0.label);
            }
            Expr::Function(call) => return Some(fold(&call.name.0.last()?.as_ident()?.value)),
            Expr::Subquery(_) => &self.subquery_label,
            Expr::Exists { negated: false, .. } => "exists",
            Expr::Array(_) => "array",
            Expr::Extract { .. } => "extract",
            Expr::Ceil { .. } => "ceil",
            Expr::Floor { .. } => "floor",
            Expr::Position { .. } => "position",
            Expr::Overlay { .. } => "overlay",
            Expr::AtTimeZone { .. } => "timezone",
            Expr::Substring { shorthand: true, .. } => "substr",
            Expr::Substring { .. } => "substring",
            Expr::Trim { trim_where, .. } => trim(*trim_where),
            _ => return None,
        };
        Some(name.into())
    }
}

fn kind(expr: &Expr) -> Option<&'static str> {
    match expr {
        Expr::Nested(inner) | Expr::Collate { expr: inner, .. } => kind(inner),
        Expr::Cast { data_type, .. } => type_name::label(data_type),
        Expr::TypedString(typed) => type_name::label(&typed.data_type),
        Expr::Interval(_) => Some("interval"),
        Expr::Case { .. } => Some("case"),
        _ => None,
    }
}
