//! Prints rows in columns that line up, a page at a time.

use keyway_protocol::batch::Batch;
use keyway_protocol::{Column, Result};
use unicode_width::UnicodeWidthStr;

use super::terminal::harmless;
use crate::format::Writer;

/// A page is held back until it has this many rows or bytes, to learn how wide its columns are.
const PAGE_ROWS: usize = 1000;
const PAGE_BYTES: usize = 4 << 20;
/// A wider value is printed whole, but the other rows are not padded to match it.
const MAX_WIDTH: usize = 200;

pub struct Table {
    labels: Vec<String>,
    right_aligned: Vec<bool>,
    widths: Vec<usize>,
    /// Whether a column has grown since the labels were printed.
    needs_labels: bool,
    page: Vec<Vec<String>>,
    page_bytes: usize,
    count: u64,
}

impl Table {
    pub fn new(columns: &[Column]) -> Table {
        let labels = Vec::from_iter(columns.iter().map(|column| harmless(&column.name).into_owned()));
        Table {
            widths: labels.iter().map(|label| label.width().min(MAX_WIDTH)).collect(),
            right_aligned: columns.iter().map(|column| column.ty.is_number()).collect(),
            labels,
            needs_labels: true,
            page: Vec::new(),
            page_bytes: 0,
            count: 0,
        }
    }

    fn print_page(&mut self, out: &mut Vec<u8>) {
        if std::mem::take(&mut self.needs_labels) {
            out.extend((self.count > self.page.len() as u64).then_some(b'\n'));
            self.print_line(&self.labels, out);
            let rule = Vec::from_iter(self.widths.iter().map(|width| "-".repeat(width + 2))).join("+");
            out.extend(rule.bytes().chain([b'\n']));
        }
        for row in std::mem::take(&mut self.page) {
            self.print_line(&row, out);
        }
        self.page_bytes = 0;
    }

    fn print_line(&self, cells: &[String], out: &mut Vec<u8>) {
        for (place, text) in cells.iter().enumerate() {
            let padding = self.widths[place].saturating_sub(text.width());
            let before = if self.right_aligned[place] { padding } else { 0 };
            out.resize(out.len() + 1 + before, b' ');
            out.extend_from_slice(text.as_bytes());
            if place + 1 < cells.len() {
                out.resize(out.len() + 1 + padding - before, b' ');
                out.push(b'|');
            }
        }
        out.push(b'\n');
    }
}

impl Writer for Table {
    fn rows(&mut self, batch: Batch, columns: &[Column], out: &mut Vec<u8>) -> Result<()> {
        let columns = batch.columns(columns)?;
        for row in 0..batch.rows() {
            let mut cells = Vec::with_capacity(self.widths.len());
            for (column, width) in columns.iter().zip(&mut self.widths) {
                let text = harmless(&column.value(row)?.to_string()).into_owned();
                let needed = text.width();
                if needed > *width && needed <= MAX_WIDTH {
                    (*width, self.needs_labels) = (needed, true);
                }
                self.page_bytes += text.len().max(*width) + size_of::<String>();
                cells.push(text);
            }
            self.page.push(cells);
            self.count += 1;
            if self.page.len() == PAGE_ROWS || self.page_bytes >= PAGE_BYTES {
                self.print_page(out);
            }
        }
        // It ends a window, and the next rows may be long in coming.
        if batch.rows() == 0 && !self.page.is_empty() {
            self.print_page(out);
        }
        Ok(())
    }

    fn end(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.print_page(out);
        out.extend(format!("({} row{})\n", self.count, if self.count == 1 { "" } else { "s" }).bytes());
        Ok(())
    }
}
