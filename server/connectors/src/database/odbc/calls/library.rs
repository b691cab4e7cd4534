//! Finds unixODBC's functions.

use std::ffi::c_void;
use std::sync::OnceLock;

use keyway_protocol::{Result, SqlState};

const FILE: &str = if cfg!(target_os = "macos") { "libodbc.2.dylib" } else { "libodbc.so.2" };

type Any = *mut c_void;

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub struct Library {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> i16,)*
            /// The functions whose names end in W are their narrow twins, which differ only in taking UTF-8.
            narrow: bool,
            _loaded: libloading::Library,
        }

        /// # Safety
        /// The file must be an ODBC driver manager whose `SQLLEN` is as wide as a pointer.
        unsafe fn load(file: &str, narrow: bool) -> Result<Library, libloading::Error> {
            let symbol = |name: &'static str| name.strip_suffix('W').filter(|_| narrow).unwrap_or(name);
            unsafe {
                let loaded = libloading::Library::new(file)?;
                Ok(Library { $($name: *loaded.get(symbol(stringify!($name)))?,)* narrow, _loaded: loaded })
            }
        }
    };
}

functions! {
    SQLAllocHandle(i16, Any, *mut Any);
    SQLFreeHandle(i16, Any);
    SQLGetDiagRecW(i16, Any, i16, *mut u16, *mut i32, *mut u16, i16, *mut i16);
    SQLSetEnvAttr(Any, i32, Any, i32);
    SQLSetConnectAttrW(Any, i32, Any, i32);
    SQLGetConnectAttrW(Any, i32, Any, i32, *mut i32);
    SQLDriverConnectW(Any, Any, *const u16, i16, *mut u16, i16, *mut i16, u16);
    SQLGetInfoW(Any, u16, Any, i16, *mut i16);
    SQLEndTran(i16, Any, i16);
    SQLDisconnect(Any);
    SQLSetStmtAttrW(Any, i32, Any, i32);
    SQLPrepareW(Any, *const u16, i32);
    SQLBindParameter(Any, u16, i16, i16, i16, usize, i16, Any, isize, *mut isize);
    SQLExecute(Any);
    SQLExecDirectW(Any, *const u16, i32);
    SQLTablesW(Any, *const u16, i16, *const u16, i16, *const u16, i16, *const u16, i16);
    SQLPrimaryKeysW(Any, *const u16, i16, *const u16, i16, *const u16, i16);
    SQLNumResultCols(Any, *mut i16);
    SQLDescribeColW(Any, u16, *mut u16, i16, *mut i16, *mut i16, *mut usize, *mut i16, *mut i16);
    SQLColAttributeW(Any, u16, u16, Any, i16, *mut i16, *mut isize);
    SQLBindCol(Any, u16, i16, Any, isize, *mut isize);
    SQLFetch(Any);
    SQLSetPos(Any, usize, u16, u16);
    SQLGetData(Any, u16, i16, Any, isize, *mut isize);
    SQLRowCount(Any, *mut isize);
    SQLMoreResults(Any);
    SQLFreeStmt(Any, u16);
    SQLCancel(Any);
}

impl Library {
    /// A failure is not remembered, so unixODBC can be installed while the node runs.
    pub fn get(narrow: bool) -> Result<&'static Library> {
        static LIBRARIES: [OnceLock<Library>; 2] = [const { OnceLock::new() }; 2];
        let kept = &LIBRARIES[usize::from(narrow)];
        if let Some(library) = kept.get() {
            return Ok(library);
        }
        // SAFETY: this version of the file has had that `SQLLEN` from its start.
        let library = unsafe { load(FILE, narrow) }.map_err(|cause| {
            let cause = std::error::Error::source(&cause).unwrap_or(&cause);
            SqlState::SOURCE_UNAVAILABLE.error(format!("ODBC sources need unixODBC ({FILE}); install it: {cause}"))
        })?;
        Ok(kept.get_or_init(|| library))
    }

    /// With its length, and a zero after it for drivers that ignore the length.
    pub fn encode<L: TryFrom<usize>>(&self, text: &str) -> Result<(Vec<u16>, L)> {
        let pair = |bytes: &[u8]| u16::from_ne_bytes([bytes[0], bytes.get(1).copied().unwrap_or(0)]);
        let (units, length) = match self.narrow {
            true => (text.as_bytes().chunks(2).map(pair).chain([0]).collect(), text.len()),
            false => (text.encode_utf16().chain([0]).collect(), text.encode_utf16().count()),
        };
        match L::try_from(length) {
            _ if text.contains('\0') => {
                Err(SqlState::INVALID_TEXT.error("ODBC cannot take text with a zero character"))
            }
            Ok(length) => Ok((units, length)),
            Err(_) => {
                Err(SqlState::LIMIT_EXCEEDED.error(format!("ODBC cannot take text of {} bytes here", text.len())))
            }
        }
    }

    /// The text before the first zero.
    pub fn decode(&self, units: &[u16]) -> String {
        if self.narrow {
            let bytes = units.iter().flat_map(|unit| unit.to_ne_bytes()).take_while(|byte| *byte != 0);
            return String::from_utf8_lossy(&Vec::from_iter(bytes)).into();
        }
        String::from_utf16_lossy(units.split(|unit| *unit == 0).next().unwrap_or_default())
    }
}
