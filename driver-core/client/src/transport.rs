//! What the client needs of a socket. The client is written once, over this.

use std::io;
use std::task::{Context, Poll};
use std::time::Duration;

/// A blocking transport waits inside these calls and is never pending, so its futures need no runtime.
pub trait Transport: Sized + Send + 'static {
    fn connect(host: &str, timeout: Option<Duration>) -> impl Future<Output = io::Result<Self>> + Send;

    /// How long a read or a write may make no progress before it fails with `TimedOut`.
    fn set_timeout(&mut self, timeout: Option<Duration>) -> io::Result<()>;

    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>>;

    fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>>;
}

pub(crate) fn silent() -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, "the server did not answer in time")
}
