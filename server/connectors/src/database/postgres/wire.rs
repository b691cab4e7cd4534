//! PostgreSQL's messages: logging in, errors, the end of an answer and the request to cancel.

use std::io;

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use keyway_protocol::{Error, Result, SqlState};
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::backend::{ErrorResponseBody, Message};
use postgres_protocol::message::frontend;

use crate::database::network::{Address, Peer, Socket, garbled, refusal, unavailable};

pub struct Wire {
    pub socket: Socket,
    /// The server's process, and the secret that lets its statement be cancelled.
    pub key: (i32, i32),
    pub in_transaction: bool,
    /// The server's own SQLSTATE for the last error.
    pub state: String,
}

/// For what no message can hold, such as a NUL in a statement.
pub fn unsendable(cause: io::Error) -> Error {
    SqlState::SOURCE_FAILED.error(format!("the statement cannot be sent: {cause}"))
}

async fn reach(address: &Address, peer: Option<&Peer>) -> Result<Socket> {
    let mut socket = Socket::open(address, peer).await?;
    if !address.wants_tls() {
        return Ok(socket);
    }
    frontend::ssl_request(&mut socket.output);
    socket.send().await?;
    let agreed = socket.take(1).await? == b"S";
    socket.secure(address, agreed).await
}

pub async fn cancel(address: &Address, peer: &Peer, (process, secret): (i32, i32)) -> Result<()> {
    let mut socket = reach(address, Some(peer)).await?;
    frontend::cancel_request(process, secret, &mut socket.output);
    socket.send().await?;
    // The server hangs up when it has passed the request on.
    socket.take(1).await.map(drop)
}

impl Wire {
    pub async fn open(address: &Address, password: Option<String>) -> Result<Wire> {
        let socket = reach(address, None).await?;
        let mut wire = Wire { socket, key: (0, 0), in_transaction: false, state: String::new() };
        let parameters = [
            ("user", Some(&*address.user)),
            ("database", address.parameter("dbname")),
            ("client_encoding", Some("UTF8")),
            ("application_name", address.parameter("application_name").or(Some("keyway"))),
            ("options", address.parameter("options")),
        ];
        let parameters = parameters.into_iter().filter_map(|(name, value)| Some((name, value?)));
        frontend::startup_message(parameters, &mut wire.socket.output).map_err(unavailable)?;
        wire.socket.send().await?;
        if !matches!(wire.socket.peek().await?, [b'R' | b'E']) {
            return Err(unavailable("what answers is not PostgreSQL"));
        }
        wire.log_in(address, password.as_deref()).await?;
        wire.finish().await?;
        Ok(wire)
    }

    async fn log_in(&mut self, address: &Address, password: Option<&str>) -> Result<()> {
        let password = || password.map(str::as_bytes).ok_or_else(|| unavailable("the server asks for a password"));
        let mut scram: Option<ScramSha256> = None;
        loop {
            let message = self.next().await?;
            let Socket { output, peer, .. } = &mut self.socket;
            let answer = match (message, &mut scram) {
                (Message::AuthenticationOk, None) => return Ok(()),
                (Message::AuthenticationCleartextPassword, None) if address.is_private(peer) => {
                    frontend::password_message(password()?, output)
                }
                (Message::AuthenticationCleartextPassword, None) => return Err(Address::exposed_password()),
                (Message::AuthenticationMd5Password(body), None) => {
                    let hash = md5_hash(address.user.as_bytes(), password()?, body.salt());
                    frontend::password_message(hash.as_bytes(), output)
                }
                (Message::AuthenticationSasl(_), None) => {
                    let scram = scram.insert(ScramSha256::new(password()?, ChannelBinding::unsupported()));
                    frontend::sasl_initial_response(SCRAM_SHA_256, scram.message(), output)
                }
                (Message::AuthenticationSaslContinue(body), Some(scram)) => {
                    scram.update(body.data()).and_then(|()| frontend::sasl_response(scram.message(), output))
                }
                (Message::AuthenticationSaslFinal(body), Some(exchange)) => {
                    exchange.finish(body.data()).inspect(|()| scram = None)
                }
                _ => return Err(unavailable("the server asks for a login other than by password or certificate")),
            };
            answer.map_err(unavailable)?;
            self.socket.send().await?;
        }
    }

