//! CSV as people and programs save it.

use std::io::Write;

use flate2::write::GzEncoder;
use keyway_protocol::SqlState;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{Folder, assert_refused, read};

const CLEAN: &str = "id,name,amount\n1,Zoë,12.50\n2,\"Li, Wei\",-0.05\n3,,7.25\n";
const ROWS: [&str; 3] = ["1|Zoë|12.50", "2|Li, Wei|-0.05", "3|∅|7.25"];
const DECLARED: &str = "id BIGINT, name VARCHAR, amount DECIMAL(4,2)";

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

#[test]
fn other_savings_of_a_file_load_as_the_clean_one() {
    let semicolons = "id;name;amount\n1;Zoë;12,50\n2;Li, Wei;-0,05\n3;;7,25\n";
    let savings: Vec<Vec<u8>> = vec![
        CLEAN.into(),
        CLEAN.trim_end().into(),
        format!("\u{feff}{CLEAN}").into(),
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.replace('\n', "\n\n").into(),
        CLEAN.replace('\n', ",\n").into(),
        CLEAN.replace("0\n", "0\n  \n").into(),
        format!("{CLEAN},,\n\n , ,\n,,").into(),
        CLEAN.replace("id,name", " id ,name ").into(),
        utf16(&format!("\u{feff}{CLEAN}"), u16::to_le_bytes),
        utf16(&format!("\u{feff}{CLEAN}"), u16::to_be_bytes),
        format!("\n\n{CLEAN}").into(),
        format!("Sales report\n\n{CLEAN}").into(),
        format!("Sales report,,\n,,\n{CLEAN}").into(),
        format!("Exported by,Ann\nOn,Monday\n\n{CLEAN}").into(),
        format!("# a comment\n{CLEAN}").into(),
        semicolons.into(),
        format!("sep=;\n{semicolons}").into(),
        "id\tname\tamount\n1\tZoë\t12.50\n2\tLi, Wei\t-0.05\n3\t\t7.25\n".into(),
        "id|name|amount\n1|Zoë|12.50|\n2|Li, Wei|-0.05|\n3||7.25|\n".into(),
        "id, name, amount\n1, Zoë, 12.50\n2, \"Li, Wei\", -0.05\n3, , 7.25\n".into(),
        "\"id\",\"name\",\"amount\"\n\"1\",\"Zoë\",\"12.50\"\n\"2\",\"Li, Wei\",\"-0.05\"\n\"3\",,\"7.25\"\n".into(),
    ];
    for saving in savings {
        for columns in ["", DECLARED] {
            let what = String::from_utf8_lossy(&saving);
            let table = read("t.csv", &saving, "", columns).unwrap_or_else(|error| panic!("{what:?}: {error}"));
            assert_eq!(table.columns, "id bigint, name text, amount numeric(4,2)", "{what:?}");
            assert_eq!(table.rows, ROWS, "{what:?}");
        }
    }
}

#[test]
fn a_refusal_names_the_option_that_settles_it() {
    let cases: [(Vec<u8>, &str, &str); 7] = [
        (
            encoding_rs::WINDOWS_1252.encode(CLEAN).0.into(),
            "line 2: the text is not UTF-8",
            "encoding = \"windows-1252\"",
        ),
        (utf16(&CLEAN.replace('ë', "e"), u16::to_le_bytes), "NUL", "encoding = \"utf-16le\""),
        (format!("Sales report\n{CLEAN}").into(), "line 1", "skip = 1"),
        (format!("Who,,What\n{CLEAN}").into(), "line 1", "skip = 1"),
        ("id^name^amount\n1^Zoë^12.50\n2^Li^-0.05\n3^^7.25\n".into(), "t.csv", "delimiter = \"^\""),
        ("'id','name','amount'\n1,'Zoë',12.50\n2,'Li',-0.05\n3,,7.25\n".into(), "single quotes", "quote = \"'\""),
        (CLEAN.replace("Li, ", "Li \\\"W\\\" ").into(), "line 3: field 2", "escape = \"\\\\\""),
    ];
    for (content, cause, option) in cases {
        assert_refused(read("t.csv", &content, "", ""), &[cause, option]);
        let table = read("t.csv", &content, option, "").unwrap();
        assert_eq!((table.rows.len(), table.rows[2].as_str()), (3, ROWS[2]), "{option}");
    }
}

