//! The answers of `SQLGetInfo`.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};

use Answer::{Int, Small};
use keyway::Result;
use keyway::catalog::KEYWORDS;
use keyway::routing::{ESCAPE_FUNCTIONS, MAX_STATEMENT};

use super::{Connection, READ_COMMITTED};
use crate::diagnostics::State;
use crate::memory::Answer;

// The scalar functions of each mask, from its lowest bit up.
const NUMERIC_FUNCTIONS: &str = "ABS ACOS ASIN ATAN ATAN2 CEILING COS COT EXP FLOOR LOG MOD SIGN SIN SQRT TAN PI RAND \
    DEGREES LOG10 POWER RADIANS ROUND TRUNCATE";
const STRING_FUNCTIONS: &str = "CONCAT INSERT LEFT LTRIM LENGTH LOCATE LCASE REPEAT REPLACE RIGHT RTRIM SUBSTRING \
    UCASE ASCII CHAR DIFFERENCE LOCATE SOUNDEX SPACE BIT_LENGTH CHAR_LENGTH CHARACTER_LENGTH OCTET_LENGTH POSITION";
const SYSTEM_FUNCTIONS: &str = "USER DATABASE IFNULL";
const TIMEDATE_FUNCTIONS: &str = "NOW CURDATE DAYOFMONTH DAYOFWEEK DAYOFYEAR MONTH QUARTER WEEK YEAR CURTIME HOUR \
    MINUTE SECOND TIMESTAMPADD TIMESTAMPDIFF DAYNAME MONTHNAME CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP EXTRACT";

// The `SQL_CVT_…` bits of each family of types.
const TO_TEXT: i32 = 0xE0_0301;
const TO_NUMBER: i32 = 0x60FE;
const TO_INTEGER: i32 = 0x8;
const TO_BINARY: i32 = 0x4_0C00;
const TO_BIT: i32 = 0x1000;
const TO_DATE: i32 = 0x8000;
const TO_TIME: i32 = 0x1_0000;
const TO_TIMESTAMP: i32 = 0x2_0000;
const TO_GUID: i32 = 0x100_0000;
const TO_ANY: i32 = TO_TEXT | TO_NUMBER | TO_BINARY | TO_BIT | TO_DATE | TO_TIME | TO_TIMESTAMP | TO_GUID;

fn functions(names: &str) -> Answer {
    let translated = |name| ESCAPE_FUNCTIONS.iter().any(|function| function.name == name);
    Int(names.split_whitespace().enumerate().map(|(bit, name)| i32::from(translated(name)) << bit).sum())
}

/// `1.2.3` as `01.02.0003`.
fn version(text: &str) -> Answer {
    let mut parts = text.split(['.', '-']).map(|part| part.parse::<u32>().unwrap_or(0));
    let [major, minor, patch] = [(); 3].map(|()| parts.next().unwrap_or(0));
    Answer::text(format!("{major:02}.{minor:02}.{patch:04}"))
}

/// Each row has the specification's names, without `SQL_`, and their numbers.
macro_rules! answers {
    ($kind:ident: $($($name:ident $number:literal)+ => $answer:expr,)*) => {
        match $kind {
            $($($number)|+ => Ok($answer),)*
            _ => Err(State::INVALID_INFO.error(format!("{} is not a type of information", $kind))),
        }
    };
}

