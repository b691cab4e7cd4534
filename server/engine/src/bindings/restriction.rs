//! The key or the partition to which a statement is held.

use keyway_protocol::{Result, SqlState, Value};
use keyway_routing::Prefix;

/// What a statement's prefix lets it see of every keyed table.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Restriction {
    #[default]
    None,
    Key(Vec<Value<'static>>),
    Partition(u32),
}

impl Restriction {
    pub(crate) fn of(prefix: &Prefix, parameters: &[Value], key: &[Value]) -> Result<Restriction> {
        let owned = |value: &Value| value.clone().into_owned();
        Ok(match (prefix, key.is_empty()) {
            (Prefix::None, true) => Restriction::None,
            (Prefix::None, false) => Restriction::Key(key.iter().map(owned).collect()),
            (Prefix::Key(slots), true) => {
                Restriction::Key(slots.iter().map(|slot| owned(slot.value(parameters))).collect())
            }
            (Prefix::Partition(partition), true) => Restriction::Partition(*partition),
            (_, false) => return Err(SqlState::SYNTAX.error("a statement whose key is set takes no prefix")),
        })
    }
}
