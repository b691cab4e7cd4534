//! Writes spreadsheets.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;

pub fn zipped(parts: &[(String, String)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Sheets whose rows are lines, with `|` between cells. `'` starts text, `@` a date's serial number, `#` an error and
/// `=` a formula with `:=` before its result. A sheet whose name starts with a dot is hidden.
pub fn xlsx(sheets: &[(&str, &str)]) -> Vec<u8> {
    let cell = |text: &str| match text.split_at_checked(1) {
        None => "<c/>".into(),
        Some(("@", serial)) => format!("<c s='1'><v>{serial}</v></c>"),
        Some(("#", _)) => format!("<c t='e'><v>{text}</v></c>"),
        Some(("=", formula)) => format!("<c><f>{}</v></c>", formula.replace(":=", "</f><v>")),
        _ if text.parse::<f64>().is_ok() => format!("<c><v>{text}</v></c>"),
        _ => format!("<c t='inlineStr'><is><t xml:space='preserve'>{}</t></is></c>", text.trim_start_matches('\'')),
    };
    let relation = |id: &str, kind: &str, target: &str| {
        let kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
        format!("<Relationship Id='{id}' Type='{kinds}/{kind}' Target='{target}'/>")
    };
    let (mut parts, mut listed, mut relations) = (Vec::new(), String::new(), String::new());
    for (n, (name, rows)) in sheets.iter().enumerate() {
        let rows = rows.split('\n').map(|row| format!("<row>{}</row>", String::from_iter(row.split('|').map(cell))));
        let sheet = format!(
            "<worksheet><dimension ref='A1:XFD1048576'/><sheetData>{}</sheetData></worksheet>",
            String::from_iter(rows)
        );
        parts.push((format!("xl/worksheets/{n}.xml"), sheet));
        let state = if name.starts_with('.') { "hidden" } else { "visible" };
        listed += &format!("<sheet name='{name}' state='{state}' r:id='r{n}'/>");
        relations += &relation(&format!("r{n}"), "worksheet", &format!("worksheets/{n}.xml"));
    }
    let relations = [
        ("_rels/.rels", relation("r", "officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", relations),
    ];
    parts.extend(relations.map(|(name, list)| (name.into(), format!("<Relationships>{list}</Relationships>"))));
    parts.push(("xl/workbook.xml".into(), format!("<workbook><sheets>{listed}</sheets></workbook>")));
    let styles = "<styleSheet><cellXfs><xf numFmtId='0'/><xf numFmtId='22'/></cellXfs></styleSheet>";
    parts.push(("xl/styles.xml".into(), styles.into()));
    zipped(&parts)
}
