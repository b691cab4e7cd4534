//! Takes cells out of JSON by paths (RFC 9535). Values stay as they are written, so that no digit is lost.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashMap;
use std::fmt;

use keyway_protocol::{Error, Result, SqlState, fold};
use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json_path::{JsonPath, PathElement};

use crate::cells::{Cell, JsonText, is_alike, shown};

/// An object with more members than this is searched through an index.
const FEW: usize = 32;
/// The library parses paths by recursion, and backtracks at each level.
const MAX_PATH: usize = 1000;
const MAX_NESTING: usize = 8;

/// A valid JSON value. Only what a path leads through is taken apart, and that once.
pub struct Json<'a> {
    text: &'a str,
    inside: OnceCell<Box<Inside<'a>>>,
}

#[derive(Default)]
struct Inside<'a> {
    /// Of an object's members. An array has none.
    names: Vec<Cow<'a, str>>,
    values: Vec<Json<'a>>,
    places: OnceCell<HashMap<String, Vec<usize>>>,
}

#[derive(Clone, Debug)]
pub struct Path {
    text: String,
    /// The names and indexes that it begins with, which are followed without the library's tree.
    steps: Vec<Step>,
    rest: Rest,
}

#[derive(Clone, Debug)]
enum Step {
    Name(String),
    /// A name that may be in another case.
    Column(String),
    Index(usize),
}

#[derive(Clone, Debug)]
enum Rest {
    Nothing,
    /// `[*]`
    All,
    /// The whole path again.
    Query(JsonPath),
}

fn invalid(why: impl fmt::Display) -> Error {
    SqlState::INVALID_TEXT.error(format!("the JSON is not valid: {why}"))
}

impl<'a> Json<'a> {
    pub fn parse(text: &'a str) -> Result<Json<'a>> {
        // To take it apart is to check it.
        let inside = Box::new(Inside::of(text)?).into();
        Ok(Json { text: text.trim_ascii(), inside })
    }

    fn new(raw: &'a RawValue) -> Json<'a> {
        Json { text: raw.get(), inside: OnceCell::new() }
    }

    /// The same value, with nothing of it taken apart.
    pub fn whole(&self) -> Json<'a> {
        Json { text: self.text, inside: OnceCell::new() }
    }

    /// As it is written.
    pub fn text(&self) -> &'a str {
        self.text
    }

    pub fn cell(&self) -> Result<Cell<'a>> {
        Cell::of_json(self.text()).ok_or_else(|| invalid("a string holds half of a surrogate pair"))
    }

    /// An object's keys.
    pub fn names(&self) -> Result<&[Cow<'a, str>]> {
        Ok(&self.inside()?.names)
    }

    /// An array's items, or an object's values.
    fn values(&self) -> Result<Vec<Json<'a>>> {
        match self.inside.get() {
            Some(inside) => Ok(inside.values.iter().map(Json::whole).collect()),
            None => Ok(Inside::of(self.text)?.values),
        }
    }

    fn inside(&self) -> Result<&Inside<'a>> {
        match self.inside.get() {
            Some(inside) => Ok(inside),
            None => Inside::of(self.text()).map(|inside| &**self.inside.get_or_init(|| inside.into())),
        }
    }

    fn item(&self, index: usize) -> Result<Option<&Json<'a>>> {
        Ok(self.inside()?.values.get(index).filter(|_| self.text().starts_with('[')))
    }

    fn member(&self, name: &str, any_case: bool) -> Result<Option<&Json<'a>>> {
        let inside = self.inside()?;
        let place = match inside.only(name, |own| own == name)? {
            None if any_case => inside.only(name, |own| is_alike(own, name))?,
            exact => exact,
        };
        Ok(place.map(|place| &inside.values[place]))
    }
}

impl<'a> Inside<'a> {
    fn of(text: &'a str) -> Result<Inside<'a>> {
        let mut reader = serde_json::Deserializer::from_str(text);
        let inside = match text.trim_ascii_start().starts_with(['{', '[']) {
            true => reader.deserialize_any(Inside::default()),
            false => IgnoredAny::deserialize(&mut reader).map(|_| Inside::default()),
        };
        inside.and_then(|inside| reader.end().map(|()| inside)).map_err(invalid)
    }

    /// The place of the one key that passes, among those that may be `name` in some case.
    fn only(&self, name: &str, passes: impl Fn(&str) -> bool) -> Result<Option<usize>> {
        let index = || {
            let mut places = HashMap::<_, Vec<_>>::new();
            self.names.iter().zip(0..).for_each(|(name, place)| places.entry(fold(name)).or_default().push(place));
            places
        };
        let (all, indexed) = match self.names.len() {
            count @ ..=FEW => (0..count, None),
            _ => (0..0, self.places.get_or_init(index).get(&fold(name))),
        };
        let mut found = all.chain(indexed.into_iter().flatten().copied()).filter(|place| passes(&self.names[*place]));
        match (found.next(), found.next()) {
            (first, None) => Ok(first),
            _ => Err(SqlState::INVALID_TEXT.error(format!("the key {} comes twice in an object", shown(name)))),
        }
    }
}

impl<'a> Visitor<'a> for Inside<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut array: A) -> Result<Self, A::Error> {
        while let Some(item) = array.next_element()? {
            self.values.push(Json::new(item));
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut object: A) -> Result<Self, A::Error> {
        (self.names, self.values) = (Vec::with_capacity(8), Vec::with_capacity(8));
        while let Some((JsonText(name), value)) = object.next_entry()? {
            self.names.push(name);
            self.values.push(Json::new(value));
        }
        Ok(self)
    }
}

