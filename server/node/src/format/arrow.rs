//! Arrow's streaming format.

use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow::ipc::writer::StreamWriter;
use keyway_protocol::batch::Batch;
use keyway_protocol::{Column, Error, Result, SqlState, schema};

use super::Writer;

pub struct Arrow(StreamWriter<Vec<u8>>, SchemaRef);

fn unwritable(error: ArrowError) -> Error {
    SqlState::INTERNAL.error(format!("the result cannot be written as Arrow: {error}"))
}

impl Arrow {
    pub fn begin(columns: &[Column], out: &mut Vec<u8>) -> Result<Arrow> {
        let schema = schema(columns);
        let mut stream = StreamWriter::try_new(Vec::new(), &schema).map_err(unwritable)?;
        out.append(stream.get_mut());
        Ok(Arrow(stream, schema))
    }
}

impl Writer for Arrow {
    fn rows(&mut self, batch: Batch, columns: &[Column], out: &mut Vec<u8>) -> Result<()> {
        self.0
            .write(&batch.into_arrow(columns, self.1.clone())?)
            .map(|()| out.append(self.0.get_mut()))
            .map_err(unwritable)
    }

    fn end(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.0.finish().map(|()| out.append(self.0.get_mut())).map_err(unwritable)
    }

    /// Readers take a stream that stops between messages as whole, so this one stops inside a message.
    fn fail(&mut self, cause: &str, out: &mut Vec<u8>) {
        let promised = (cause.len() as u32 + 1).next_multiple_of(8);
        out.extend([u32::MAX.to_le_bytes(), promised.to_le_bytes()].as_flattened());
        out.extend_from_slice(cause.as_bytes());
    }
}
