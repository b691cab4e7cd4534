//! Fixed-width text.

use crate::{assert_refused, read};

#[test]
fn widths_count_characters_and_padding_is_dropped() {
    let table = read("t.txt", "id name  n\n  1Zoë Lé12\n\n007 \"x\n", "widths = [3, 6, 2]", "").unwrap();
    assert_eq!(table.columns, "id text, name text, n bigint");
    assert_eq!(table.rows, ["1|Zoë Lé|12", "007|\"x|∅"]);
}

#[test]
fn text_beyond_the_widths_is_refused() {
    let outcome = read("t.txt", "1ab\n2cde\n", "widths = [1, 2], header = false", "n INT, t VARCHAR");
    assert_refused(outcome, &["line 2", "\"e\" lies beyond the 3 characters"]);
    assert_refused(read("t.txt", "1ab\n", "format = 'fixed'", ""), &["tables.t.from.format", "widths"]);
}
