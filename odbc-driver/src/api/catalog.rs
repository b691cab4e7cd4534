//! The catalog functions.

use keyway::catalog::{Absent, Listing};

use super::on_statement;
use crate::convert::SqlType;
use crate::diagnostics::Code;
use crate::handles::Handle;
use crate::memory::Pointer;
use crate::statement::catalog::Argument::{Ordinary, Pattern};

const ALL_TYPES: i16 = 0;
const INDEX_UNIQUE: u16 = 0;

/// The arguments do not matter where Keyway has nothing to list.
fn absent(handle: Handle, what: Absent) -> Code {
    on_statement(handle, |statement, _| statement.list(Listing::Absent(what), []))
}

exports! {
    54 fn SQLTables, SQLTablesW(
        handle: Handle, catalog: Pointer, catalog_length: i16, schema: Pointer, schema_length: i16,
        table: Pointer, table_length: i16, types: Pointer, types_length: i16,
    ) {
        on_statement(handle, |statement, _| {
            let (catalog, schema) = (TEXT.argument(catalog, catalog_length)?, TEXT.argument(schema, schema_length)?);
            let (table, types) = (TEXT.argument(table, table_length)?, TEXT.argument(types, types_length)?);
            let names = types.iter().flat_map(|types| types.split(',')).map(|name| name.trim().trim_matches('\''));
            let names: Vec<_> = names.filter(|name| !name.is_empty()).collect();
            // A lone `%` among empty strings asks for the list of that kind of thing.
            let listing = match [&catalog, &schema, &table, &types].map(Option::as_deref) {
                [Some("%"), Some(""), Some(""), _] => Listing::Tables(Some(&[])),
                [Some("") | None, Some("%"), Some(""), _] => Listing::Schemas,
                [Some(""), Some(""), Some(""), Some("%")] => Listing::TableTypes,
                _ => Listing::Tables((!names.is_empty() && !names.contains(&"%")).then_some(&names)),
            };
            statement.list(listing, [catalog, schema, table].map(Pattern))
        })
    }

    40 fn SQLColumns, SQLColumnsW(
        handle: Handle, catalog: Pointer, catalog_length: i16, schema: Pointer, schema_length: i16,
        table: Pointer, table_length: i16, column: Pointer, column_length: i16,
    ) {
        on_statement(handle, |statement, _| {
            let arguments = [
                Ordinary(TEXT.argument(catalog, catalog_length)?),
                Pattern(TEXT.argument(schema, schema_length)?),
                Pattern(TEXT.argument(table, table_length)?),
                Pattern(TEXT.argument(column, column_length)?),
            ];
            statement.list(Listing::SizedColumns(statement.describer().text_width), arguments)
        })
    }

    53 fn SQLStatistics, SQLStatisticsW(
        handle: Handle, catalog: Pointer, catalog_length: i16, schema: Pointer, schema_length: i16,
        table: Pointer, table_length: i16, unique: u16, _accuracy: u16,
    ) {
        on_statement(handle, |statement, _| {
            let (catalog, schema) = (TEXT.argument(catalog, catalog_length)?, TEXT.argument(schema, schema_length)?);
            let arguments = [catalog, schema, Some(TEXT.required(table, table_length)?)].map(Ordinary);
            statement.list(Listing::Indexes { unique_only: unique == INDEX_UNIQUE }, arguments)
        })
    }

    70 fn SQLTablePrivileges, SQLTablePrivilegesW(
        handle: Handle, catalog: Pointer, catalog_length: i16, schema: Pointer, schema_length: i16,
        table: Pointer, table_length: i16,
    ) {
        on_statement(handle, |statement, _| {
            let arguments = [
                Ordinary(TEXT.argument(catalog, catalog_length)?),
                Pattern(TEXT.argument(schema, schema_length)?),
                Pattern(TEXT.argument(table, table_length)?),
            ];
            statement.list(Listing::TablePrivileges(&statement.user()), arguments)
        })
    }

    56 fn SQLColumnPrivileges, SQLColumnPrivilegesW(
        handle: Handle, catalog: Pointer, catalog_length: i16, schema: Pointer, schema_length: i16,
        table: Pointer, table_length: i16, column: Pointer, column_length: i16,
    ) {
        on_statement(handle, |statement, _| {
            let arguments = [
                Ordinary(TEXT.argument(catalog, catalog_length)?),
                Ordinary(TEXT.argument(schema, schema_length)?),
                Ordinary(Some(TEXT.required(table, table_length)?)),
                Pattern(TEXT.argument(column, column_length)?),
            ];
            statement.list(Listing::ColumnPrivileges(&statement.user()), arguments)
        })
    }

    47 fn SQLGetTypeInfo, SQLGetTypeInfoW(handle: Handle, ty: i16) {
        on_statement(handle, |statement, _| {
            let wanted = (ty != ALL_TYPES).then(|| SqlType::from_code(ty).map(|_| ty)).transpose()?;
            statement.list(Listing::Types(wanted), [])
        })
    }

    65 fn SQLPrimaryKeys, SQLPrimaryKeysW(
        handle: Handle, catalog: Pointer, catalog_length: i16, schema: Pointer, schema_length: i16,
        table: Pointer, table_length: i16,
    ) {
        on_statement(handle, |statement, _| {
            let (catalog, schema) = (TEXT.argument(catalog, catalog_length)?, TEXT.argument(schema, schema_length)?);
            statement.list(Listing::PrimaryKeys, [catalog, schema, Some(TEXT.required(table, table_length)?)].map(Ordinary))
        })
    }

    60 fn SQLForeignKeys, SQLForeignKeysW(
        handle: Handle, _: Pointer, _: i16, _: Pointer, _: i16, _: Pointer, _: i16,
        _: Pointer, _: i16, _: Pointer, _: i16, _: Pointer, _: i16,
    ) {
        absent(handle, Absent::ForeignKeys)
    }

    52 fn SQLSpecialColumns, SQLSpecialColumnsW(
        handle: Handle, _: u16, _: Pointer, _: i16, _: Pointer, _: i16, _: Pointer, _: i16, _: u16, _: u16,
    ) {
        absent(handle, Absent::SpecialColumns)
    }

    67 fn SQLProcedures, SQLProceduresW(
        handle: Handle, catalog: Pointer, catalog_length: i16, schema: Pointer, schema_length: i16,
        procedure: Pointer, procedure_length: i16,
    ) {
        on_statement(handle, |statement, _| {
            let catalog = Ordinary(TEXT.argument(catalog, catalog_length)?);
            let (schema, name) = (TEXT.argument(schema, schema_length)?, TEXT.argument(procedure, procedure_length)?);
            statement.list(Listing::Procedures, [catalog, Pattern(schema), Pattern(name)])
        })
    }

    66 fn SQLProcedureColumns, SQLProcedureColumnsW(
        handle: Handle, catalog: Pointer, catalog_length: i16, schema: Pointer, schema_length: i16,
        procedure: Pointer, procedure_length: i16, column: Pointer, column_length: i16,
    ) {
        on_statement(handle, |statement, _| {
            let catalog = Ordinary(TEXT.argument(catalog, catalog_length)?);
            let (schema, name) = (TEXT.argument(schema, schema_length)?, TEXT.argument(procedure, procedure_length)?);
            let column = Pattern(TEXT.argument(column, column_length)?);
            statement.list(Listing::ProcedureColumns, [catalog, Pattern(schema), Pattern(name), column])
        })
    }
}