#[test]
fn a_title_is_passed_over_when_the_declared_names_show_the_header() {
    assert_eq!(read("t.csv", format!("Sales report\n{CLEAN}"), "", DECLARED).unwrap().rows, ROWS);
}

#[test]
fn skipped_lines_may_hold_anything() {
    assert_eq!(read("t.csv", format!("\"a title\nof, two, \"lines\n{CLEAN}"), "skip = 2", "").unwrap().rows, ROWS);
}

#[test]
fn values_that_hold_other_delimiters_do_not_change_the_dialect() {
    let tags = read("t.csv", "id,tags\n1,a|b|c\n2,d|e|f\n3,g|h|i\n4,'tis|so|'\n", "", "").unwrap();
    assert_eq!((tags.columns.as_str(), tags.rows[3].as_str()), ("id bigint, tags text", "4|'tis|so|'"));
    assert_eq!(read("t.csv", "name\nAnn Lee\nBo Chen\nCy Dunn\n", "", "").unwrap().rows[0], "Ann Lee");
    assert_eq!(read("t.csv", "path\n/a/b\n/c/d\n/e/f\n", "", "").unwrap().rows[0], "/a/b");
}

#[test]
fn a_first_row_is_never_taken_for_a_header() {
    let rows = CLEAN.split_once('\n').unwrap().1;
    assert_refused(read("t.csv", rows, "", ""), &["line 1", "header = false"]);
    assert_refused(read("t.csv", rows, "", DECLARED), &["line 1", "header = false"]);
    assert_refused(read("t.csv", CLEAN, "header = false", DECLARED), &["line 1", "skip = 1"]);
    assert_eq!(read("t.csv", rows, "header = false", DECLARED).unwrap().rows, ROWS);
    assert!(read("t.csv", rows, "header = false", "").unwrap().columns.starts_with("column1 bigint, column2 text"));
    assert_eq!(read("t.csv", "land,2024\nNA,1\n", "header = true", "").unwrap().columns, "land text, 2024 bigint");
}

#[test]
fn null_is_an_empty_unquoted_field_or_a_marker() {
    let text = "a,b\n,\"\"\n\"\",1\n\\N,\\N\n\"\\N\",2\n x ,\" 3 \"\n";
    let rows = read("t.csv", text, r"null = '\N'", "").unwrap().rows;
    assert_eq!(rows, ["∅|∅", "|1", "∅|∅", "\\N|2", " x |3"]);
}

#[test]
fn an_empty_row_among_others_is_refused_until_an_option_says_what_it_is() {
    let cases = [
        ("a,b\n1,2\n,\n\n3,4\n,\n", ""),
        ("a\tb\r\n1\t2\r\n\t\r\n3\t4\r\n\t", ""),
        ("a|b\n1|2|\n||\n3|4|\n||\n", ""),
        ("ab\n12\n  \n\n34\n  \n", "widths = [1, 1], "),
    ];
    for ((text, options), columns) in cases.into_iter().flat_map(|case| [(case, ""), (case, "a INT, b INT")]) {
        let [keep, skip] = ["empty_rows = \"keep\"", "empty_rows = \"skip\""];
        assert_refused(read("t.csv", text, options.trim_end_matches(", "), columns), &["t.csv, line 3", keep, skip]);
        let rows = |choice: &str| read("t.csv", text, &format!("{options}{choice}"), columns).unwrap().rows;
        assert_eq!(rows(keep), ["1|2", "∅|∅", "3|4", "∅|∅"]);
        assert_eq!(rows(skip), ["1|2", "3|4"]);
    }
    assert_refused(read("t.csv", ",\n1,2\n", "header = false", ""), &["line 1", "empty_rows"]);
}

