//! Java's properties files, in which GaianDB keeps its configuration and its control files.

use std::path::Path;

use java_properties::PropertiesIter;
use keyway_protocol::{Result, SqlState};

/// Each key and its value, in the file's order. The encoding is Java's, Latin-1, unless a byte order mark names another.
pub fn read_properties(path: &Path) -> Result<Vec<(String, String)>> {
    let (bytes, mut properties) = (crate::definition::read_small(path)?, Vec::new());
    PropertiesIter::new(&*bytes).read_into(|key, value| properties.push((key, value))).map_err(|cause| {
        // Its own message may quote a password.
        let line = cause.line_number().map(|line| format!(", line {line}")).unwrap_or_default();
        SqlState::BAD_FILE.error(format!("{}{line}: a \\u is not followed by a character's code", path.display()))
    })?;
    Ok(properties)
}