pub fn answer(connection: &Connection, kind: u16) -> Result<Answer> {
    let text = |text: &'static str| Answer::text(text);
    answers! { kind:
        DRIVER_NAME 6 => Answer::text(format!("{DLL_PREFIX}keyway_odbc{DLL_SUFFIX}")),
        DRIVER_VER 7 => version(env!("CARGO_PKG_VERSION")),
        DRIVER_ODBC_VER 77 => text("03.80"),
        XOPEN_CLI_YEAR 10000 => text("1995"),
        ODBC_INTERFACE_CONFORMANCE 152 SQL_CONFORMANCE 118 => Int(1),
        ODBC_API_CONFORMANCE 9 ODBC_SAG_CLI_CONFORMANCE 12 ODBC_SQL_CONFORMANCE 15 => Small(1),
        STANDARD_CLI_CONFORMANCE 166 => Int(3),
        ASYNC_MODE 10021 MAX_ASYNC_CONCURRENT_STATEMENTS 10022 ASYNC_DBC_FUNCTIONS 10023 ASYNC_NOTIFICATION 10025
        DRIVER_AWARE_POOLING_SUPPORTED 10024 DTC_TRANSITION_COST 1750 RETURN_ESCAPE_CLAUSE 180 => Int(0),
        FILE_USAGE 84 => Small(0),

        DBMS_NAME 17 => text("Keyway"),
        DBMS_VER 18 => version(&connection.session()?.server.server_version),
        DATA_SOURCE_NAME 2 => Answer::text(connection.session()?.data_source.clone()),
        SERVER_NAME 13 => Answer::text(connection.session()?.server.node.clone()),
        USER_NAME 47 => Answer::text(connection.session()?.server.user.clone()),
        DATA_SOURCE_READ_ONLY 25 => text(if connection.session()?.server.user.is_empty() { "Y" } else { "N" }),
        ACCESSIBLE_TABLES 19 PROCEDURES 21 => text("Y"),
        ACCESSIBLE_PROCEDURES 20 INTEGRITY 73 => text("N"),

        // Names. Tablespaces are schemas, and there are no catalogs.
        CATALOG_NAME 10003 => text("N"),
        DATABASE_NAME 16 CATALOG_TERM 42 CATALOG_NAME_SEPARATOR 41 SPECIAL_CHARACTERS 94 => text(""),
        CATALOG_LOCATION 114 => Small(0),
        CATALOG_USAGE 92 => Int(0),
        SCHEMA_TERM 39 => text("tablespace"),
        SCHEMA_USAGE 91 => Int(1),
        TABLE_TERM 45 => text("table"),
        PROCEDURE_TERM 40 => text("procedure"),
        IDENTIFIER_QUOTE_CHAR 29 => text("\""),
        IDENTIFIER_CASE 28 QUOTED_IDENTIFIER_CASE 93 => Small(4),
        SEARCH_PATTERN_ESCAPE 14 => text("\\"),
        KEYWORDS 89 => text(KEYWORDS),
        COLLATION_SEQ 10004 => text("UCS_BASIC"),
        INFO_SCHEMA_VIEWS 149 => Int(0x2_2040),

        // Limits, where 0 is none. Applications size buffers by those of names, so these are never 0.
        MAX_COLUMN_NAME_LEN 30 MAX_TABLE_NAME_LEN 35 MAX_PROCEDURE_NAME_LEN 33 MAX_USER_NAME_LEN 107
        MAX_CURSOR_NAME_LEN 31 MAX_IDENTIFIER_LEN 10005 => Small(255),
        MAX_SCHEMA_NAME_LEN 32 => Small(63),
        MAX_DRIVER_CONNECTIONS 0 MAX_CONCURRENT_ACTIVITIES 1 ACTIVE_ENVIRONMENTS 116 MAX_CATALOG_NAME_LEN 34
        MAX_COLUMNS_IN_GROUP_BY 97 MAX_COLUMNS_IN_INDEX 98 MAX_COLUMNS_IN_ORDER_BY 99 MAX_COLUMNS_IN_SELECT 100
        MAX_COLUMNS_IN_TABLE 101 MAX_TABLES_IN_SELECT 106 => Small(0),
        MAX_INDEX_SIZE 102 MAX_ROW_SIZE 104 MAX_CHAR_LITERAL_LEN 108 MAX_BINARY_LITERAL_LEN 112 => Int(0),
        MAX_STATEMENT_LEN 105 => Int(MAX_STATEMENT as i32),
        MAX_ROW_SIZE_INCLUDES_LONG 103 => text("Y"),

        // Transactions, which leave cursors open when they end.
        TXN_CAPABLE 46 => Small(1),
        MULTIPLE_ACTIVE_TXN 37 => text("Y"),
        DEFAULT_TXN_ISOLATION 26 => Int(READ_COMMITTED),
        TXN_ISOLATION_OPTION 72 => Int(0xF),
        CURSOR_COMMIT_BEHAVIOR 23 CURSOR_ROLLBACK_BEHAVIOR 24 => Small(2),

        // Cursors are forward-only or static, read-only, and can be positioned within a block. If static ones did
        // not scroll, unixODBC would put its cursor library in between for PHP, and that library crashes.
        SCROLL_CONCURRENCY 43 CURSOR_SENSITIVITY 10001 LOCK_TYPES 78 => Int(1),
        SCROLL_OPTIONS 44 => Int(0x11),
        FETCH_DIRECTION 8 => Int(0x3F),
        POS_OPERATIONS 79 => Int(0x3),
        FORWARD_ONLY_CURSOR_ATTRIBUTES1 146 => Int(0x1241),
        STATIC_CURSOR_ATTRIBUTES1 167 => Int(0x1247),
        FORWARD_ONLY_CURSOR_ATTRIBUTES2 147 STATIC_CURSOR_ATTRIBUTES2 168 => Int(0x881),
        KEYSET_CURSOR_ATTRIBUTES1 150 KEYSET_CURSOR_ATTRIBUTES2 151
        DYNAMIC_CURSOR_ATTRIBUTES1 144 DYNAMIC_CURSOR_ATTRIBUTES2 145
        POSITIONED_STATEMENTS 80 BOOKMARK_PERSISTENCE 82 STATIC_SENSITIVITY 83 => Int(0),
        GETDATA_EXTENSIONS 81 => Int(0xF),
        ROW_UPDATES 11 NEED_LONG_DATA_LEN 111 => text("N"),

        // Each set of parameters gives a result of its own. A text holds one statement.
        DESCRIBE_PARAMETER 10002 MULT_RESULT_SETS 36 => text("Y"),
        PARAM_ARRAY_SELECTS 154 => Int(1),
        PARAM_ARRAY_ROW_COUNTS 153 => Int(2),
        BATCH_SUPPORT 121 BATCH_ROW_COUNT 120 => Int(0),

        // Queries.
        COLUMN_ALIAS 87 EXPRESSIONS_IN_ORDERBY 27 LIKE_ESCAPE_CLAUSE 113 OUTER_JOINS 38 => text("Y"),
        ORDER_BY_COLUMNS_IN_SELECT 90 => text("N"),
        CONCAT_NULL_BEHAVIOR 22 NULL_COLLATION 85 => Small(0),
        CORRELATION_NAME 74 GROUP_BY 88 => Small(2),
        NON_NULLABLE_COLUMNS 75 => Small(1),
        OJ_CAPABILITIES 115 OLD_OJ_CAPABILITIES 65003 AGGREGATE_FUNCTIONS 169 => Int(0x7F),
        SUBQUERIES 95 => Int(0x1F),
        UNION 96 => Int(0x3),
        DATETIME_LITERALS 119 SQL92_DATETIME_FUNCTIONS 155 => Int(0x7),
        SQL92_NUMERIC_VALUE_FUNCTIONS 159 => Int(0x3F),
        SQL92_PREDICATES 160 => Int(0x3E07),
        SQL92_RELATIONAL_JOIN_OPERATORS 161 => Int(0x1FE),
        SQL92_ROW_VALUE_CONSTRUCTOR 163 => Int(0x3),
        SQL92_STRING_FUNCTIONS 164 => Int(0xEE),
        SQL92_VALUE_EXPRESSIONS 165 => Int(0xF),

        // Statements that change data or definitions.
        INSERT_STATEMENT 172 => Int(0x3),
        ALTER_TABLE 86 ALTER_DOMAIN 117 CREATE_ASSERTION 127 CREATE_CHARACTER_SET 128 CREATE_COLLATION 129
        CREATE_DOMAIN 130 CREATE_SCHEMA 131 CREATE_TABLE 132 CREATE_TRANSLATION 133 CREATE_VIEW 134 DROP_ASSERTION 136
        DROP_CHARACTER_SET 137 DROP_COLLATION 138 DROP_DOMAIN 139 DROP_SCHEMA 140 DROP_TABLE 141 DROP_TRANSLATION 142
        DROP_VIEW 143 DDL_INDEX 170 INDEX_KEYWORDS 148 SQL92_GRANT 158 SQL92_REVOKE 162
        SQL92_FOREIGN_KEY_DELETE_RULE 156 SQL92_FOREIGN_KEY_UPDATE_RULE 157 => Int(0),

        // Scalar functions.
        NUMERIC_FUNCTIONS 49 => functions(NUMERIC_FUNCTIONS),
        STRING_FUNCTIONS 50 => functions(STRING_FUNCTIONS),
        SYSTEM_FUNCTIONS 51 => functions(SYSTEM_FUNCTIONS),
        TIMEDATE_FUNCTIONS 52 => functions(TIMEDATE_FUNCTIONS),
        TIMEDATE_ADD_INTERVALS 109 TIMEDATE_DIFF_INTERVALS 110 => Int(0x1FE),
        CONVERT_FUNCTIONS 48 => Int(0x3),
        CONVERT_CHAR 56 CONVERT_VARCHAR 70 CONVERT_LONGVARCHAR 62 CONVERT_WCHAR 122 CONVERT_WVARCHAR 126
        CONVERT_WLONGVARCHAR 125 => Int(TO_ANY),
        CONVERT_TINYINT 68 CONVERT_SMALLINT 65 CONVERT_BIGINT 53 CONVERT_DECIMAL 58 CONVERT_NUMERIC 63 CONVERT_REAL 64
        CONVERT_FLOAT 60 CONVERT_DOUBLE 59 => Int(TO_TEXT | TO_NUMBER),
        CONVERT_INTEGER 61 => Int(TO_TEXT | TO_NUMBER | TO_BIT),
        CONVERT_BIT 55 => Int(TO_TEXT | TO_BIT | TO_INTEGER),
        CONVERT_BINARY 54 CONVERT_VARBINARY 69 CONVERT_LONGVARBINARY 71 => Int(TO_TEXT | TO_BINARY),
        CONVERT_DATE 57 => Int(TO_TEXT | TO_DATE | TO_TIMESTAMP),
        CONVERT_TIME 66 => Int(TO_TEXT | TO_TIME),
        CONVERT_TIMESTAMP 67 => Int(TO_TEXT | TO_DATE | TO_TIME | TO_TIMESTAMP),
        CONVERT_GUID 173 => Int(TO_TEXT | TO_GUID),
        CONVERT_INTERVAL_DAY_TIME 123 CONVERT_INTERVAL_YEAR_MONTH 124 => Int(TO_TEXT),
    }
}
