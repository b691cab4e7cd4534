//! Cuts text into words, and makes of each word the term that its other forms share.

use keyway_protocol::{Result, SqlState};
use tantivy::tokenizer::Language::{self as Stems, *};
use tantivy::tokenizer::{AsciiFoldingFilter, RawTokenizer, Stemmer, TextAnalyzer};

/// A longer word is known by its start.
const MAX_WORD_BYTES: usize = 255;

const LANGUAGES: [(&str, Option<Stems>); 19] = [
    ("arabic", Some(Arabic)),
    ("danish", Some(Danish)),
    ("dutch", Some(Dutch)),
    ("english", Some(English)),
    ("finnish", Some(Finnish)),
    ("french", Some(French)),
    ("german", Some(German)),
    ("greek", Some(Greek)),
    ("hungarian", Some(Hungarian)),
    ("italian", Some(Italian)),
    ("norwegian", Some(Norwegian)),
    ("portuguese", Some(Portuguese)),
    ("romanian", Some(Romanian)),
    ("russian", Some(Russian)),
    ("simple", None),
    ("spanish", Some(Spanish)),
    ("swedish", Some(Swedish)),
    ("tamil", Some(Tamil)),
    ("turkish", Some(Turkish)),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Language {
    name: &'static str,
    stems: Option<Stems>,
}

impl Language {
    /// Without a name, English.
    pub fn named(name: Option<&str>) -> Result<Language> {
        let name = name.unwrap_or("english");
        let found = LANGUAGES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|&(name, stems)| Language { name, stems }).ok_or_else(|| {
            let known = LANGUAGES.map(|(known, _)| known).join(", ");
            SqlState::INVALID_PARAMETER.error(format!("there is no language {name:?}; the languages are {known}"))
        })
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    /// Whether accents are dropped, and a word in ASCII has the initial of its term. Other stemmers go by accents,
    /// and some take off prefixes.
    pub(crate) fn is_plain(self) -> bool {
        matches!(self.stems, None | Some(English))
    }
}

/// Makes the terms of one language.
pub(crate) struct Analyzer {
    language: Language,
    filters: TextAnalyzer,
    word: String,
}

impl Analyzer {
    pub fn new(language: Language) -> Analyzer {
        let mut filters = TextAnalyzer::builder(RawTokenizer::default()).dynamic();
        if language.is_plain() {
            filters = filters.filter_dynamic(AsciiFoldingFilter);
        }
        if let Some(stems) = language.stems {
            filters = filters.filter_dynamic(Stemmer::new(stems));
        }
        Analyzer { language, filters: filters.build(), word: String::new() }
    }

    /// It is not empty, and has no white space.
    pub fn term(&mut self, word: &str) -> &str {
        let word = &word[..word.floor_char_boundary(MAX_WORD_BYTES)];
        match self.language.stems {
            Some(Turkish) => self.word = word.replace('I', "ı").replace('İ', "i").to_lowercase(),
            _ if word.is_ascii() => {
                word.clone_into(&mut self.word);
                self.word.make_ascii_lowercase();
            }
            _ => {
                self.word = word.to_lowercase();
                self.word.retain(|c| !(self.language.is_plain() && is_accent(c)));
            }
        }
        let term = self.filters.token_stream(&self.word).next().map(|token| token.text.clone());
        if let Some(term) = term.filter(|term| !term.is_empty()) {
            self.word = term;
        }
        &self.word
    }
}

/// Runs of letters and digits. In scripts that put no space between words, each letter is one.
pub(crate) fn words(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (start, first) = text.char_indices().find(|(_, c)| c.is_alphanumeric() && !is_accent(*c))?;
        let rest = &text[start + first.len_utf8()..];
        let ends = |c: char| match c.is_ascii() {
            true => !c.is_ascii_alphanumeric(),
            false => is_unspaced(c) || !(c.is_alphanumeric() || is_accent(c) || is_indic(c)),
        };
        let rest = if is_unspaced(first) { rest } else { &rest[rest.find(ends).unwrap_or(rest.len())..] };
        let word = &text[start..text.len() - rest.len()];
        text = rest;
        Some(word)
    })
}

fn is_accent(c: char) -> bool {
    ('\u{300}'..='\u{36f}').contains(&c)
}

/// From Devanagari to Sinhala, but for the stops. The signs that join consonants there are not letters to Unicode.
fn is_indic(c: char) -> bool {
    matches!(u32::from(c), 0x900..=0x963 | 0x966..=0xDF3)
}

/// Thai and Lao, Burmese, Khmer, kana and ideographs.
fn is_unspaced(c: char) -> bool {
    let code = u32::from(c);
    matches!(code, 0xE00..=0xEFF | 0x1000..=0x109F | 0x1780..=0x17FF | 0x3040..=0x30FF)
        || matches!(code, 0x3400..=0x9FFF | 0xF900..=0xFAFF | 0x2_0000..=0x3_FFFF)
}
