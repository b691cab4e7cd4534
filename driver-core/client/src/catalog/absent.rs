//! ODBC's listings of what Keyway has none of. They are empty, and have the standard's columns.

use super::select::Select;

#[derive(Clone, Copy, Debug)]
pub enum Absent {
    ForeignKeys,
    /// Columns that identify a row.
    SpecialColumns,
}

impl Absent {
    /// `:2` marks a SMALLINT and `:4` an INTEGER; the others are text.
    fn columns(self) -> &'static str {
        match self {
            Absent::ForeignKeys => {
                "PKTABLE_CAT PKTABLE_SCHEM PKTABLE_NAME PKCOLUMN_NAME FKTABLE_CAT FKTABLE_SCHEM FKTABLE_NAME \
                 FKCOLUMN_NAME KEY_SEQ:2 UPDATE_RULE:2 DELETE_RULE:2 FK_NAME PK_NAME DEFERRABILITY:2"
            }
            Absent::SpecialColumns => {
                "SCOPE:2 COLUMN_NAME DATA_TYPE:2 TYPE_NAME COLUMN_SIZE:4 BUFFER_LENGTH:4 DECIMAL_DIGITS:2 \
                 PSEUDO_COLUMN:2"
            }
        }
    }

    pub(super) fn select(self) -> Select {
        let nothing = Select::from("(VALUES (1)) AS one (n)").filter("false").order("1");
        self.columns().split(' ').fold(nothing, |select, column| match column.split_once(':') {
            Some((label, "2")) => select.small(label, "NULL"),
            Some((label, _)) => select.int(label, "NULL"),
            None => select.text(column, "NULL"),
        })
    }
}
