//! Reads a table's input on all threads, into sorted runs.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use arrow::array::{Array, AsArray};
use keyway_catalog::definition::SchemeKind;
use keyway_connectors::workers::spread;
use keyway_connectors::{Chunk, Part};
use keyway_protocol::key::Scheme;
use keyway_protocol::{Column, Error, Result, Type};
use parking_lot::Mutex;

use super::Job;
use super::sample::Sample;
use super::sort_key::{self, Origin};
use crate::sort::{Room, Rows, Sorted, Sorter};
use crate::{Progress, Report, Step};

pub(super) struct Input<'a> {
    pub sorted: Sorted<'a>,
    pub rows: u64,
    pub scheme: Scheme,
    /// With their widths.
    pub columns: Vec<Column>,
}

/// What all threads gather.
struct Reading<'a> {
    job: &'a Job<'a>,
    room: &'a Room,
    /// Under a range scheme, whose bounds are not known yet, a single partition.
    scheme: Scheme,
    sample: Option<Mutex<Sample>>,
    widths: Vec<AtomicU32>,
    rows: AtomicU64,
    bytes: AtomicU64,
}

pub(super) fn read<'a>(job: &Job, room: &'a Room, report: Report) -> Result<Input<'a>> {
    report(Progress::Begin { step: Step::Read, table: job.name, total: job.source.bytes() });
    let sample = (job.scheme == SchemeKind::Range && !job.layout.key.is_empty()).then(|| Sample::new(job.partitions));
    let reading = Reading {
        job,
        room,
        scheme: Scheme::Hash { partitions: if sample.is_some() { 1 } else { job.partitions } },
        sample: sample.map(Mutex::new),
        widths: job.layout.columns.iter().map(|_| AtomicU32::new(1)).collect(),
        rows: 0.into(),
        bytes: 0.into(),
    };
    let parts =
        (0..).zip(job.source.parts()?).map(|(part, chunks)| Mutex::new(Some((chunks, Origin { part, row: 0 }))));
    let parts: Vec<_> = parts.collect();
    // The earliest part's failure is the one to report, so only later parts stop for it.
    let failure: Mutex<Option<(usize, Error)>> = Mutex::new(None);
    let is_wanted = |part| failure.lock().as_ref().is_none_or(|(failed, _)| part < *failed);

    let mut sorters: Vec<_> = (0..room.threads).map(|_| Sorter::new(room)).collect();
    // When no part is left to begin, threads share the unfinished ones: one reads while the others sort.
    let turns = (0..room.threads).flat_map(|_| 0..parts.len());
    spread(&mut sorters, turns, |sorter, part| {
        while let Some(chunk) = is_wanted(part).then(|| next_chunk(&parts[part])).flatten() {
            let added = chunk.and_then(|(chunk, origin)| {
                report(Progress::Advance(chunk.bytes_read));
                sorter.push(reading.rows(chunk, origin)?)
            });
            if let Err(error) = added {
                let mut failure = failure.lock();
                *failure = failure.take().filter(|(earlier, _)| *earlier <= part).or(Some((part, error)));
            }
        }
        Ok(())
    })?;
    if let Some((_, error)) = failure.into_inner() {
        return Err(error);
    }

    let Reading { scheme, sample, widths, rows, .. } = reading;
    let measured = |(column, width): (&Column, AtomicU32)| {
        let has_width = matches!(column.ty, Type::Text | Type::Json | Type::Binary);
        Column { width: column.width.or(has_width.then(|| width.into_inner())), ..column.clone() }
    };
    Ok(Input {
        sorted: Sorted::new(room, sorters)?,
        rows: rows.into_inner(),
        scheme: sample.map_or(scheme, |sample| Scheme::Range { bounds: sample.into_inner().bounds() }),
        columns: job.layout.columns.iter().zip(widths).map(measured).collect(),
    })
}

/// A part is dropped at its end, which closes its file.
fn next_chunk(part: &Mutex<Option<(Part, Origin)>>) -> Option<Result<(Chunk, Origin)>> {
    let mut part = part.lock();
    let (mut chunks, origin) = part.take()?;
    Some(chunks.next()?.map(|chunk| {
        *part = Some((chunks, Origin { row: origin.row + chunk.batch.num_rows() as u64, ..origin }));
        (chunk, origin)
    }))
}

impl Reading<'_> {
    fn rows(&self, Chunk { batch, .. }: Chunk, origin: Origin) -> Result<Rows> {
        let place = |row: usize| self.job.source.place(origin.part as usize, origin.row + row as u64);
        let key = self.job.layout.key.iter().map(|part| part.values(&batch, place)).collect::<Result<Vec<_>>>()?;
        let keys = sort_key::of_rows(self.job.layout, &self.scheme, &batch, &key, origin)?;
        if let Some(sample) = &self.sample {
            sample.lock().offer(origin, keys.iter().flatten().map(sort_key::key));
        }
        for (column, width) in batch.columns().iter().zip(&self.widths) {
            width.fetch_max(widest(column, width.load(Relaxed) as usize) as u32, Relaxed);
        }
        let rows = Rows { columns: batch.into_parts().1, keys };
        let bytes = rows.sizes().into_iter().map(u64::from).sum();
        self.rows.fetch_add(rows.len() as u64, Relaxed);
        self.room.scratch.check_space(self.job.name, self.bytes.fetch_add(bytes, Relaxed) + bytes)?;
        Ok(rows)
    }
}

/// The most characters of text, or bytes of binary, if that is more than `known`.
fn widest(column: &dyn Array, known: usize) -> usize {
    if let Some(texts) = column.as_string_opt::<i32>() {
        let wider = |known: usize, text: &str| if text.len() > known { known.max(text.chars().count()) } else { known };
        texts.iter().flatten().fold(known, wider)
    } else {
        column.as_binary_opt::<i32>().into_iter().flatten().flatten().map(<[u8]>::len).fold(known, usize::max)
    }
}