#[test]
fn a_blank_line_within_a_single_column_is_null() {
    assert_eq!(read("t.csv", "a\n1\n\n\n2\n\n", "", "").unwrap().rows, ["1", "∅", "∅", "2"]);
    assert_eq!(read("t.csv", "a\n1\n\n2\n\n", "empty_rows = 'keep'", "").unwrap().rows, ["1", "∅", "2", "∅"]);
    assert_eq!(read("t.csv", "a\n1\n\n2\n", "empty_rows = 'skip'", "").unwrap().rows, ["1", "2"]);
    for (spaced, options) in [("a\r\r\n1\r\r\n2\r\r\n", "header = true"), ("1\n\n2\n\n", "header = false")] {
        assert_refused(read("t.csv", spaced, options, ""), &["line 2", "empty_rows"]);
    }
}

#[test]
fn a_title_above_a_single_column_is_not_taken_for_its_header() {
    for (title, skip) in [("Title\n\n", 2), ("Title\n\"\"\n", 2), ("# one\n# two\n", 2), ("sep=,\n", 1)] {
        let (text, skip) = (format!("{title}a\nx\n"), format!("skip = {skip}"));
        assert_refused(read("t.csv", &text, "", ""), &["line 1", &skip, "header = true"]);
        assert_eq!(read("t.csv", &text, &skip, "").unwrap().rows, ["x"]);
    }
    assert_eq!(read("t.csv", "# of\nx\n", "header = true", "").unwrap().rows, ["x"]);
}

#[test]
fn empty_rows_are_trailing_only_if_no_later_block_or_piece_has_a_value() {
    let gap = format!("{},\n", " ".repeat(1000)).repeat(9000);
    let trailing = format!("a,b\n{}{gap}", "1,2\n".repeat(300));
    assert!(Folder::new().with("t.csv", &trailing).open("'t.csv'", "a INT").unwrap().parts().unwrap().len() > 1);
    assert_eq!(read("t.csv", &trailing, "", "a INT").unwrap().rows.len(), 300);
    let inner = trailing + "3,4";
    assert_refused(read("t.csv", &inner, "", "a INT"), &["line 302:", "empty_rows"]);
    assert_refused(read("t.csv.gz", gzip(&inner), "", "a INT"), &["line 302:", "empty_rows"]);
}

#[test]
fn quotes_that_join_whole_rows_are_refused_until_the_quote_is_stated() {
    for text in ["a\tb\n1\t\"x\n2\ty\"\n3\tz\n", "a,b\r\n1,\"x\r\n\r\n2,y\"\r\n3,z", "a\n\"x\ny\"\nz\n"] {
        assert_refused(read("t.txt", text, "", ""), &["t.txt, line 2", "quote = \"\"", "quote = '\"'"]);
        assert_eq!(read("t.txt", text, "quote = ''", "").unwrap().rows.len(), 3);
        assert_eq!(read("t.txt", text, "quote = '\"'", "").unwrap().rows.len(), 2);
    }
    assert_refused(read("t.tsv", "a\t\"b\nx\ty\"\nz\tw\n", "", ""), &["line 1", "quote = \"\""]);
    assert_eq!(read("t.tsv", "a\tb\n1\t\"x\ny\"\n", "", "").unwrap().rows, ["1|x\ny"]);
}

