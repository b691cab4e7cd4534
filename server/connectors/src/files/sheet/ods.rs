//! Finds what the library does not tell of an OpenDocument file, and refuses one whose repeats would fill the memory.

use std::io::BufRead;

use calamine::Dimensions;
use keyway_protocol::Result;
use quick_xml::events::{BytesStart, Event};

use super::address::Position;
use super::grid::{MAX_SPANNED_CELLS, MAX_TEXT_BYTES, damaged, spans_too_much, too_large};

#[derive(Default)]
pub struct Extras {
    pub merges: Vec<Dimensions>,
    /// Formulas without a result.
    pub uncalculated: Vec<Position>,
}

fn attribute(element: &BytesStart, name: &str) -> Option<String> {
    let value = element.try_get_attribute(name).ok()??;
    Some(value.normalized_value(quick_xml::XmlVersion::Implicit1_0).ok()?.into_owned())
}

fn count(element: &BytesStart, name: &str) -> u32 {
    attribute(element, name).map_or(1, |count| count.parse().unwrap_or(u32::MAX)).max(1)
}

/// Of each sheet.
pub fn survey(content: impl BufRead) -> Result<Vec<(String, Extras)>> {
    let mut xml = quick_xml::Reader::from_reader(content);
    xml.config_mut().expand_empty_elements = true;
    let (mut sheets, mut buffer) = (Vec::<(String, Extras)>::new(), Vec::new());
    // The next cell, and how often its row and the last cell are repeated.
    let (mut at, mut repeats) = ((0u32, 0u32), (1u32, 1u32));
    let (mut earlier_cells, mut spanned, mut text_bytes, mut bare_formula) = (0u64, (0u64, 0u64), 0u64, None);
    loop {
        buffer.clear();
        let mut bytes = 0;
        match xml.read_event_into(&mut buffer).map_err(damaged)? {
            Event::Start(element) => match element.name().as_ref() {
                "table:table" => {
                    sheets.push((attribute(&element, "table:name").unwrap_or_default(), Extras::default()));
                    (earlier_cells, spanned, at) = (earlier_cells + spanned.0 * spanned.1, (0, 0), (0, 0));
                }
                "table:table-row" => repeats.0 = count(&element, "table:number-rows-repeated"),
                "table:table-cell" | "table:covered-table-cell" => {
                    repeats.1 = count(&element, "table:number-columns-repeated");
                    let has = |start: &str| element.attributes().flatten().any(|it| it.key.as_ref().starts_with(start));
                    let (has_value, has_formula) = (has("office:"), has("table:formula"));
                    let last = |span: (u32, u32)| (at.0.saturating_add(span.0 - 1), at.1.saturating_add(span.1 - 1));
                    if has_value || has_formula {
                        let (row, column) = last(repeats);
                        spanned = (spanned.0.max(u64::from(row) + 1), spanned.1.max(u64::from(column) + 1));
                        bytes = element.len();
                    }
                    let span =
                        (count(&element, "table:number-rows-spanned"), count(&element, "table:number-columns-spanned"));
                    if let Some((_, extras)) = sheets.last_mut().filter(|_| span != (1, 1) && has_value) {
                        // A repeated row repeats its merged cells.
                        extras.merges.extend((0..repeats.0.min(MAX_SPANNED_CELLS as u32)).map(|down| {
                            Dimensions::new(
                                (at.0.saturating_add(down), at.1),
                                (last(span).0.saturating_add(down), last(span).1),
                            )
                        }));
                    }
                    bare_formula = (has_formula && !has_value).then_some(at);
                    at.1 = at.1.saturating_add(repeats.1);
                }
                // A result of empty text has a paragraph and no value.
                "text:p" => bare_formula = None,
                "text:s" => bytes = count(&element, "text:c") as usize,
                _ => {}
            },
            Event::End(element) if element.name().as_ref() == "table:table-row" => {
                at = (at.0.saturating_add(repeats.0), 0)
            }
            Event::End(_) => {
                if let (Some((_, extras)), Some(at)) = (sheets.last_mut(), bare_formula.take()) {
                    extras.uncalculated.push(at);
                }
            }
            Event::Text(text) => bytes = text.trim().len(),
            Event::Eof => return Ok(sheets),
            _ => {}
        }
        text_bytes =
            text_bytes.saturating_add((bytes as u64).saturating_mul(u64::from(repeats.0) * u64::from(repeats.1)));
        if spanned.0.saturating_mul(spanned.1).saturating_add(earlier_cells) > MAX_SPANNED_CELLS as u64 {
            return Err(spans_too_much());
        } else if text_bytes > 2 * MAX_TEXT_BYTES as u64 {
            return Err(too_large("repeats too much text"));
        }
    }
}
