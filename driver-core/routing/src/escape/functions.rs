//! The functions of `{fn …}`, and the SQL that each stands for.

use FunctionGroup::{Conversion, Numeric, System, Text, TimeDate};
use sqlparser::tokenizer::TokenWithSpan;

use super::word;

/// The lists in which JDBC and ODBC advertise functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionGroup {
    Numeric,
    Text,
    TimeDate,
    System,
    Conversion,
}

#[derive(Clone, Copy, Debug)]
pub struct EscapeFunction {
    pub name: &'static str,
    pub group: FunctionGroup,
    /// The SQL for each number of arguments, with `$n` for argument `n`. None where that depends on a keyword.
    forms: &'static [&'static str],
}

macro_rules! functions {
    ($($group:ident { $($name:ident $($form:literal)*,)* })*) => {
        /// Every function that the drivers advertise.
        pub const ESCAPE_FUNCTIONS: &[EscapeFunction] =
            &[$($(EscapeFunction { name: stringify!($name), group: $group, forms: &[$($form),*] },)*)*];
    };
}

functions! {
    Numeric {
        ABS "abs($1)",
        ACOS "acos($1)",
        ASIN "asin($1)",
        ATAN "atan($1)",
        ATAN2 "atan2($1, $2)",
        CEILING "ceil($1)",
        COS "cos($1)",
        COT "cot($1)",
        DEGREES "degrees($1)",
        EXP "exp($1)",
        FLOOR "floor($1)",
        LOG "ln($1)",
        LOG10 "log10($1)",
        MOD "(($1) % ($2))",
        PI "pi()",
        POWER "power($1, $2)",
        RADIANS "radians($1)",
        RAND "random()",
        ROUND "round($1)" "round(CAST($1 AS NUMERIC), $2)",
        SIGN "sign($1)",
        SIN "sin($1)",
        SQRT "sqrt($1)",
        TAN "tan($1)",
        TRUNCATE "trunc(CAST($1 AS NUMERIC), $2)",
    }
    Text {
        ASCII "ascii($1)",
        BIT_LENGTH "bit_length($1)",
        CHAR "chr($1)",
        CHAR_LENGTH "char_length($1)",
        CHARACTER_LENGTH "char_length($1)",
        CONCAT "(($1) || ($2))",
        INSERT "overlay(($1) PLACING ($4) FROM ($2) FOR ($3))",
        LCASE "lower($1)",
        LEFT "left($1, $2)",
        LENGTH "char_length(rtrim($1))",
        LOCATE "strpos($2, $1)"
            "(CASE strpos(substr($2, $3), $1) WHEN 0 THEN 0 ELSE strpos(substr($2, $3), $1) + ($3) - 1 END)",
        LTRIM "ltrim($1)",
        OCTET_LENGTH "octet_length($1)",
        POSITION "position($1)",
        REPEAT "repeat($1, $2)",
        REPLACE "replace($1, $2, $3)",
        RIGHT "right($1, $2)",
        RTRIM "rtrim($1)",
        SPACE "repeat(' ', $1)",
        SUBSTRING "substr($1, $2)" "substr($1, $2, $3)",
        UCASE "upper($1)",
    }
    TimeDate {
        CURDATE "current_date",
        CURRENT_DATE "current_date",
        CURRENT_TIME "CAST(CAST(now() AS TIMESTAMP) AS TIME)",
        CURRENT_TIMESTAMP "CAST(now() AS TIMESTAMP)",
        CURTIME "CAST(CAST(now() AS TIMESTAMP) AS TIME)",
        DAYNAME "(CASE CAST(extract(dow FROM $1) AS INT) WHEN 0 THEN 'Sunday' WHEN 1 THEN 'Monday' WHEN 2 THEN 'Tuesday'
            WHEN 3 THEN 'Wednesday' WHEN 4 THEN 'Thursday' WHEN 5 THEN 'Friday' WHEN 6 THEN 'Saturday' END)",
        DAYOFMONTH "CAST(extract(day FROM $1) AS INT)",
        DAYOFWEEK "(CAST(extract(dow FROM $1) AS INT) + 1)",
        DAYOFYEAR "CAST(extract(doy FROM $1) AS INT)",
        EXTRACT "CAST(floor(extract($1)) AS INT)",
        HOUR "CAST(extract(hour FROM $1) AS INT)",
        MINUTE "CAST(extract(minute FROM $1) AS INT)",
        MONTH "CAST(extract(month FROM $1) AS INT)",
        MONTHNAME "(CASE CAST(extract(month FROM $1) AS INT) WHEN 1 THEN 'January' WHEN 2 THEN 'February'
            WHEN 3 THEN 'March' WHEN 4 THEN 'April' WHEN 5 THEN 'May' WHEN 6 THEN 'June' WHEN 7 THEN 'July'
            WHEN 8 THEN 'August' WHEN 9 THEN 'September' WHEN 10 THEN 'October' WHEN 11 THEN 'November'
            WHEN 12 THEN 'December' END)",
        NOW "CAST(now() AS TIMESTAMP)",
        QUARTER "CAST(extract(quarter FROM $1) AS INT)",
        SECOND "CAST(floor(extract(second FROM $1)) AS INT)",
        TIMESTAMPADD,
        TIMESTAMPDIFF,
        WEEK "CAST(extract(week FROM $1) AS INT)",
        YEAR "CAST(extract(year FROM $1) AS INT)",
    }
    System {
        DATABASE "current_schema()",
        IFNULL "coalesce($1, $2)",
        USER "current_user",
    }
    Conversion {
        CONVERT,
    }
}

