//! Cells and ranges as spreadsheets write them: `B3`, `B3:F200`, `'My sheet'!$B:$F`.

/// A row and a column, from 0.
pub type Position = (u32, u32);

/// In a range's end, the row or the column that is left out.
pub const OPEN: u32 = u32::MAX;

/// From its first cell to its last.
#[derive(Clone, Copy)]
pub struct Area {
    pub start: Position,
    pub end: Position,
    pub names_first_row: bool,
}

impl Area {
    pub const ALL: Area = Area { start: (0, 0), end: (OPEN, OPEN), names_first_row: false };

    /// With its sheet, if it names one as Excel or OpenDocument does.
    pub fn parse(text: &str) -> Option<(Option<String>, Area)> {
        let (first, last) = text.trim().rsplit_once(':')?;
        let (sheet, first) = first.rsplit_once(['!', '.']).map_or((None, first), |(sheet, cell)| (Some(sheet), cell));
        let (first, last) = (parts(first)?, parts(last.rsplit(['!', '.']).next()?)?);
        let start = (first.0.unwrap_or(0), first.1.unwrap_or(0));
        let area =
            Area { start, end: (last.0.unwrap_or(OPEN), last.1.unwrap_or(OPEN)), names_first_row: first.0.is_some() };
        let sheet = sheet.map(|name| name.trim_start_matches(['=', '$'])).filter(|name| !name.is_empty());
        // A colon in the sheet's place belongs to a union of ranges.
        let is_one = sheet.is_none_or(|name| !name.contains(':'));
        let unquoted = |name: &str| match name.strip_prefix('\'').and_then(|name| name.strip_suffix('\'')) {
            Some(name) => name.replace("''", "'"),
            None => name.into(),
        };
        (is_one && area.contains(area.start)).then(|| (sheet.map(unquoted), area))
    }

    pub fn contains(&self, (row, column): Position) -> bool {
        (self.start.0..=self.end.0).contains(&row) && (self.start.1..=self.end.1).contains(&column)
    }
}

/// The row and the column of `$B$3`, `B` or `3`.
fn parts(cell: &str) -> Option<(Option<u32>, Option<u32>)> {
    let cell = cell.trim().replace('$', "").to_ascii_uppercase();
    let (letters, digits) = cell.split_at(cell.bytes().take_while(u8::is_ascii_uppercase).count());
    if cell.is_empty() || letters.len() > 3 {
        return None;
    }
    let row = if digits.is_empty() { None } else { Some(digits.parse::<u32>().ok()?.checked_sub(1)?) };
    Some((row, letters.bytes().fold(0, |column, letter| column * 26 + u32::from(letter - b'A') + 1).checked_sub(1)))
}

pub fn letters(column: u32) -> String {
    let before = (column / 26).checked_sub(1).map(letters).unwrap_or_default();
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
}

pub fn name((row, column): Position) -> String {
    format!("{}{}", letters(column), u64::from(row) + 1)
}

/// Whether a formula adds up cells above it in its own column.
pub fn is_total(formula: &str, (row, column): Position) -> bool {
    let formula = formula.trim_start_matches("of:").trim_start_matches('=');
    let range = formula.strip_prefix("SUM(").and_then(|rest| rest.strip_suffix(')'));
    let is_above = |(sheet, area): (Option<String>, Area)| {
        sheet.is_none() && area.start.1 == column && area.end.1 == column && area.end.0 < row
    };
    // Excel's own rows of totals are written as SUBTOTAL(9,…) and SUBTOTAL(109,…).
    ["SUBTOTAL(9", "SUBTOTAL(109"].iter().any(|call| formula.starts_with(call))
        || range.and_then(|range| Area::parse(range.trim_matches(['[', ']']))).is_some_and(is_above)
}
