//! What the node and an outside connector say to each other, as JSON within Flight's messages.

use std::collections::BTreeMap;

use arrow::datatypes::Field;
use bytes::Bytes;
use keyway_protocol::{Result, Type};
use serde::{Deserialize, Serialize};

use super::{MANIFEST, broken};
use crate::filter::Test;
use crate::manifest::{Offer, Operation, words};

pub const PROTOCOL: u32 = 1;
pub const MANIFEST_ACTION: &str = "manifest";
/// The largest message of either side.
pub const MAX_MESSAGE: usize = 64 << 20;

/// The criteria of `ListFlights`, the command of `GetFlightInfo` and the ticket of `DoGet`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    pub properties: BTreeMap<String, String>,
    pub schema: Option<String>,
    pub table: Option<String>,
    /// Without them, all.
    pub columns: Option<Vec<String>>,
    pub filters: Vec<Bound>,
    pub limit: Option<u64>,
}

/// A filter with its values. They are text, since JSON's numbers lose digits in many languages.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bound {
    pub column: String,
    pub test: Test,
    pub values: Vec<String>,
}

impl Request {
    pub fn bytes(&self) -> Bytes {
        serde_json::to_vec(self).expect("a request is plain data").into()
    }
}

/// Reads and checks a manifest.
pub fn offer(json: &[u8]) -> Result<Offer> {
    #[derive(Deserialize)]
    struct Versioned {
        protocol: u32,
    }
    let unread = |why| broken(format_args!("has a manifest that cannot be read: {why}"));
    let Versioned { protocol } = serde_json::from_slice(json).map_err(unread)?;
    if protocol != PROTOCOL {
        return Err(broken(format_args!("speaks protocol {protocol}, and this node {PROTOCOL}")));
    }
    let offer: Offer = serde_json::from_slice(json).map_err(unread)?;
    let known = Vec::from_iter(MANIFEST.operations.iter().map(words));
    if let Some(unknown) = offer.operations.iter().find(|operation| !known.contains(operation)) {
        return Err(broken(format_args!("offers {unknown:?}, which is none of {}", known.join(", "))));
    }
    if offer.name.is_empty() || offer.can(Operation::Filter) == offer.filters.is_empty() {
        return Err(broken("must have a name, and list `filters` just if it offers FILTER"));
    }
    Ok(offer)
}

/// The type that holds a field's values.
pub fn type_of(field: &Field) -> Option<Type> {
    Some(match (Type::from_arrow(field.data_type())?, field.extension_type_name()) {
        (Type::Text, Some("arrow.json")) => Type::Json,
        (Type::Uuid, name) if name != Some("arrow.uuid") => Type::Binary,
        (ty, _) => ty,
    })
}
