//! The listings of procedures and their parameters. Like functions, they belong to no schema.

use super::select::Select;
use super::{Api, Scope, types_as_rows};

fn of_procedure(from: &str, scope: &Scope) -> Select {
    Select::from(format!("information_schema.{from}"))
        .null_text(&["PROCEDURE_CAT", "PROCEDURE_SCHEM"])
        .text("PROCEDURE_NAME", "procedure_name")
        .matching("''", scope.schema)
        .matching("procedure_name", scope.object)
}

/// None has a return value, which both standards call type 1.
pub(super) fn procedures(scope: &Scope, api: Api) -> Select {
    let select = of_procedure("procedures", scope).order("3");
    let select = match api {
        Api::Jdbc => select.null_text(&["RESERVED1", "RESERVED2", "RESERVED3"]),
        _ => select
            .int("NUM_INPUT_PARAMS", "parameter_count")
            .int("NUM_OUTPUT_PARAMS", "0")
            .int("NUM_RESULT_SETS", "CAST(gives_rows AS INTEGER)"),
    };
    let select = select.text("REMARKS", "meaning").small("PROCEDURE_TYPE", "1");
    if api == Api::Jdbc { select.text("SPECIFIC_NAME", "procedure_name") } else { select }
}

pub(super) fn parameters(scope: &Scope, api: Api) -> Select {
    let jdbc = api == Api::Jdbc;
    let small = if jdbc { Select::int } else { Select::small };
    let [size, bytes, scale, radix] = match jdbc {
        true => ["PRECISION", "LENGTH", "SCALE", "RADIX"],
        false => ["COLUMN_SIZE", "BUFFER_LENGTH", "DECIMAL_DIGITS", "NUM_PREC_RADIX"],
    };
    let select =
        of_procedure(&format!("procedure_parameters JOIN {} ON data_type = long_name", types_as_rows(api)), scope);
    let select = small(select.text("COLUMN_NAME", "parameter_name").small("COLUMN_TYPE", "1"), "DATA_TYPE", "code")
        .text("TYPE_NAME", "short_name")
        .int(size, "largest")
        .int(bytes, "coalesce(buffer_length, largest)")
        .small(scale, "least_scale")
        .small(radix, "radix")
        .small("NULLABLE", "CASE is_nullable WHEN 'YES' THEN 1 ELSE 0 END")
        .null_text(&["REMARKS", "COLUMN_DEF"]);
    let select = small(select, "SQL_DATA_TYPE", if jdbc { "NULL" } else { "verbose_code" });
    let select = small(select, "SQL_DATETIME_SUB", "NULL")
        .int("CHAR_OCTET_LENGTH", "CASE WHEN is_text THEN largest END")
        .int("ORDINAL_POSITION", "ordinal_position")
        .text("IS_NULLABLE", "is_nullable")
        .matching("parameter_name", scope.column)
        .order("3, 18");
    if jdbc { select.text("SPECIFIC_NAME", "procedure_name") } else { select }
}
