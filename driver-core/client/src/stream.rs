//! A transport, with TLS over it or without.

use std::io::{self, ErrorKind, Read, Write};
use std::task::{Context, Poll};
use std::time::Duration;

use keyway_tls::Channel;

use crate::security::Tls;
use crate::transport::Transport;

pub(crate) struct Stream<T> {
    pub transport: T,
    pub channel: Option<Box<Channel>>,
}

/// A transport as a socket that says `WouldBlock` when it is pending, and at no other time.
struct Polled<'a, 'w, T>(&'a mut T, &'a mut Context<'w>);

impl<T: Transport> Stream<T> {
    pub async fn connect(host: &str, tls: Option<&Tls>, timeout: Option<Duration>) -> io::Result<Self> {
        let transport = T::connect(host, timeout).await?;
        Ok(Stream { transport, channel: tls.map(Tls::channel).transpose()?.map(Box::new) })
    }

    pub fn set_timeout(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        self.transport.set_timeout(timeout)
    }

    pub fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        match &mut self.channel {
            None => self.transport.poll_read(cx, buffer),
            Some(channel) => poll(channel.read(&mut Polled(&mut self.transport, cx), buffer)),
        }
    }

    /// Bytes that were offered and not taken must be offered again.
    pub fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        match &mut self.channel {
            None => self.transport.poll_write(cx, bytes),
            Some(channel) => poll(channel.write(&mut Polled(&mut self.transport, cx), bytes)),
        }
    }
}

fn poll(outcome: io::Result<usize>) -> Poll<io::Result<usize>> {
    match outcome {
        Err(cause) if cause.kind() == ErrorKind::WouldBlock => Poll::Pending,
        outcome => Poll::Ready(outcome),
    }
}

fn outcome(poll: Poll<io::Result<usize>>) -> io::Result<usize> {
    match poll {
        Poll::Ready(outcome) => outcome,
        Poll::Pending => Err(ErrorKind::WouldBlock.into()),
    }
}

impl<T: Transport> Read for Polled<'_, '_, T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        outcome(self.0.poll_read(self.1, buffer))
    }
}

impl<T: Transport> Write for Polled<'_, '_, T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        outcome(self.0.poll_write(self.1, bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
