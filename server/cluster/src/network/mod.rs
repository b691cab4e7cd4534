//! How nodes reach each other: HTTP/2 over mutual TLS, on the port that serves everything else.

mod body;
mod hosts;
mod identity;
mod listen;
mod peer;

pub use body::BodyReader;
pub use hosts::{Hosts, parse_hosts};
pub(crate) use identity::Identity;
pub use listen::Refusal;
pub use peer::Peer;
pub(crate) use peer::Pool;

/// The id of the node that sends a request.
const FROM: &str = "keyway-from";
/// The id of the node that it is meant for, as another may have taken over the address.
const TO: &str = "keyway-to";

/// How far one stream may run ahead of its reader.
const STREAM_WINDOW: u32 = 1 << 20;
/// So wide that streams which nobody reads hold up no other.
const CONNECTION_WINDOW: u32 = (1 << 31) - 1;
const FRAME_BYTES: u32 = 1 << 17;
