//! Files as a source.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::csv::ReaderBuilder;
use arrow::csv::reader::Format;
use keyway_catalog::definition::Files;
use keyway_protocol::{Column, Error, Result, SqlState, Type, schema};

use crate::{Chunk, Part, Source};

pub struct FileSet {
    paths: Vec<PathBuf>,
    declared: Option<Vec<Column>>,
}

fn bad(error: impl std::fmt::Display) -> Error {
    SqlState::BAD_FILE.error(error.to_string())
}

impl FileSet {
    pub fn open<'a>(sources: impl Iterator<Item = &'a Files>, declared: Option<Vec<Column>>) -> Result<Self> {
        Ok(FileSet { paths: sources.map(|files| files.folder.join(&*files.path)).collect(), declared })
    }
}

impl Source for FileSet {
    fn fingerprint(&self) -> Result<String> {
        let mut hasher = blake3::Hasher::new();
        hasher.update(format!("{:?}", self.declared).as_bytes());
        for path in &self.paths {
            hasher.update_reader(File::open(path).map_err(bad)?).map_err(bad)?;
        }
        Ok(hasher.finalize().to_string())
    }

    fn bytes(&self) -> u64 {
        self.paths.iter().filter_map(|path| path.metadata().ok()).map(|file| file.len()).sum()
    }

    fn columns(&self) -> Result<Vec<Column>> {
        if let Some(declared) = &self.declared {
            return Ok(declared.clone());
        }
        let file = File::open(&self.paths[0]).map_err(bad)?;
        let (found, _) = Format::default().with_header(true).infer_schema(file, None).map_err(bad)?;
        let ty = |arrow| Type::from_arrow(arrow).unwrap_or(Type::Text);
        Ok(found.fields().iter().map(|field| Column::new(field.name(), ty(field.data_type()))).collect())
    }

    fn parts(&self) -> Result<Vec<Part<'_>>> {
        let schema = schema(&self.columns()?);
        let part = |path| {
            let rows = ReaderBuilder::new(Arc::clone(&schema)).with_header(true).build(File::open(path).map_err(bad)?);
            let chunks = rows.map_err(bad)?.map(|batch| Ok(Chunk { batch: batch.map_err(bad)?, bytes_read: 0 }));
            Ok(Box::new(chunks) as Part)
        };
        self.paths.iter().map(part).collect()
    }
}