/// The SQL for a call, or `None` if the function is not listed.
pub(super) fn template(name: &str, arguments: &[&[TokenWithSpan]]) -> Result<Option<String>, String> {
    let Some(function) = ESCAPE_FUNCTIONS.iter().find(|function| function.name == name) else { return Ok(None) };
    let keyword = |index: usize, prefix| match arguments[index] {
        [token] => word(token).map(|word| word.trim_start_matches(prefix).to_owned()),
        _ => None,
    };
    let units = || format!("{name} takes a unit from SQL_TSI_SECOND to SQL_TSI_YEAR");
    match (name, arguments.len()) {
        ("CONVERT", 2) => keyword(1, "SQL_")
            .and_then(|target| Some(format!("CAST($1 AS {})", conversion(&target)?)))
            .ok_or_else(|| "CONVERT takes a type such as SQL_INTEGER or SQL_VARCHAR".into()),
        ("TIMESTAMPADD", 3) => keyword(0, "SQL_TSI_").and_then(|unit| add(&unit)).ok_or_else(units),
        ("TIMESTAMPDIFF", 3) => keyword(0, "SQL_TSI_").and_then(|unit| difference(&unit)).ok_or_else(units),
        (_, count) => {
            let takes = |form: &str| (1..=4).filter(|n| form.contains(&format!("${n}"))).count();
            let form = function.forms.iter().find(|form| takes(form) == count);
            form.map(|form| form.to_string()).ok_or_else(|| format!("{{fn {name}}} does not take {count} argument(s)"))
        }
    }
    .map(Some)
}

fn conversion(target: &str) -> Option<&str> {
    Some(match target.trim_start_matches("TYPE_") {
        "BIT" | "BOOLEAN" => "BOOLEAN",
        "FLOAT" | "DOUBLE" => "DOUBLE PRECISION",
        "DECIMAL" | "NUMERIC" => "NUMERIC",
        "CHAR" | "VARCHAR" | "LONGVARCHAR" | "CLOB" | "WCHAR" | "WVARCHAR" | "WLONGVARCHAR" => "VARCHAR",
        "NCHAR" | "NVARCHAR" | "LONGNVARCHAR" | "NCLOB" => "VARCHAR",
        "BINARY" | "VARBINARY" | "LONGVARBINARY" | "BLOB" => "BYTEA",
        "GUID" => "UUID",
        same @ ("TINYINT" | "SMALLINT" | "INTEGER" | "BIGINT" | "REAL" | "DATE" | "TIME" | "TIMESTAMP") => same,
        _ => return None,
    })
}

enum Length {
    Seconds(u32),
    Months(u32),
}

fn length(unit: &str) -> Option<Length> {
    Some(match unit {
        "SECOND" => Length::Seconds(1),
        "MINUTE" => Length::Seconds(60),
        "HOUR" => Length::Seconds(3_600),
        "DAY" => Length::Seconds(86_400),
        "WEEK" => Length::Seconds(604_800),
        "MONTH" => Length::Months(1),
        "QUARTER" => Length::Months(3),
        "YEAR" => Length::Months(12),
        _ => return None,
    })
}

fn add(unit: &str) -> Option<String> {
    let step = match length(unit)? {
        // An interval holds more days than it does seconds.
        Length::Seconds(seconds @ 86_400..) => format!("{} days", seconds / 86_400),
        Length::Seconds(seconds) => format!("{seconds} seconds"),
        Length::Months(months) => format!("{months} months"),
    };
    Some(format!("(CAST($3 AS TIMESTAMP) + CAST($2 AS BIGINT) * INTERVAL '{step}')"))
}

/// Counts the starts of a unit that lie after the first moment, up to the second.
fn difference(unit: &str) -> Option<String> {
    let [from, to] = [2, 3].map(|argument| format!("date_trunc('{unit}', CAST(${argument} AS TIMESTAMP))"));
    let between = |field| format!("CAST(extract({field} FROM {to}) - extract({field} FROM {from}) AS BIGINT)");
    Some(match length(unit)? {
        Length::Seconds(seconds) => format!("({} / {seconds})", between("epoch")),
        Length::Months(months) => format!("(({} * 12 + {}) / {months})", between("year"), between("month")),
    })
}
