//! Opens a workbook of any kind within limits, and takes the cells of one sheet from it.

use std::io::{self, BufReader, Cursor, Read};

use bytes::Bytes;
use calamine::{
    Data, DataRef, Ods, OdsError, Reader, SheetType, SheetVisible, Sheets, Xls, XlsError, XlsOptions, Xlsb, Xlsx,
    XlsxError, XlsxFormulaMetadata,
};
use keyway_catalog::definition::{FileOptions, nearest};
use keyway_protocol::{Error, Result, SqlState, same_name};
use zip::ZipArchive;

use super::address::{Area, is_total};
use super::grid::{Grid, Kind, MAX_SPANNED_CELLS, damaged, spans_too_much, too_large};
use super::ods::{self, Extras};

pub const MAX_FILE_BYTES: u64 = 512 << 20;
const MAX_UNPACKED_BYTES: u64 = 2 << 30;
/// Real workbooks unpack to 5 to 100 times their size. Small ones are spared this limit.
const MAX_RATIO: u64 = 300;
const SMALL_BYTES: u64 = 64 << 20;

pub struct Workbook {
    sheets: Sheets<Cursor<Bytes>>,
    /// A program wrote it without calculating its formulas, and gave 0 as their results.
    stale: bool,
    extras: Vec<(String, Extras)>,
}

/// The cells that a source's options choose.
pub struct Sheet {
    pub name: String,
    pub area: Area,
    pub grid: Grid,
}

fn refusal(message: impl Into<String>) -> Error {
    SqlState::BAD_FILE.error(message)
}

fn locked() -> Error {
    refusal("the workbook is protected by a password; save a copy without one")
}

impl Workbook {
    /// Programs give workbooks any of the extensions, so the content says which kind one is.
    pub fn open(bytes: Bytes) -> Result<Workbook> {
        let (input, mut stale, mut extras) = (Cursor::new(bytes.clone()), false, Vec::new());
        let sheets = if bytes.starts_with(b"PK") {
            let mut zip = ZipArchive::new(input.clone()).map_err(damaged)?;
            check_unpacked(&mut zip, bytes.len() as u64)?;
            if zip.index_for_name("encrypted-package").is_some() {
                return Err(locked());
            } else if zip.index_for_name("content.xml").is_some() {
                if holds(&mut zip, "META-INF/manifest.xml", &["encryption-data"]) {
                    return Err(locked());
                }
                extras = ods::survey(BufReader::new(zip.by_name("content.xml").map_err(damaged)?))?;
                Sheets::Ods(Ods::new(input).map_err(|error: OdsError| damaged(error))?)
            } else if zip.index_for_name("xl/workbook.bin").is_some() {
                Sheets::Xlsb(Xlsb::new(input).map_err(damaged)?)
            } else {
                stale = holds(&mut zip, "xl/workbook.xml", &["fullCalcOnLoad=\"1\"", "fullCalcOnLoad=\"true\""]);
                Sheets::Xlsx(Xlsx::new(input).map_err(damaged)?)
            }
        } else if bytes.starts_with(b"\xD0\xCF\x11\xE0") {
            let mut options = XlsOptions::default();
            options.max_cells = MAX_SPANNED_CELLS;
            Sheets::Xls(Xls::new_with_options(input.clone(), options).map_err(|error| match error {
                XlsError::Password => locked(),
                XlsError::CellLimitExceeded { .. } => spans_too_much(),
                _ if matches!(Xlsx::new(input), Err(XlsxError::Password)) => locked(),
                error => damaged(error),
            })?)
        } else {
            return Err(refusal(match bytes.iter().find(|byte| byte.is_ascii_graphic()) {
                None => "the file is empty",
                Some(b'<') => {
                    "the file is HTML or XML, not a workbook; open it in a spreadsheet program and save it as xlsx"
                }
                Some(_) => {
                    "the file is not a workbook; if it is text, as some programs export under this name, set format = \"csv\""
                }
            }));
        };
        Ok(Workbook { sheets, stale, extras })
    }

