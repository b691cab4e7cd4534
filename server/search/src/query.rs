//! A query, and the one place that judges a text by it: from where its terms occur, however that was learnt.

use keyway_protocol::{Result, SqlState};

use crate::language::{Analyzer, Language, words};
use crate::parse::{Condition, parse};

const MAX_WORDS: usize = 1000;

pub struct Query {
    language: Language,
    pub(crate) terms: Vec<Term>,
    pub(crate) phrases: Vec<Phrase>,
    pub(crate) condition: Condition,
}

pub(crate) struct Term {
    pub text: String,
    /// Whether its positions matter.
    pub has_neighbours: bool,
}

/// One or more terms in a row.
pub(crate) struct Phrase {
    pub terms: Vec<usize>,
    /// Whether it adds to a rank, as it does unless it is only ever excluded.
    is_sought: bool,
}

/// Of one term in one text.
#[derive(Clone, Default)]
pub(crate) struct Occurrences {
    pub count: u32,
    /// In order, for a term that has neighbours.
    pub positions: Vec<u32>,
}

impl Query {
    pub fn parse(text: &str, language: Language) -> Result<Query> {
        let (mut analyzer, mut count) = (Analyzer::new(language), 0);
        let (mut terms, mut phrases) = (Vec::<Term>::new(), Vec::<Phrase>::new());
        let condition = parse(text, |phrase| {
            let has_neighbours = words(phrase).nth(1).is_some();
            let counted = words(phrase).take_while(|_| {
                count += 1;
                count <= MAX_WORDS
            });
            let own = Vec::from_iter(counted.map(|word| {
                let text = analyzer.term(word);
                let number = place(&mut terms, |it| it.text == text, || Term { text: text.into(), has_neighbours });
                terms[number].has_neighbours |= has_neighbours;
                number
            }));
            place(&mut phrases, |it| it.terms == own, || Phrase { terms: own.clone(), is_sought: false })
        })?;
        if count > MAX_WORDS {
            return Err(SqlState::LIMIT_EXCEEDED.error(format!("a search has more than {MAX_WORDS} words")));
        }
        mark_sought(&condition, true, &mut phrases);
        Ok(Query { language, terms, phrases, condition })
    }

    pub(crate) fn holds(&self, found: &[Occurrences]) -> bool {
        self.meets(&self.condition, found)
    }

    fn meets(&self, condition: &Condition, found: &[Occurrences]) -> bool {
        match condition {
            Condition::Phrase(number) => self.phrases[*number].count(found) > 0,
            Condition::Not(inner) => !self.meets(inner, found),
            Condition::All(parts) => parts.iter().all(|part| self.meets(part, found)),
            Condition::Any(parts) => parts.iter().any(|part| self.meets(part, found)),
        }
    }

    /// Of a text with so many words. This is BM25's weight of a term's frequency, without the figures of other texts.
    pub(crate) fn rank(&self, found: &[Occurrences], words: u32) -> f64 {
        let damping = 0.3 + f64::from(words) / 100.0;
        self.phrases.iter().filter(|phrase| phrase.is_sought).fold(0.0, |rank, phrase| {
            let count = f64::from(phrase.count(found));
            rank + phrase.terms.len() as f64 * count / (count + damping)
        })
    }
}

/// Where an item is in a list, to which it is added if need be.
fn place<T>(list: &mut Vec<T>, is_it: impl Fn(&T) -> bool, make: impl FnOnce() -> T) -> usize {
    list.iter().position(is_it).unwrap_or_else(|| {
        list.push(make());
        list.len() - 1
    })
}

fn mark_sought(condition: &Condition, is_sought: bool, phrases: &mut [Phrase]) {
    match condition {
        Condition::Phrase(number) => phrases[*number].is_sought |= is_sought,
        Condition::Not(inner) => mark_sought(inner, !is_sought, phrases),
        Condition::All(parts) | Condition::Any(parts) => {
            parts.iter().for_each(|part| mark_sought(part, is_sought, phrases));
        }
    }
}

impl Phrase {
    #[inline]
    fn count(&self, found: &[Occurrences]) -> u32 {
        let (first, rest) = (&found[self.terms[0]], &self.terms[1..]);
        if rest.is_empty() {
            return first.count;
        }
        let goes_on = |start: &&u32| {
            rest.iter()
                .zip(**start + 1..)
                .all(|(term, position)| found[*term].positions.binary_search(&position).is_ok())
        };
        first.positions.iter().filter(goes_on).count() as u32
    }
}

/// Judges texts by reading them.
pub struct Matcher {
    query: Query,
    analyzer: Analyzer,
    found: Vec<Occurrences>,
    /// By an ASCII word's first byte, whether it could be one of the terms. Most words need no stemming then.
    initials: [bool; 256],
}

impl Matcher {
    pub fn new(query: Query) -> Matcher {
        let mut initials = [!query.language.is_plain(); 256];
        for initial in query.terms.iter().map(|term| term.text.as_bytes()[0]) {
            (initials[usize::from(initial)], initials[usize::from(initial.to_ascii_uppercase())]) = (true, true);
        }
        let found = vec![Occurrences::default(); query.terms.len()];
        Matcher { analyzer: Analyzer::new(query.language), query, found, initials }
    }

    /// `None` if the text does not match.
    pub fn rank(&mut self, text: &str) -> Option<f64> {
        for found in &mut self.found {
            found.count = 0;
            found.positions.clear();
        }
        let mut position = 0;
        for word in words(text) {
            if self.initials[usize::from(word.as_bytes()[0])] || !word.is_ascii() {
                let term = self.analyzer.term(word);
                if let Some(number) = self.query.terms.iter().position(|sought| sought.text == term) {
                    self.found[number].count += 1;
                    self.found[number].positions.push(position);
                }
            }
            position += 1;
        }
        self.query.holds(&self.found).then(|| self.query.rank(&self.found, position))
    }
}
