//! An HTTP body, for a thread that may block.

use std::io::{self, BufRead, Read};
use std::time::Duration;

use axum::body::{Body, BodyDataStream};
use bytes::{Buf, Bytes};
use futures::StreamExt;
use tokio::runtime::Handle;

/// A body that pauses for longer is given up.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

pub struct BodyReader {
    runtime: Handle,
    pieces: Option<BodyDataStream>,
    piece: Bytes,
}

impl BodyReader {
    pub fn new(body: Body) -> BodyReader {
        BodyReader { runtime: Handle::current(), pieces: Some(body.into_data_stream()), piece: Bytes::new() }
    }

    /// Whether it has come to its end, or broken off.
    pub(crate) fn has_ended(&self) -> bool {
        self.pieces.is_none()
    }
}

impl BufRead for BodyReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.piece.is_empty()
            && let Some(mut pieces) = self.pieces.take()
            && let Some(piece) =
                self.runtime.block_on(async { tokio::time::timeout(LONGEST_PAUSE, pieces.next()).await })?
        {
            (self.piece, self.pieces) = (piece.map_err(io::Error::other)?, Some(pieces));
        }
        Ok(&self.piece)
    }

    fn consume(&mut self, count: usize) {
        self.piece.advance(count);
    }
}

impl Read for BodyReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?.read(buffer).inspect(|count| self.consume(*count))
    }
}
