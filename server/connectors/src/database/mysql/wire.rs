//! MySQL's packets: commands, errors and the parts of an answer.

use bytes::BufMut;
use keyway_protocol::{Error, Result, SqlState};
use mysql_common::constants::{Command, StatusFlags};
use mysql_common::io::ParseBuf;

use super::fields::Field;
use crate::database::network::{Socket, garbled, refusal, unavailable};

/// A longer packet comes in pieces.
const PIECE: usize = 0xFF_FFFF;

pub const OK: u8 = 0;
pub const END: u8 = 0xFE;
pub const ERROR: u8 = 0xFF;
const SEND_A_FILE: u8 = 0xFB;

/// The server is shutting down, or has killed the session, or closed it as idle.
const CLOSING: [u16; 3] = [1053, 1927, 4031];
const PACKET_TOO_LARGE: u16 = 1153;

pub struct Wire {
    pub socket: Socket,
    /// The session's, at the server.
    pub id: u32,
    /// Whether fields name their type, as MariaDB's can.
    pub names_types: bool,
    /// The server's number for the last error.
    pub code: u16,
    sequence: u8,
    /// A packet that came in pieces.
    joined: Vec<u8>,
    /// Whether another result follows the one that has ended.
    pub more: bool,
}

/// How a result begins.
pub enum Head {
    Rows(Vec<Field>),
    Changed(u64),
}

impl Wire {
    pub fn new(socket: Socket) -> Wire {
        Wire { socket, id: 0, names_types: false, code: 0, sequence: 0, joined: Vec::new(), more: false }
    }

    /// Adds a packet to the output.
    pub fn write(&mut self, mut payload: &[u8]) {
        loop {
            let (piece, rest) = payload.split_at(payload.len().min(PIECE));
            self.socket.output.put_u32_le(piece.len() as u32 | u32::from(self.sequence) << 24);
            self.socket.output.put_slice(piece);
            (self.sequence, payload) = (self.sequence.wrapping_add(1), rest);
            if piece.len() < PIECE {
                return;
            }
        }
    }

    pub fn command(&mut self, command: Command, body: &[u8]) {
        self.sequence = 0;
        self.write(&[&[command as u8], body].concat());
    }

    pub async fn script(&mut self, sql: &str) -> Result<Head> {
        self.command(Command::COM_QUERY, sql.as_bytes());
        self.socket.send().await?;
        self.head().await
    }

    /// The next packet, unless it is an error.
    #[inline]
    pub async fn packet(&mut self) -> Result<&[u8]> {
        let [a, b, c, sequence, first] = self.socket.peek().await?;
        let length = u32::from_le_bytes([a, b, c, 0]) as usize;
        self.sequence = sequence.wrapping_add(1);
        match (first, length) {
            (_, PIECE) => Box::pin(self.join()).await,
            (ERROR, _) => Err(Box::pin(self.error(length)).await?),
            _ => Ok(&self.socket.take(4 + length).await?[4..]),
        }
    }

    async fn join(&mut self) -> Result<&[u8]> {
        self.joined.clear();
        loop {
            let length = u32::from_le_bytes(self.socket.peek().await?) as usize & PIECE;
            self.joined.extend(&self.socket.take(4 + length).await?[4..]);
            if length < PIECE {
                return Ok(&self.joined);
            }
        }
    }

    async fn error(&mut self, length: usize) -> Result<Error> {
        let (code, rest) =
            self.socket.take(4 + length).await?.get(5..).and_then(<[u8]>::split_first_chunk).ok_or_else(garbled)?;
        self.code = u16::from_le_bytes(*code);
        let text = String::from_utf8_lossy(rest).into_owned();
        let (state, message) = text.strip_prefix('#').and_then(|text| text.split_at_checked(5)).unwrap_or(("", &text));
        let message = format!("{message} (MySQL {})", self.code);
        // After these the server hangs up, and so the socket stays busy.
        if self.code == PACKET_TOO_LARGE {
            return Ok(refusal(state, message));
        } else if state.starts_with("08") || CLOSING.contains(&self.code) {
            return Ok(unavailable(message));
        }
        self.ended(0);
        // It has one state for all constraints.
        Ok(match self.code {
            1022 | 1062 | 1586 => SqlState::UNIQUE_VIOLATION.error(message),
            1048 | 1364 => SqlState::NOT_NULL_VIOLATION.error(message),
            1216 | 1217 | 1451 | 1452 => SqlState::FOREIGN_KEY_VIOLATION.error(message),
            3819 | 4025 => SqlState::CHECK_VIOLATION.error(message),
            _ => refusal(state, message),
        })
    }

    pub async fn head(&mut self) -> Result<Head> {
        let mut packet = ParseBuf(self.packet().await?);
        match packet.0.first() {
            Some(&OK) => {
                packet.skip(1);
                let changed = packet.checked_eat_lenenc_int().ok_or_else(garbled)?;
                let status = packet.checked_eat_lenenc_int().and_then(|_| packet.checked_eat_u16_le());
                self.ended(status.ok_or_else(garbled)?);
                Ok(Head::Changed(changed))
            }
            Some(&SEND_A_FILE) => Err(garbled()),
            _ => {
                let count = packet.checked_eat_lenenc_int().ok_or_else(garbled)?;
                self.fields(count).await.map(Head::Rows)
            }
        }
    }

    pub async fn fields(&mut self, count: u64) -> Result<Vec<Field>> {
        let (mut fields, names_types) = (Vec::new(), self.names_types);
        for _ in 0..count {
            fields.push(Field::parse(self.packet().await?, names_types).ok_or_else(garbled)?);
        }
        if count > 0 {
            end_of(self.packet().await?).ok_or_else(garbled)?;
        }
        Ok(fields)
    }

    /// Reads the rest of an answer, and gives the count of rows that were changed.
    pub async fn finish(&mut self, mut head: Head) -> Result<u64> {
        let mut count = 0;
        loop {
            match head {
                Head::Changed(changed) => count += changed,
                Head::Rows(_) => loop {
                    if let Some(status) = end_of(self.packet().await?) {
                        break self.ended(status);
                    }
                },
            }
            if !self.more {
                return Ok(count);
            }
            head = self.head().await?;
        }
    }

    /// A result has ended with this status.
    pub fn ended(&mut self, status: u16) {
        self.more = status & StatusFlags::SERVER_MORE_RESULTS_EXISTS.bits() != 0;
        if !self.more {
            self.joined = Vec::new();
            self.socket.rest();
        }
    }

    pub fn quit(&mut self) {
        self.command(Command::COM_QUIT, &[]);
        self.socket.part();
    }
}

/// The status in the packet that follows the last field or row, if this is that packet.
#[inline]
pub fn end_of(packet: &[u8]) -> Option<u16> {
    match *packet {
        [END, _, _, low, high] => Some(u16::from_le_bytes([low, high])),
        _ => None,
    }
}