impl Path {
    /// The error leaves the place to the caller.
    pub fn parse(text: &str) -> Result<Path, String> {
        let depths = text.chars().scan(0usize, |depth, letter| {
            *depth = (*depth + usize::from("[(".contains(letter))).saturating_sub("])".contains(letter).into());
            Some(*depth)
        });
        if text.len() > MAX_PATH || depths.max() > Some(MAX_NESTING) {
            return Err(format!("a JSON path has at most {MAX_PATH} bytes, and brackets {MAX_NESTING} deep"));
        }
        let query = JsonPath::parse(text)
            .map_err(|why| format!("{} is not a JSON path such as \"$.items[0].name\": {why}", shown(text)))?;
        let (mut steps, mut rest) = (Vec::new(), &text[1..]);
        while let Some((step, after)) = Step::at_start_of(rest) {
            steps.push(step);
            rest = after;
        }
        let rest = match rest {
            "" => Rest::Nothing,
            "[*]" | ".*" => Rest::All,
            _ => Rest::Query(query),
        };
        Ok(Path { text: text.into(), steps, rest })
    }

    /// The member that has a column's name, in that case or else in another.
    pub fn column(name: &str) -> Path {
        Path { text: name.into(), steps: vec![Step::Column(name.into())], rest: Rest::Nothing }
    }

    /// Whether it consists of plain names and indexes, and so names one place.
    fn is_plain(&self) -> bool {
        matches!(self.rest, Rest::Nothing)
    }

    /// The value that it leads to, ready for a column's builder: NULL if there is none, and an error if several.
    pub fn cell<'a>(&self, json: &Json<'a>) -> Result<Cell<'a>> {
        Ok(self.value(json)?.unwrap_or(Cell::NULL))
    }

    /// Like [`Self::cell`], but tells a value that is absent from a `null`.
    pub fn value<'a>(&self, json: &Json<'a>) -> Result<Option<Cell<'a>>> {
        if self.is_plain() {
            return self.start(json)?.map(Json::cell).transpose();
        }
        match &self.all(json)?.unwrap_or_default()[..] {
            several @ [_, _, ..] => {
                Err(SqlState::TOO_MANY_ROWS.error(format!("{self} matches {} values, not one", several.len())))
            }
            found => found.first().map(Json::cell).transpose(),
        }
    }

    /// Every match, or the items of the one array that it names. `None` if there is no place for any.
    pub fn rows<'a>(&self, json: &Json<'a>) -> Result<Option<Vec<Json<'a>>>> {
        match self.start(json)?.filter(|_| self.is_plain()) {
            // Many services put it there beside a complaint.
            Some(only) if only.text == "null" => Ok(None),
            Some(list) if list.text.starts_with('[') => list.values().map(Some),
            _ => self.all(json),
        }
    }

    /// Every match. `None` if not even the names and indexes that it begins with lead to a place for one.
    fn all<'a>(&self, json: &Json<'a>) -> Result<Option<Vec<Json<'a>>>> {
        let Some(start) = self.start(json)? else { return Ok(None) };
        let query = match &self.rest {
            Rest::Nothing => return Ok(Some(vec![start.whole()])),
            _ if !start.text().starts_with(['[', '{']) => return Ok(None),
            Rest::All => return start.values().map(Some),
            Rest::Query(query) => query,
        };
        // The library's tree rounds numbers, so it only says where the matches are.
        let (tree, mut found) = (serde_json::from_str(json.text()).map_err(invalid)?, Vec::new());
        for place in query.query_located(&tree).locations() {
            let value = place.iter().try_fold(json, |json, step| {
                let next = match step {
                    PathElement::Name(name) => json.member(name, false),
                    PathElement::Index(index) => json.item(*index),
                };
                next.map(|next| next.expect("both trees are of one text"))
            });
            found.push(value?.whole());
        }
        Ok(Some(found))
    }

    fn start<'j, 'a>(&self, mut json: &'j Json<'a>) -> Result<Option<&'j Json<'a>>> {
        for step in &self.steps {
            let next = match step {
                Step::Name(name) => json.member(name, false),
                Step::Column(name) => json.member(name, true),
                Step::Index(index) => json.item(*index),
            };
            let Some(next) = next? else { return Ok(None) };
            json = next;
        }
        Ok(Some(json))
    }
}

impl Step {
    /// `.name`, `['name']` or `[0]` in a valid path, and what follows it.
    fn at_start_of(path: &str) -> Option<(Step, &str)> {
        if let Some(rest) = path.strip_prefix('.') {
            let (name, rest) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
            let is_name = !name.is_empty() && name.chars().all(|letter| letter == '_' || letter.is_alphanumeric());
            return is_name.then(|| (Step::Name(name.into()), rest));
        }
        let (inner, rest) = path.strip_prefix('[')?.split_once(']')?;
        match inner.strip_prefix('\'').and_then(|name| name.strip_suffix('\'')) {
            Some(name) => (!name.contains(['\'', '\\'])).then(|| (Step::Name(name.into()), rest)),
            None => Some((Step::Index(inner.parse().ok()?), rest)),
        }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
