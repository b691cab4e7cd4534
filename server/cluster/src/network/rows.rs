//! Rows as the body of a reply to another node. They end with a mark or an error, so a reply that is cut short fails.
//!
//! Each piece is a kind, a length and that many bytes. A batch is an Arrow stream of its own.

use std::io;
use std::task::Poll;

use axum::body::Body;
use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::ipc::MetadataVersion;
use datafusion::arrow::ipc::reader::StreamReader as ArrowReader;
use datafusion::arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use keyway_engine::Batches;
use keyway_protocol::wire::{Reader, Writer};
use keyway_protocol::{Result, SqlState};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio_util::io::StreamReader;
use tokio_util::task::AbortOnDropHandle;

const BATCH: u8 = 0;
const END: u8 = 1;
const ERROR: u8 = 2;

const MAX_PIECE: u64 = 1 << 31;
/// Pieces that are ready go out together, up to about this size.
const CHUNK_BYTES: usize = 64 << 10;

/// Computes the rows on `workers`, as fast as the body is read and for as long as it lives.
pub(crate) async fn send(rows: Batches, workers: &Handle) -> Body {
    let (sender, mut receiver) = mpsc::channel(1);
    let work = AbortOnDropHandle::new(workers.spawn(async move {
        let mut chunks = chunks(rows);
        while let Some(chunk) = chunks.next().await
            && sender.send(chunk).await.is_ok()
        {}
    }));
    // A short reply is then one write, with its head.
    let first = match receiver.recv().await {
        Some((all, true)) => return all.into(),
        first => first,
    };
    let rest = stream::poll_fn(move |cx| {
        let _work = &work;
        receiver.poll_recv(cx)
    });
    Body::from_stream(stream::iter(first).chain(rest).map(|(chunk, _)| io::Result::Ok(chunk)))
}

/// Each with whether it is the last.
fn chunks(rows: Batches) -> impl Stream<Item = (Bytes, bool)> + Unpin {
    let panicked = |_| Err(SqlState::INTERNAL.error("an operator panicked"));
    let mut rows = Some(std::panic::AssertUnwindSafe(rows).catch_unwind().map(move |it| it.unwrap_or_else(panicked)));
    stream::poll_fn(move |cx| {
        let mut out = Vec::new();
        while out.len() < CHUNK_BYTES
            && let Some(Poll::Ready(next)) = rows.as_mut().map(|rows| rows.poll_next_unpin(cx))
        {
            match next.map(|batch| write_batch(&batch?, &mut out)) {
                Some(Ok(())) => continue,
                Some(Err(failure)) => write_piece(ERROR, &mut out, |out| out.error(&failure)),
                None => write_piece(END, &mut out, |_| ()),
            }
            rows = None;
        }
        match (out.is_empty(), rows.is_none()) {
            (true, false) => Poll::Pending,
            (empty, ended) => Poll::Ready((!empty).then(|| (out.into(), ended))),
        }
    })
}

fn write_piece<T>(kind: u8, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    out.u8(kind);
    out.u64(0);
    let (start, outcome) = (out.len(), write(out));
    let length = (out.len() - start) as u64;
    out[start - size_of::<u64>()..start].copy_from_slice(&length.to_le_bytes());
    outcome
}

fn write_batch(batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
    if batch.num_rows() == 0 {
        return Ok(());
    }
    let before = out.len();
    let written = write_piece(BATCH, out, |out| {
        let options = IpcWriteOptions::try_new(8, false, MetadataVersion::V5)?;
        StreamWriter::try_new_with_options(out, batch.schema_ref(), options)?.write(batch)
    });
    written.inspect_err(|_| out.truncate(before)).map_err(|cause| keyway_dialect::error(cause.into()))
}

/// `peer` names the node in errors.
pub(crate) fn receive(body: Body, peer: String) -> Batches {
    let reader = StreamReader::new(body.into_data_stream().map_err(io::Error::other));
    let batches = stream::try_unfold((reader, peer), async |(mut reader, peer)| {
        let (kind, bytes) = read_piece(&mut reader).await.map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => SqlState::NODE_UNAVAILABLE.error(format!("{peer} broke off")),
            _ if cause.to_string().starts_with(&peer) => SqlState::NODE_UNAVAILABLE.error(cause.to_string()),
            _ => SqlState::NODE_UNAVAILABLE.error(format!("{peer} broke off: {cause}")),
        })?;
        match kind {
            BATCH => {
                Ok(Some((read_batch(&bytes).map_err(|cause| keyway_dialect::error(cause.into()))?, (reader, peer))))
            }
            END => Ok(None),
            _ => Err(Reader(&bytes).error()?),
        }
    });
    batches.boxed()
}

async fn read_piece(reader: &mut (impl AsyncRead + Unpin)) -> io::Result<(u8, Vec<u8>)> {
    let (kind, length) = (reader.read_u8().await?, reader.read_u64_le().await?);
    if length > MAX_PIECE {
        return Err(io::Error::other(format!("a batch is over the limit of {MAX_PIECE} bytes")));
    }
    let mut bytes = vec![0; length as usize];
    reader.read_exact(&mut bytes).await?;
    Ok((kind, bytes))
}

fn read_batch(bytes: &[u8]) -> Result<RecordBatch, ArrowError> {
    // Arrow panics on some malformed input.
    let read = std::panic::catch_unwind(|| ArrowReader::try_new(bytes, None).map(|mut reader| reader.next()));
    read.unwrap_or(Ok(None))?.unwrap_or_else(|| Err(ArrowError::IpcError("a batch is missing".into())))
}
