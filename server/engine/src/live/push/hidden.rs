//! Where a source cannot be sent a row filter, it sends hidden rows. An error about one of those would tell a reader
//! that the row passes its filters, and so in time all of its values.

use datafusion::logical_expr::Expr;
use keyway_catalog::definition::Origin;
use keyway_connectors::Description;
use keyway_protocol::{Column, MAX_PRECISION, Type};

use super::{Divider, Opened};
use crate::expression::is_constant;

impl Opened {
    pub(super) fn sends_hidden_rows(&self) -> bool {
        let Some(guard) = self.table.guard.as_ref().filter(|guard| !guard.filters.is_empty()) else { return false };
        let mut trial = Divider::new(std::slice::from_ref(self));
        trial.read(self, &[], &guard.filters, false).is_none_or(|divided| !divided.filters.iter().all(is_constant))
    }

    /// What a column of the source is read into until the row is known to be seen, so that it refuses few values.
    pub(super) fn roomy(&self, own: Type, declared: &Column) -> Column {
        let Description { is_untyped, dialect, .. } = self.fragment.table.description;
        let ty = match (own, declared.ty) {
            (_, ty) if ty.is_integer() && (is_untyped || own.is_integer() && own != ty) => Type::BigInt,
            // Text in a file or a document is read by its declared type, and in its own notation.
            (_, ty) if is_untyped || dialect.is_none() => ty,
            // A database's own type of this name may hold more, or be read by other rules.
            (Type::Boolean | Type::Time | Type::Json, declared) => declared,
            (Type::Real, Type::Double) => Type::Double,
            (Type::Binary, _) => own,
            // Such a decimal stands for one without limits too.
            (Type::Decimal { precision: MAX_PRECISION, .. }, _) | (_, Type::Text) => Type::Text,
            _ => own,
        };
        Column::new(&declared.name, ty)
    }

    /// Whether a filter may decide which hidden rows are read, as some can be read into no column. That a source fails
    /// for some key, or a web service for its arguments, is no secret.
    pub(super) fn may_be_sent(&self, filter: &Expr) -> bool {
        let table = &self.table;
        matches!(*self.fragment.table.leaf.origin, Origin::Web(_))
            || table.guard.iter().any(|guard| guard.filters.contains(filter))
            || table.places([filter]).iter().all(|place| table.places(&table.key).contains(place))
    }
}