    pub fn sheet(&mut self, options: &FileOptions) -> Result<Sheet> {
        let given = options.sheet.as_ref().map(|name| self.sheet_named(name)).transpose()?;
        let (own, area) =
            options.cells.as_ref().map_or(Ok((None, Area::ALL)), |cells| self.area(cells, given.as_deref()))?;
        let name = match own.or(given) {
            Some(name) => name,
            None => self.only_sheet()?,
        };
        let mut grid = self.cells(&name, false)?;
        let merges = match &mut self.sheets {
            Sheets::Xlsx(book) => book.merge_cells_by_sheet_name(&name).map_err(damaged)?,
            Sheets::Xlsb(book) => book.merge_cells_by_sheet_name(&name).map_err(damaged)?,
            Sheets::Xls(book) => book.merge_cells_by_sheet_name(&name).map_err(damaged)?,
            Sheets::Ods(_) => self.extras(&name).flat_map(|extras| extras.merges.clone()).collect(),
        };
        grid.finish(&merges, area)?;
        Ok(Sheet { name, area, grid })
    }

    fn extras(&self, sheet: &str) -> impl Iterator<Item = &Extras> {
        self.extras.iter().filter(move |(name, _)| name == sheet).map(|(_, extras)| extras)
    }

    fn sheet_named(&self, wanted: &str) -> Result<String> {
        let names = self.sheets.sheet_names();
        let alike = || names.iter().find(|name| same_name(name.trim(), wanted.trim()));
        names.iter().find(|name| *name == wanted).or_else(alike).cloned().ok_or_else(|| {
            refusal(match nearest(wanted, names.iter().map(String::as_str)) {
                Some(near) => format!("there is no sheet {wanted:?}; did you mean {near:?}?"),
                None => format!("there is no sheet {wanted:?}; the sheets are {names:?}"),
            })
        })
    }

    /// The one sheet that is shown and has cells.
    fn only_sheet(&mut self) -> Result<String> {
        let shown = self
            .sheets
            .sheets_metadata()
            .iter()
            .filter(|it| it.typ == SheetType::WorkSheet && it.visible == SheetVisible::Visible);
        let mut filled = Vec::new();
        for name in Vec::from_iter(shown.map(|sheet| sheet.name.clone())) {
            if !self.cells(&name, true)?.slots.is_empty() {
                filled.push(name);
            }
        }
        match &*filled {
            [] => Err(refusal("the file is empty")),
            [name] => Ok(name.clone()),
            [first, ..] => {
                Err(refusal(format!("the sheets {filled:?} have data; choose one, as in sheet = {first:?}")))
            }
        }
    }

    /// A range or a defined name, with the sheet that it names.
    fn area(&self, cells: &str, sheet: Option<&str>) -> Result<(Option<String>, Area)> {
        let defined = self.sheets.defined_names();
        let meanings = defined.iter().filter(|(name, _)| same_name(name, cells)).map(|(_, range)| &**range);
        let mut areas = Vec::new();
        for range in meanings.chain(cells.contains(':').then_some(cells)) {
            let not_range = || refusal(format!("cells: {range:?} is not a range such as B3:F200 or B3:F"));
            let (own, area) = Area::parse(range).ok_or_else(not_range)?;
            areas.push((own.map(|own| self.sheet_named(&own)).transpose()?, area));
        }
        if areas.is_empty() {
            let names = Vec::from_iter(defined.iter().map(|(name, _)| name).filter(|name| !name.starts_with('_')));
            return Err(refusal(format!(
                "cells: {cells:?} is neither a range such as B3:F nor one of the names {names:?}"
            )));
        }
        areas.retain(|(own, _)| own.as_deref().zip(sheet).is_none_or(|(own, sheet)| own == sheet));
        match areas.len() {
            0 => Err(refusal(format!("cells: {cells:?} is on another sheet than {:?}", sheet.unwrap_or_default()))),
            1 => Ok(areas.remove(0)),
            _ => Err(refusal(format!("cells: several sheets define {cells:?}; set sheet"))),
        }
    }

