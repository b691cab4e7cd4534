//! Reads a DSN through the driver manager's installer library, which is loaded only when one is used.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int};

use keyway::Result;
use libloading::Library;

use crate::diagnostics::State;

const LIBRARY: &str = match () {
    () if cfg!(windows) => "odbccp32.dll",
    () if cfg!(target_os = "macos") => "libodbcinst.2.dylib",
    () => "libodbcinst.so.2",
};

type Text = *const c_char;
/// `SQLGetPrivateProfileString`: section, entry, default, buffer, its size, file.
type ReadEntry = unsafe extern "system" fn(Text, Text, Text, *mut u8, c_int, Text) -> c_int;

pub struct DataSource {
    name: CString,
    read_entry: ReadEntry,
}

impl DataSource {
    pub fn open(name: &str) -> Result<DataSource> {
        let failed = |cause: &dyn std::fmt::Display| State::NO_DATA_SOURCE.error(format!("DSN {name:?}: {cause}"));
        // SAFETY: the library is the driver manager's own, and the function has this signature in all of them.
        let read_entry = unsafe {
            let library = Library::new(LIBRARY).map_err(|cause| failed(&format!("cannot load {LIBRARY}: {cause}")))?;
            // It stays loaded, since it never frees its cache.
            let library = std::mem::ManuallyDrop::new(library);
            *library.get::<ReadEntry>(b"SQLGetPrivateProfileString\0").map_err(|cause| failed(&cause))?
        };
        Ok(DataSource { name: CString::new(name).map_err(|cause| failed(&cause))?, read_entry })
    }

    pub fn get(&self, keyword: &str) -> Option<String> {
        // Longer than any line that a driver manager reads.
        let mut buffer = [0; 4096];
        let (name, keyword, size) = (self.name.as_ptr(), CString::new(keyword).ok()?, buffer.len() as c_int);
        // SAFETY: the strings are terminated, and the buffer has the stated size.
        unsafe {
            (self.read_entry)(name, keyword.as_ptr(), c"".as_ptr(), buffer.as_mut_ptr(), size, c"odbc.ini".as_ptr())
        };
        let value = CStr::from_bytes_until_nul(&buffer).ok()?.to_string_lossy();
        (!value.is_empty()).then(|| value.into_owned())
    }
}
