//! TLS over a socket that is lent for each call, and that may block, time out or be non-blocking.

use std::io::{self, ErrorKind, Read, Write};
use std::ops::Range;

use rustls::{AlertDescription, CertificateError, Connection, Error};

/// It behaves as its socket does: a call that fails for want of time or room may be made again, and nothing is left
/// to flush. So a write that has failed must be made again with bytes that begin as before.
///
/// A stream that is cut off just ends. Frames and HTTP know their own lengths.
pub struct Channel {
    connection: Connection,
    /// rustls itself would ask the socket for 4 KB at a time.
    arrived: Box<[u8]>,
    unread: Range<usize>,
    /// Bytes of a write that are in records which have not all left yet.
    sealed: usize,
    sent: u64,
}

impl Channel {
    /// The first write ends the handshake, if need be. The socket is read in pieces of up to `read_size`.
    pub fn new(connection: impl Into<Connection>, read_size: usize) -> Channel {
        Channel { connection: connection.into(), arrived: vec![0; read_size].into(), unread: 0..0, sealed: 0, sent: 0 }
    }

    /// The bytes that the socket has taken, those of the handshake too.
    pub fn sent(&self) -> u64 {
        self.sent
    }

    pub fn read(&mut self, socket: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        loop {
            match self.connection.reader().read(&mut buffer[filled..]) {
                Ok(0) => return Ok(filled),
                Ok(length) => filled += length,
                Err(cause) if cause.kind() != ErrorKind::WouldBlock => return Err(cause),
                Err(_) if filled > 0 && self.unread.is_empty() => return Ok(filled),
                Err(_) if self.receive(socket)? => {}
                Err(_) => return Ok(filled),
            }
        }
    }

    pub fn write(&mut self, socket: &mut (impl Read + Write), bytes: &[u8]) -> io::Result<usize> {
        while self.connection.is_handshaking() {
            self.send(socket)?;
            if !self.receive(socket)? {
                return Err(io::Error::other("it closed the connection in the TLS handshake"));
            }
        }
        if self.sealed == 0 {
            self.sealed = self.connection.writer().write(bytes)?;
        }
        self.send(socket)?;
        Ok(std::mem::take(&mut self.sealed).min(bytes.len()))
    }

    fn send(&mut self, socket: &mut impl Write) -> io::Result<()> {
        while self.connection.wants_write() {
            match self.connection.write_tls(socket)? {
                0 => return Err(ErrorKind::WriteZero.into()),
                length => self.sent += length as u64,
            }
        }
        Ok(())
    }

    /// Takes in some more of the other side's records. False at their end.
    fn receive(&mut self, socket: &mut impl Read) -> io::Result<bool> {
        if self.unread.is_empty() {
            self.unread = 0..socket.read(&mut self.arrived)?;
        }
        if self.unread.is_empty() {
            return Ok(false);
        }
        let taken = self.connection.read_tls(&mut &self.arrived[self.unread.clone()])?;
        self.unread.start += taken;
        self.connection
            .process_new_packets()
            .map_err(|error| io::Error::new(ErrorKind::InvalidData, explain(error)))?;
        Ok(taken > 0)
    }
}

/// In the words of a driver's options.
fn explain(error: Error) -> String {
    use AlertDescription::{BadCertificate, CertificateExpired, CertificateUnknown, DecryptError, UnknownCA};
    use CertificateError::{
        ApplicationVerificationFailure, BadSignature, NotValidForNameContext, Other, UnknownIssuer,
    };
    match error {
        Error::InvalidCertificate(UnknownIssuer | BadSignature | Other(_)) => {
            "no trusted authority has signed its certificate; give tls_ca, or the tls_fingerprint that the node printed"
                .into()
        }
        Error::InvalidCertificate(ApplicationVerificationFailure) => {
            "its certificate has another fingerprint than the expected one".into()
        }
        Error::InvalidCertificate(CertificateError::Expired) => "its certificate has expired".into(),
        Error::InvalidCertificate(cause @ NotValidForNameContext { .. }) => {
            format!("{cause}; dial it by such a name, or give tls_name")
        }
        Error::AlertReceived(
            alert @ (BadCertificate | CertificateExpired | CertificateUnknown | DecryptError | UnknownCA),
        ) => format!("it refused the certificate of tls_cert ({alert:?})"),
        error => format!("TLS failed: {error}"),
    }
}