#[test]
fn files_that_were_joined_are_refused_at_the_seam() {
    let marked = [
        ("t.csv", "a,b\n1,2\n", ""),
        ("t.csv", "\"a\",\"b\"\n1,2\n", ""),
        ("t.csv", "a\n1\n", ""),
        ("t.csv", "1,2\n3,4\n", "header = false"),
        ("t.txt", "ab\n12\n", "widths = [1, 1]"),
        ("t.jsonl", "{\"a\":1}\n{\"a\":2}\n", ""),
    ];
    for (name, text, options) in marked {
        let joined = format!("\u{feff}{text}").repeat(2);
        for content in [utf16(&joined, u16::to_le_bytes), joined.into()] {
            assert_refused(read(name, content, options, ""), &["line 3", "byte-order mark", "joined"]);
        }
    }
    assert_refused(read("t.csv", "\u{feff}\u{feff}a,b\n1,2\n", "", ""), &["line 1", "byte-order mark"]);
    for text in ["a\n1\na\n2\n", "a ,b\n1,2\na ,b\n3,4\n", "a,b\n1,2\nA,B\n3,4\n"] {
        assert_refused(read("t.csv", text, "", ""), &["line 3", "the header comes again"]);
    }
}

#[test]
fn a_database_dump_is_read_with_its_escapes() {
    let text = "1\ta\\tb\\nc\n2\t\\N\n3\t\\\\N\n4\tx\\\ty\\\nz\n5\t\"C:\\dir\n";
    let options = r#"header = false, delimiter = "\t", quote = "", escape = '\', null = '\N'"#;
    assert_eq!(
        read("t.txt", text, options, "").unwrap().rows,
        ["1|a\tb\nc", "2|∅", "3|\\N", "4|x\ty\nz", "5|\"C:\\dir"]
    );
}

#[test]
fn a_broken_row_names_its_line() {
    let cases = [
        ("a,b\n1,\"x\ny\"\n2,\"open\n3,z\n", "line 4: the quote that opens field 2 is never closed"),
        ("a,b\n1,\"open\n2,\"x\"\n", "line 2: field 2 goes on after its closing quote"),
        ("a,b\r\n1,x\r\n\r\n2\r\n3,y\r\n", "line 4: \"2\" has 1 of the 2 fields, and ends before column \"b\""),
        ("a,b,c\n1,x,\n2,Li, Wei,\n3,y,\n", "line 3: \"2,Li, Wei,\" has 4 fields instead of 3"),
        ("a,b,\n1,x,\n2,y,z\n3,x,\n", "line 3: \"z\" is in a column without a name"),
        ("a,b\n1,x\na,b\n2,y\n", "line 3: the header comes again"),
        ("a,b,A\n1,2,3\n", "line 1: two columns are named \"A\""),
        ("", "t.csv: the file is empty"),
    ];
    for (text, message) in cases {
        assert_eq!(assert_refused(read("t.csv", text, "", ""), &["t.csv", message]).state(), SqlState::BAD_FILE);
    }
    assert_refused(read("t.csv", "a,b,A\n1,2,3\n", "", "a INT"), &["two columns"]);
    assert_eq!(read("t.csv", "a,b,A\n1,2,3\n", "", "b INT").unwrap().rows, ["2"]);
}

#[test]
fn gzip_is_read_whole_or_refused() {
    let (top, bottom) = CLEAN.split_at(18);
    assert_eq!(read("t.CSV.GZ", [gzip(top), gzip(bottom)].concat(), "", "").unwrap().rows, ROWS);
    let whole = gzip(CLEAN);
    for length in 0..whole.len() {
        assert_refused(read("t.csv.gz", &whole[..length], "", DECLARED), &["t.csv.gz", "cut short"]);
    }
}

#[test]
fn a_row_past_the_limit_is_refused() {
    let error = read("t.csv", format!("a,b\n1,x\n2,\"{}", "y".repeat(65 << 20)), "delimiter = ','", "");
    assert_eq!(assert_refused(error, &["line 3", "64 MB", "quote"]).state(), SqlState::LIMIT_EXCEEDED);
}

