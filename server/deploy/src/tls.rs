//! The drivers' TLS under the HTTP client, so that both take the same options to mean the same.

use std::fmt;

use keyway::security::Tls;
use keyway_tls::Channel;
use ureq::Error;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout, Transport, TransportAdapter,
};

/// `None` leaves connections as they are.
#[derive(Debug)]
pub(crate) struct Securing(pub Option<Tls>);

pub(crate) struct Secured {
    socket: TransportAdapter,
    channel: Channel,
    buffers: LazyBuffers,
}

impl<Plain: Transport> Connector<Plain> for Securing {
    type Out = Either<Plain, Secured>;

    fn connect(&self, details: &ConnectionDetails, plain: Option<Plain>) -> Result<Option<Self::Out>, Error> {
        let Some(plain) = plain else { return Ok(None) };
        let Some(tls) = &self.0 else { return Ok(Some(Either::A(plain))) };
        let mut secured = Secured {
            socket: TransportAdapter::new(plain.boxed(), details.current_time.clone()),
            channel: tls.channel()?,
            buffers: LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size()),
        };
        // The handshake counts as connecting.
        secured.socket.set_timeout(details.timeout);
        secured.channel.write(&mut secured.socket, &[])?;
        Ok(Some(Either::B(secured)))
    }
}

impl Transport for Secured {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.socket.set_timeout(timeout);
        let mut unsent = &self.buffers.output()[..amount];
        while !unsent.is_empty() {
            unsent = &unsent[self.channel.write(&mut self.socket, unsent)?..];
        }
        Ok(())
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.socket.set_timeout(timeout);
        let length = self.channel.read(&mut self.socket, self.buffers.input_append_buf())?;
        self.buffers.input_appended(length);
        Ok(length > 0)
    }

    fn is_open(&mut self) -> bool {
        self.socket.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}

impl fmt::Debug for Secured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secured")
    }
}