    /// Sends statements whose rows are not wanted.
    pub async fn script(&mut self, sql: &str) -> Result<()> {
        self.write(|output| frontend::query(sql, output).map_err(unsendable))?;
        self.socket.send().await
    }

    /// Adds messages to the output, or none of them.
    pub fn write(&mut self, write: impl FnOnce(&mut BytesMut) -> Result<()>) -> Result<()> {
        let length = self.socket.output.len();
        write(&mut self.socket.output).inspect_err(|_| self.socket.output.truncate(length))
    }

    /// The next row after its count of values, or `None` when the answer has ended well.
    #[inline]
    pub async fn row(&mut self) -> Result<Option<&[u8]>> {
        loop {
            match self.header().await? {
                (b'D', length) => return self.socket.take(length).await?.get(7..).map(Some).ok_or_else(garbled),
                _ if matches!(Box::pin(self.next()).await?, Message::ReadyForQuery(_)) => return Ok(None),
                _ => {}
            }
        }
    }

    /// Reads to the end of the answer, and gives the count of rows that were changed.
    pub async fn finish(&mut self) -> Result<u64> {
        let (mut count, mut gives_rows) = (0, false);
        loop {
            match self.next().await? {
                Message::RowDescription(_) | Message::DataRow(_) => gives_rows = true,
                Message::CommandComplete(body) => {
                    let (verb, rows) = body.tag().unwrap_or_default().rsplit_once(' ').unwrap_or_default();
                    // SELECT is also the tag of CREATE TABLE AS.
                    let only_reads = std::mem::take(&mut gives_rows) && matches!(verb, "SELECT" | "FETCH");
                    count += if only_reads || verb == "MOVE" { 0 } else { rows.parse().unwrap_or(0) };
                }
                Message::ReadyForQuery(_) => return Ok(count),
                _ => {}
            }
        }
    }

    /// The next message that is no error. After an error, it waits until the server is ready again.
    pub async fn next(&mut self) -> Result<Message> {
        match self.message().await? {
            Message::ErrorResponse(body) => {
                let error = self.error(&body)?;
                while error.state() != SqlState::SOURCE_UNAVAILABLE
                    && !matches!(self.message().await?, Message::ReadyForQuery(_))
                {}
                Err(error)
            }
            Message::CopyInResponse(_) | Message::CopyOutResponse(_) => {
                Err(SqlState::NOT_SUPPORTED.error("COPY to or from the client cannot be passed through"))
            }
            message => Ok(message),
        }
    }

    /// The next message's tag, and its whole length.
    #[inline]
    async fn header(&mut self) -> Result<(u8, usize)> {
        let [tag, length @ ..] = self.socket.peek::<5>().await?;
        Ok((tag, u32::from_be_bytes(length) as usize + 1))
    }

    async fn message(&mut self) -> Result<Message> {
        let (_, length) = self.header().await?;
        let message = Message::parse(&mut self.socket.take(length).await?.into()).ok().flatten().ok_or_else(garbled)?;
        match &message {
            Message::BackendKeyData(body) => self.key = (body.process_id(), body.secret_key()),
            Message::ReadyForQuery(body) => {
                self.in_transaction = body.status() != b'I';
                self.socket.rest();
            }
            _ => {}
        }
        Ok(message)
    }

    fn error(&mut self, body: &ErrorResponseBody) -> Result<Error> {
        let (mut fields, mut message, mut is_fatal) = (body.fields(), String::new(), false);
        while let Some(field) = fields.next().map_err(|_| garbled())? {
            let text = String::from_utf8_lossy(field.value_bytes());
            match field.type_() {
                b'V' => is_fatal = text != "ERROR",
                b'C' => self.state = text.into(),
                b'M' => message = text.into(),
                b'D' | b'H' => message += &format!("; {text}"),
                _ => {}
            }
        }
        let message = format!("{message} (PostgreSQL {})", self.state);
        Ok(if is_fatal { unavailable(message) } else { refusal(&self.state, message) })
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        frontend::terminate(&mut self.socket.output);
        self.socket.part();
    }
}
