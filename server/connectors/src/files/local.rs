//! Finds the files that a path, a glob or a folder names on this machine.

use std::fs;
use std::path::{Path, PathBuf};

use keyway_catalog::definition::{Files, nearest};
use keyway_protocol::{Error, Result};

use super::file::Content;
use super::listing::{Found, is_bookkeeping, is_hidden, is_leftover, spelled_folders, within};

pub fn find(source: &Files, root: &Path) -> Result<Found> {
    let (named, mut paths) = (root.join(&*source.path), Vec::new());
    let exists = named.exists();
    if exists {
        descend(named.clone(), &mut paths)?;
    } else {
        let pattern = Path::new(&glob::Pattern::escape(&root.to_string_lossy())).join(&*source.path);
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        for path in
            glob::glob_with(&pattern.to_string_lossy(), options).map_err(|error| source.path.error(error.msg))?
        {
            let path = path.map_err(|error| Error::io(error.path().to_owned().display(), error.into()))?;
            let is_unwanted = is_leftover(&path) && !is_leftover(&named) && !path.is_dir();
            if !is_unwanted && !within(&path, root).iter().any(|name| is_bookkeeping(&name.to_string_lossy())) {
                descend(path, &mut paths)?;
            }
        }
    }
    if paths.is_empty() {
        return Err(source.path.error(format!("no file matches {}{}", named.display(), suggestion(&named))));
    }
    let base = if named.is_dir() { named } else { root.join(spelled_folders(&source.path, !exists)) };
    Ok(Found { root: root.into(), base, files: paths.into_iter().map(|path| (path, Content::Local)).collect() })
}

fn descend(path: PathBuf, files: &mut Vec<PathBuf>) -> Result<()> {
    if !path.is_dir() {
        files.push(path);
        return Ok(());
    }
    let unreadable = |cause| Error::io(path.display(), cause);
    for entry in fs::read_dir(&path).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let inner = entry.path();
        if is_hidden(&entry.file_name().to_string_lossy()) || (is_leftover(&inner) && !inner.is_dir()) {
            continue;
        }
        match entry.file_type().is_ok_and(|kind| kind.is_file()) {
            true => files.push(inner),
            false => descend(inner, files)?,
        }
    }
    Ok(())
}

fn suggestion(missing: &Path) -> String {
    let neighbours = fs::read_dir(missing.with_file_name(".")).into_iter().flatten().flatten();
    let names = Vec::from_iter(neighbours.filter_map(|entry| entry.file_name().into_string().ok()));
    let near = nearest(&missing.file_name().unwrap_or_default().to_string_lossy(), names.iter().map(String::as_str));
    near.map(|near| format!("; did you mean {near:?}?")).unwrap_or_default()
}
