//! Builds a segment in memory.

use std::io;
use std::path::Path;

use bytes::Bytes;
use foldhash::HashMap;
use tantivy::directory::RamDirectory;
use tantivy::schema::{IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::{Directory, Index, IndexSettings, SingleSegmentIndexWriter, TantivyDocument};

use super::{ABSENT, FIELD, LENGTHS, META};
use crate::language::{Analyzer, Language, words};

/// It only sizes tantivy's first table of terms.
const MEMORY_HINT: usize = 1 << 20;
/// The terms of so many words are remembered.
const KNOWN_WORDS: usize = 100_000;

pub struct SegmentWriter {
    writer: SingleSegmentIndexWriter,
    directory: RamDirectory,
    meta: Vec<u8>,
    lengths: Vec<u8>,
    analyzer: Analyzer,
    known: HashMap<Box<str>, Box<str>>,
}

impl SegmentWriter {
    pub fn new(language: Language) -> io::Result<SegmentWriter> {
        let indexing = TextFieldIndexing::default().set_tokenizer("whitespace").set_fieldnorms(false);
        let indexing = indexing.set_index_option(IndexRecordOption::WithFreqsAndPositions);
        let (mut schema, directory) = (Schema::builder(), RamDirectory::create());
        schema.add_text_field("terms", TextOptions::default().set_indexing_options(indexing));
        let settings = IndexSettings { docstore_compress_dedicated_thread: false, ..IndexSettings::default() };
        let index = Index::builder().schema(schema.build()).settings(settings);
        let writer = index.single_segment_index_writer(directory.clone(), MEMORY_HINT).map_err(io::Error::other)?;
        let meta = directory.atomic_read(Path::new("meta.json")).map_err(io::Error::other)?;
        let (analyzer, known) = (Analyzer::new(language), HashMap::default());
        Ok(SegmentWriter { writer, directory, meta, lengths: Vec::new(), analyzer, known })
    }

    /// Texts are numbered from 0 as they come, NULLs too.
    pub fn push(&mut self, text: Option<&str>) -> io::Result<()> {
        let (mut terms, mut length) = (String::with_capacity(text.map_or(0, str::len) + 1), 0);
        for word in words(text.unwrap_or_default()) {
            if let Some(term) = self.known.get(word) {
                terms.push_str(term);
            } else {
                let term = self.analyzer.term(word);
                terms.push_str(term);
                if self.known.len() < KNOWN_WORDS {
                    self.known.insert(word.into(), term.into());
                }
            }
            terms.push(' ');
            length += 1;
        }
        self.lengths.extend(text.map_or(ABSENT, |_| length).to_le_bytes());
        let mut document = TantivyDocument::new();
        document.add_text(FIELD, terms);
        self.writer.add_document(document).map_err(io::Error::other)
    }

    /// The files, each with its name.
    pub fn finish(self) -> io::Result<Vec<(String, Bytes)>> {
        let meta = self.writer.finalize().and_then(|index| index.load_metas()).map_err(io::Error::other)?;
        let mut files = vec![(META.into(), self.meta.into()), (LENGTHS.into(), self.lengths.into())];
        for path in meta.list_segment_files() {
            if let (Ok(file), Some(name)) = (self.directory.open_read(&path), path.extension()) {
                files.push((name.to_string_lossy().into_owned(), Bytes::from_owner(file.read_bytes()?)));
            }
        }
        files.sort();
        Ok(files)
    }
}
