//! Allocating and freeing handles, and the environment's attributes.

use super::{CONNECTION, DESCRIPTOR, ENVIRONMENT, STATEMENT, contained, enter, on_connection, on_statement};
use crate::connection::{CONNECTIONS, Connection};
use crate::descriptor::{DESCRIPTORS, Descriptor, Role};
use crate::diagnostics::{Code, State};
use crate::environment::{ENVIRONMENTS, Environment};
use crate::handles::{Handle, Table};
use crate::memory::{Encoding, Output, Pointer};
use crate::statement::{STATEMENTS, Statement};

const CLOSE: u16 = 0;
const DROP: u16 = 1;
const UNBIND: u16 = 2;
const RESET_PARAMETERS: u16 = 3;

/// Frees a handle that its checks have passed.
fn remove<T, const KIND: usize>(table: &Table<T, KIND>, handle: Handle, checked: Code) -> Code {
    if checked != Code::SUCCESS {
        return checked;
    }
    let removed = contained(|| {
        table.remove(handle);
        Ok(Code::SUCCESS)
    });
    removed.unwrap_or(Code::ERROR)
}

fn free_statement(handle: Handle) -> Code {
    remove(&STATEMENTS, handle, on_statement(handle, |_, _| Ok(())))
}

fn free_descriptor(handle: Handle) -> Code {
    if handle.part() > 0 {
        return enter(&STATEMENTS, (handle.with_part(0), handle.part()), |_, _| -> keyway::Result<()> {
            Err(State::AUTOMATIC_DESCRIPTOR.error("a statement's own descriptor is freed with it"))
        });
    }
    let Some(owner) = DESCRIPTORS.lock(handle).and_then(|entry| entry.object.owner) else {
        return Code::INVALID_HANDLE;
    };
    if let Some(mut connection) = CONNECTIONS.lock(owner) {
        connection.object.descriptors.retain(|other| *other != handle);
    }
    remove(&DESCRIPTORS, handle, Code::SUCCESS)
}

fn free_connection(handle: Handle) -> Code {
    let mut parent = Handle::default();
    let checked = on_connection(handle, |connection, _| {
        if connection.session().is_ok() {
            return Err(State::SEQUENCE.error("disconnect before freeing the connection"));
        }
        parent = connection.environment;
        Ok(())
    });
    if let Some(mut environment) = ENVIRONMENTS.lock(parent) {
        environment.object.connections.retain(|other| *other != handle);
    }
    remove(&CONNECTIONS, handle, checked)
}

fn free_environment(handle: Handle) -> Code {
    let checked = enter(&ENVIRONMENTS, (handle, 0), |environment, _| match environment.connections.is_empty() {
        true => Ok(()),
        false => Err(State::SEQUENCE.error("free the environment's connections first")),
    });
    remove(&ENVIRONMENTS, handle, checked)
}

exports! {
    1001 fn SQLAllocHandle(kind: i16, parent: Handle, out: Pointer<Handle>) {
        out.set(Handle::default());
        let wanted = || match out.is_null() {
            true => Err(State::NULL_POINTER.error("the place for the handle is a null pointer")),
            false => Ok(()),
        };
        match kind {
            ENVIRONMENT => {
                let made = contained(|| wanted().and_then(|()| ENVIRONMENTS.insert(|_| Environment::default())));
                made.map(|handle| out.set(handle)).map_or(Code::ERROR, Code::from)
            }
            CONNECTION => enter(&ENVIRONMENTS, (parent, 0), |environment, _| {
                let api = wanted().and(environment.api())?;
                let handle = CONNECTIONS.insert(|_| Connection::new(parent, api))?;
                out.set(handle);
                environment.connections.push(handle);
                Ok(())
            }),
            STATEMENT => on_connection(parent, |connection, _| {
                let (session, metadata_id) = (wanted().and(connection.session())?.clone(), connection.metadata_id());
                STATEMENTS.insert(|handle| Statement::new(handle, parent, session, metadata_id)).map(|new| out.set(new))
            }),
            DESCRIPTOR => on_connection(parent, |connection, _| {
                wanted().and(connection.session())?;
                let handle = DESCRIPTORS.insert(|_| Descriptor::new(Role::ApplicationRow, Some(parent)))?;
                out.set(handle);
                connection.descriptors.push(handle);
                Ok(())
            }),
            _ => Code::ERROR,
        }
    }

    1006 fn SQLFreeHandle(kind: i16, handle: Handle) {
        match kind {
            ENVIRONMENT => free_environment(handle),
            CONNECTION => free_connection(handle),
            STATEMENT => free_statement(handle),
            DESCRIPTOR => free_descriptor(handle),
            _ => Code::INVALID_HANDLE,
        }
    }

    16 fn SQLFreeStmt(handle: Handle, option: u16) {
        if option == DROP {
            return free_statement(handle);
        }
        on_statement(handle, |statement, _| {
            match option {
                CLOSE => statement.close(),
                UNBIND => statement.rows.application().records.clear(),
                RESET_PARAMETERS => {
                    statement.parameters.application().records.clear();
                    statement.parameters.implementation.records.clear();
                }
                _ => return Err(State::INVALID_OPTION.error(format!("{option} is not an option of SQLFreeStmt"))),
            }
            Ok(())
        })
    }

    1012 fn SQLGetEnvAttr(handle: Handle, attribute: i32, value: Pointer, capacity: i32, length: Pointer<i32>) {
        enter(&ENVIRONMENTS, (handle, 0), |environment, diagnostics| {
            let answer = environment.attribute(attribute)?;
            Output::in_bytes(Encoding::Narrow, value, capacity, length).give(&answer, diagnostics)
        })
    }

    1019 fn SQLSetEnvAttr(handle: Handle, attribute: i32, value: Pointer, _length: i32) {
        enter(&ENVIRONMENTS, (handle, 0), |environment, _| environment.set_attribute(attribute, value.number()))
    }
}