#[test]
fn a_large_file_is_cut_between_rows_and_keeps_its_line_numbers() {
    let note = |id: usize| format!("é\r\n{id},\"not a row\"\r\n{}", "x".repeat(400 + id % 7));
    let rows = (0..21_000).map(|id| format!("{id},\"{}\",5\" nail\r\n", note(id).replace('"', "\"\"")));
    let text = format!("\u{feff}Notes\r\n\r\nid,note,item\r\n{}", String::from_iter(rows));
    let folder = Folder::new().with("t.csv", &text);
    assert!(folder.open("'t.csv'", "id INT").unwrap().parts().unwrap().len() > 1);
    let expected = (0..21_000).map(|id| format!("{id}|{}|5\" nail", note(id)));
    assert!(folder.read("'t.csv'", "").unwrap().rows.into_iter().eq(expected));
    let source = folder.open("'t.csv'", "id INT").unwrap();
    let first_part = source.parts().unwrap().remove(0).map(|chunk| chunk.unwrap().batch.num_rows()).sum::<usize>();
    assert!(source.place(1, 2).unwrap().ends_with(&format!("t.csv, line {}", 4 + 3 * (first_part + 2))));
    assert_refused(read("t.csv", text + "x,y,z", "", "id INT"), &["line 63004", "\"x\""]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_comes_back_as_it_was_written(
        rows in prop::collection::vec(prop::array::uniform2(prop::option::of("[ab ,;|\t\"'\\\\\r\né😀]{0,12}")), 1..12),
        delimiter in prop::sample::select(vec![',', ';', '\t', '|']),
        end in prop::sample::select(vec!["\n", "\r\n"]),
    ) {
        let written = |cell: &Option<String>| match cell {
            Some(text) if text.is_empty() || text.contains([delimiter, '"', '\r', '\n']) => format!("\"{}\"", text.replace('"', "\"\"")),
            other => other.clone().unwrap_or_default(),
        };
        let lines = rows.iter().map(|[a, b]| format!("1{delimiter}{}{delimiter}{}{end}", written(a), written(b)));
        let text = format!("n{delimiter}a{delimiter}b{end}{}", String::from_iter(lines));
        let expected = rows.iter().map(|[a, b]| format!("1|{}|{}", a.as_deref().unwrap_or("∅"), b.as_deref().unwrap_or("∅")));
        let expected = Vec::from_iter(expected);
        for columns in ["n INT, a TEXT, b TEXT", ""] {
            let table = read("t.csv", &text, "", columns).or_else(|error| {
                assert!(error.message().contains("each look like a whole row"), "{error}");
                read("t.csv", &text, "quote = '\"'", columns)
            });
            prop_assert_eq!(&table.unwrap().rows, &expected);
        }
    }

    #[test]
    fn semicolons_are_found_among_any_number_of_decimal_commas(
        rows in (2..6usize).prop_flat_map(|width| prop::collection::vec(prop::collection::vec("[1-9][0-9]{0,2},[0-9]{2}", width), 1..8)),
        (title, unit) in prop::sample::select(vec![("", ""), ("Prices, by week\n\n", ""), ("", ", EUR")]),
    ) {
        let header = Vec::from_iter((0..rows[0].len()).map(|at| format!("c{at}{}", if at == 1 { unit } else { "" })));
        let text = format!("{title}{}\n{}", header.join(";"), String::from_iter(rows.iter().map(|row| row.join(";") + "\n")));
        let expected = Vec::from_iter(rows.iter().map(|row| row.join("|").replace(',', ".")));
        prop_assert_eq!(read("t.csv", &text, "", "").map(|table| table.rows), Ok(expected), "{}", text);
    }

    #[test]
    fn no_text_makes_a_reader_panic(
        text in "[a1 ,;.\"\\\\\r\né{}:-]{0,40}",
        options in prop::sample::select(vec!["", "header = false", r"escape = '\'", "widths = [1, 3]", "format = 'jsonl'", "skip = 1"]),
    ) {
        if let Err(error) = read("t.txt", text, options, "") {
            prop_assert!(error.message().contains("t.txt"), "{}", error);
        }
    }
}
