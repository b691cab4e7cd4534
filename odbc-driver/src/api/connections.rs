//! Connecting, transactions, and what a connection says of itself.

use keyway::Result;

use super::{CONNECTION, ENVIRONMENT, enter, is_exported, on_connection};
use crate::connection::{CONNECTIONS, Connection, info};
use crate::diagnostics::{Code, Diagnostics, State};
use crate::environment::ENVIRONMENTS;
use crate::handles::Handle;
use crate::memory::{Answer, Output, Pointer};
use crate::settings::Settings;

const ALL_FUNCTIONS: u16 = 0;
const ODBC3_ALL_FUNCTIONS: u16 = 999;
const FUNCTION_BITS: u16 = 4000;
/// What `SQLBrowseConnect` asks for. A star marks what is optional.
const QUESTIONS: &str = "Server:Server=?;*Tablespace:Tablespace=?;*UID:User=?;*PWD:Password=?";

fn connect(connection: &mut Connection, settings: &Settings, out: Output<i16>, notes: &mut Diagnostics) -> Result<()> {
    // A bad buffer is found before the connection is open, not after.
    out.write(&Answer::text(""))?;
    connection.connect(settings, notes)?;
    out.give(&Answer::text(settings.to_string()), notes)
}

fn end_transaction(handle: Handle, completion: i16) -> Code {
    on_connection(handle, |connection, _| match completion {
        0 | 1 => connection.session()?.end_transaction(completion == 0),
        _ => Err(State::INVALID_COMPLETION.error("a transaction ends with SQL_COMMIT or SQL_ROLLBACK")),
    })
}

exports! {
    7 fn SQLConnect, SQLConnectW(
        handle: Handle, source: Pointer, source_length: i16, user: Pointer, user_length: i16,
        password: Pointer, password_length: i16,
    ) {
        on_connection(handle, |connection, diagnostics| {
            let mut settings = Settings::default();
            let given =
                [("DSN", source, source_length), ("UID", user, user_length), ("PWD", password, password_length)];
            for (keyword, text, length) in given {
                if let Some(value) = TEXT.argument(text, length)?.filter(|value| !value.is_empty()) {
                    settings.add(keyword, value);
                }
            }
            connection.connect(&settings, diagnostics)
        })
    }

    // The driver has no dialog, so every kind of completion is taken as "no prompt".
    41 fn SQLDriverConnect, SQLDriverConnectW(
        handle: Handle, _window: Pointer, text: Pointer, length: i16,
        out: Pointer, capacity: i16, out_length: Pointer<i16>, _completion: u16,
    ) {
        on_connection(handle, |connection, diagnostics| {
            let mut settings = Settings::default();
            settings.parse(&TEXT.required(text, length)?)?;
            connect(connection, &settings, Output::in_units(TEXT, out, capacity, out_length), diagnostics)
        })
    }

    55 fn SQLBrowseConnect, SQLBrowseConnectW(
        handle: Handle, text: Pointer, length: i16, out: Pointer, capacity: i16, out_length: Pointer<i16>,
    ) {
        on_connection(handle, |connection, diagnostics| {
            let mut settings = std::mem::take(&mut connection.browsed);
            settings.parse(&TEXT.required(text, length)?)?;
            let out = Output::in_units(TEXT, out, capacity, out_length);
            if settings.get("server").or(settings.get("dsn")).is_some() {
                return connect(connection, &settings, out, diagnostics).map(Code::from);
            }
            out.give(&Answer::text(QUESTIONS), diagnostics)?;
            connection.browsed = settings;
            Ok(Code::NEED_DATA)
        })
    }

    9 fn SQLDisconnect(handle: Handle) {
        on_connection(handle, |connection, _| connection.disconnect())
    }

    1005 fn SQLEndTran(kind: i16, handle: Handle, completion: i16) {
        match kind {
            CONNECTION => end_transaction(handle, completion),
            ENVIRONMENT => enter(&ENVIRONMENTS, (handle, 0), |environment, _| {
                let is_open = |handle: &&Handle| CONNECTIONS.lock(**handle).is_some_and(|it| it.object.session().is_ok());
                let open = environment.connections.iter().filter(is_open);
                match open.filter(|handle| end_transaction(**handle, completion) == Code::ERROR).count() {
                    0 => Ok(()),
                    failed => Err(State::GENERAL.error(format!("{failed} connection(s) could not end a transaction"))),
                }
            }),
            _ => Code::INVALID_HANDLE,
        }
    }

    1007 fn SQLGetConnectAttr, SQLGetConnectAttrW(
        handle: Handle, attribute: i32, value: Pointer, capacity: i32, length: Pointer<i32>,
    ) {
        on_connection(handle, |connection, diagnostics| {
            Output::in_bytes(TEXT, value, capacity, length).give(&connection.attribute(attribute)?, diagnostics)
        })
    }

    1016 fn SQLSetConnectAttr, SQLSetConnectAttrW(handle: Handle, attribute: i32, value: Pointer, length: i32) {
        on_connection(handle, |connection, diagnostics| {
            connection.set_attribute(attribute, value, (TEXT, length as isize), diagnostics)
        })
    }

    45 fn SQLGetInfo, SQLGetInfoW(handle: Handle, kind: u16, value: Pointer, capacity: i16, length: Pointer<i16>) {
        on_connection(handle, |connection, diagnostics| {
            Output::in_bytes(TEXT, value, capacity, length).give(&info::answer(connection, kind)?, diagnostics)
        })
    }

    44 fn SQLGetFunctions(handle: Handle, function: u16, supported: Pointer<u16>) {
        on_connection(handle, |_, _| {
            let word = |word: u16| (0..16).map(|bit| u16::from(is_exported(16 * word + bit)) << bit).sum();
            match function {
                ALL_FUNCTIONS => supported.fill((0..100).map(|function| is_exported(function).into())),
                ODBC3_ALL_FUNCTIONS => supported.fill((0..FUNCTION_BITS / 16).map(word)),
                _ if function < FUNCTION_BITS => supported.set(is_exported(function).into()),
                _ => return Err(State::INVALID_FUNCTION.error(format!("{function} is not a function's number"))),
            }
            Ok(())
        })
    }

    62 fn SQLNativeSql, SQLNativeSqlW(
        handle: Handle, text: Pointer, length: i32, out: Pointer, capacity: i32, out_length: Pointer<i32>,
    ) {
        on_connection(handle, |_, diagnostics| {
            let sql = keyway::routing::native_sql(&TEXT.required(text, length)?)?;
            Output::in_units(TEXT, out, capacity, out_length).give(&Answer::text(sql), diagnostics)
        })
    }
}