    /// With `glance`, it may stop at the first.
    fn cells(&mut self, name: &str, glance: bool) -> Result<Grid> {
        let mut grid = Grid::new();
        let goes_on = |grid: &Grid| !glance || grid.slots.is_empty();
        match &mut self.sheets {
            Sheets::Xlsx(book) => {
                let mut cells = book.worksheet_cells_reader(name).map_err(damaged)?;
                while let Some(cell) =
                    cells.next_cell_with_formula_metadata().map_err(damaged)?.filter(|_| goes_on(&grid))
                {
                    let is_zero = || match &cell.value {
                        DataRef::DateTime(serial) => serial.as_f64() == 0.0,
                        value => *value == DataRef::Float(0.0),
                    };
                    match cell.formula.is_some() && (cell.value == DataRef::Empty || (self.stale && is_zero())) {
                        true => grid.put(cell.pos, Kind::Uncalculated, "")?,
                        false => grid.add(cell.pos, &cell.value)?,
                    }
                    if let Some(XlsxFormulaMetadata::Normal { formula } | XlsxFormulaMetadata::Shared { formula, .. }) =
                        &cell.formula
                    {
                        grid.totals.extend(is_total(formula, cell.pos).then_some(cell.pos));
                    }
                }
            }
            Sheets::Xlsb(book) => {
                // A formula that the library cannot spell still has its result.
                let formulas = book.worksheet_cells_reader(name).and_then(|mut cells| cells.formulas());
                let totals = formulas.iter().flatten().filter(|cell| is_total(cell.get_value(), cell.get_position()));
                grid.totals.extend(totals.map(|cell| cell.get_position()));
                let mut cells = book.worksheet_cells_reader(name).map_err(damaged)?;
                while let Some(cell) = cells.next_cell().map_err(damaged)?.filter(|_| goes_on(&grid)) {
                    grid.add(cell.get_position(), cell.get_value())?;
                }
            }
            book => {
                let (values, formulas) =
                    (book.worksheet_range(name).map_err(damaged)?, book.worksheet_formula(name).map_err(damaged)?);
                let at = |start: Option<(u32, u32)>, row: usize, column: usize| {
                    start.map_or((0, 0), |start| (start.0 + row as u32, start.1 + column as u32))
                };
                for (row, column, value) in values.used_cells().take(if glance { 1 } else { usize::MAX }) {
                    grid.add(at(values.start(), row, column), &borrowed(value))?;
                }
                let formulas =
                    formulas.used_cells().map(|(row, column, text)| (at(formulas.start(), row, column), text));
                grid.totals.extend(formulas.filter(|(at, formula)| is_total(formula, *at)).map(|(at, _)| at));
                self.extras(name)
                    .flat_map(|extras| &extras.uncalculated)
                    .try_for_each(|at| grid.put(*at, Kind::Uncalculated, ""))?;
            }
        }
        Ok(grid)
    }
}

fn borrowed(value: &Data) -> DataRef<'_> {
    match value {
        Data::Int(number) => DataRef::Int(*number),
        Data::Float(number) => DataRef::Float(*number),
        Data::String(text) => DataRef::SharedString(text),
        Data::Bool(truth) => DataRef::Bool(*truth),
        Data::DateTime(serial) => DataRef::DateTime(*serial),
        Data::DateTimeIso(text) => DataRef::DateTimeIso(text.clone()),
        Data::DurationIso(text) => DataRef::DurationIso(text.clone()),
        Data::Error(error) => DataRef::Error(error.clone()),
        Data::Empty => DataRef::Empty,
    }
}

/// Refuses an archive that would fill the memory, whether it states its sizes truly or not.
fn check_unpacked(zip: &mut ZipArchive<Cursor<Bytes>>, packed: u64) -> Result<()> {
    let limit = (packed * MAX_RATIO).clamp(SMALL_BYTES, MAX_UNPACKED_BYTES);
    if zip.decompressed_size().is_none_or(|stated| stated > limit.into()) {
        return Err(too_large(format_args!("unpacks to more than {} MB", limit >> 20)));
    }
    for index in 0..zip.len() {
        let entry = zip.by_index(index).map_err(damaged)?;
        let stated = entry.size();
        if io::copy(&mut entry.take(stated + 1), &mut io::sink()).map_err(damaged)? > stated {
            return Err(damaged("a part is larger than it says"));
        }
    }
    Ok(())
}

/// Whether a small part of an archive has one of some words.
fn holds(zip: &mut ZipArchive<Cursor<Bytes>>, part: &str, words: &[&str]) -> bool {
    let text = zip.by_name(part).ok().and_then(|part| io::read_to_string(part.take(SMALL_BYTES)).ok());
    text.is_some_and(|text| words.iter().any(|word| text.contains(word)))
}
