//! The exported functions, and the way into the driver that they all take.
//!
//! No export calls another: the name would resolve to the driver manager's function.
#![allow(unsafe_code, non_snake_case)]

/// Defines exports, each after its `SQL_API_…` number, and lists the numbers for `SQLGetFunctions`. One with two
/// names has a narrow and a wide form, in whose body `TEXT` is the encoding.
macro_rules! exports {
    ($($number:literal fn $narrow:ident $(, $wide:ident)? ($($arguments:tt)*) $body:block)*) => {
        pub const FUNCTIONS: &[u16] = &[$($number),*];
        $(exports!(@define [$narrow $($wide)?] ($($arguments)*) $body);)*
    };
    (@define [$name:ident] $arguments:tt $body:block) => {
        #[unsafe(no_mangle)]
        extern "system" fn $name $arguments -> crate::diagnostics::Code $body
    };
    (@define [$narrow:ident $wide:ident] $arguments:tt $body:block) => {
        const _: () = {
            #[allow(dead_code)]
            const TEXT: crate::memory::Encoding = crate::memory::Encoding::Narrow;
            exports!(@define [$narrow] $arguments $body);
        };
        const _: () = {
            #[allow(dead_code)]
            const TEXT: crate::memory::Encoding = crate::memory::Encoding::Wide;
            exports!(@define [$wide] $arguments $body);
        };
    };
}

mod catalog;
mod connections;
mod descriptors;
mod diagnostics;
mod execution;
mod handles;
mod results;

use std::panic::{AssertUnwindSafe, catch_unwind};

use keyway::Result;

use crate::connection::{CONNECTIONS, Connection};
use crate::diagnostics::{Code, Diagnostics, State};
use crate::handles::{Entry, Handle, Table};
use crate::statement::{STATEMENTS, Statement};

const ENVIRONMENT: i16 = 1;
const CONNECTION: i16 = 2;
const STATEMENT: i16 = 3;
const DESCRIPTOR: i16 = 4;

fn is_exported(function: u16) -> bool {
    let lists = [
        catalog::FUNCTIONS,
        connections::FUNCTIONS,
        descriptors::FUNCTIONS,
        diagnostics::FUNCTIONS,
        execution::FUNCTIONS,
        handles::FUNCTIONS,
        results::FUNCTIONS,
    ];
    lists.iter().any(|list| list.contains(&function))
}

/// Turns a panic into an error.
#[inline]
fn contained<R>(call: impl FnOnce() -> Result<R>) -> Result<R> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(State::GENERAL.error(format!("a fault in the driver: {}", cause.unwrap_or("unknown"))))
    })
}

/// Runs a call with the sole use of an object, and keeps the call's diagnostics with the handle's part.
#[inline]
fn enter<T, const KIND: usize, R: Into<Code>>(
    table: &Table<T, KIND>,
    (handle, part): (Handle, usize),
    call: impl FnOnce(&mut T, &mut Diagnostics) -> Result<R>,
) -> Code {
    let Some(mut guard) = table.lock(handle) else { return Code::INVALID_HANDLE };
    let Entry { object, diagnostics } = &mut *guard;
    let Some(diagnostics) = diagnostics.get_mut(part) else { return Code::INVALID_HANDLE };
    diagnostics.clear();
    let outcome = contained(|| call(object, diagnostics).map(R::into));
    diagnostics.finish(outcome)
}

fn on_connection<R: Into<Code>>(
    handle: Handle,
    call: impl FnOnce(&mut Connection, &mut Diagnostics) -> Result<R>,
) -> Code {
    enter(&CONNECTIONS, (handle, 0), call)
}

/// For every function but those that supply data at execution.
#[inline]
fn on_statement<R: Into<Code>>(
    handle: Handle,
    call: impl FnOnce(&mut Statement, &mut Diagnostics) -> Result<R>,
) -> Code {
    enter(&STATEMENTS, (handle, 0), |statement, diagnostics| {
        statement.check_not_awaiting()?;
        call(statement, diagnostics)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    static COUNTERS: Table<u32, 0> = Table::new();

    exports! {
        0 fn count_to_two(handle: Handle) {
            enter(&COUNTERS, (handle, 0), |count, _| {
                *count += 1;
                assert!(*count == 2, "counted to {count}");
                Ok(())
            })
        }
    }

    #[test]
    fn a_panic_inside_an_export_is_an_error_and_leaves_the_handle_usable() {
        assert!(!is_exported(FUNCTIONS[0]));
        let handle = COUNTERS.insert(|_| 0).unwrap();
        assert!(count_to_two(handle) == Code::ERROR);
        let (state, message) = {
            let entry = COUNTERS.lock(handle).unwrap();
            let record = &entry.diagnostics[0].records[0];
            (record.state(), record.message())
        };
        assert_eq!(state, "HY000");
        assert!(message.ends_with("a fault in the driver: counted to 1"), "{message}");
        assert!(count_to_two(handle) == Code::SUCCESS);
    }
}
