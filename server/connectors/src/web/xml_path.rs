//! The little of XPath that names the rows and the values of an XML reply.

use std::borrow::Cow;
use std::sync::LazyLock;

use keyway_protocol::{Result, SqlState};
use regex::Regex;
use roxmltree::Attribute;

use crate::cells::{Cell, Form, is_alike, shown};

type Element<'a> = roxmltree::Node<'a, 'a>;

const SCHEMA_INSTANCE: &str = "http://www.w3.org/2001/XMLSchema-instance";

static STEP: LazyLock<Regex> = LazyLock::new(|| {
    let (name, value) = (r"[\w.:-]+", r#"'([^']*)'|"([^"]*)""#);
    Regex::new(&format!(r"^(@?)({name}|\*)(?:\[(?:([1-9][0-9]{{0,8}})|@({name})\s*=\s*(?:{value}))\])?(/|$)"))
        .expect("it is valid")
});

pub struct Path {
    text: String,
    start: Start,
    steps: Vec<Step>,
}

#[derive(Clone, Copy, PartialEq)]
enum Start {
    Here,
    /// `/`
    Root,
    /// `//`
    Anywhere,
    /// The attribute or the child that is named as the text, in any case.
    Column,
}

struct Step {
    is_attribute: bool,
    name: String,
    /// From 1.
    place: Option<usize>,
    /// An attribute and its value.
    having: Option<(String, String)>,
}

#[derive(Clone, Copy)]
pub enum Part<'a> {
    Element(Element<'a>),
    Attribute(Element<'a>, Attribute<'a, 'a>),
}

/// An element's attributes and children.
pub fn parts(element: Element<'_>) -> impl Iterator<Item = Part<'_>> {
    let attributes = element.attributes().map(move |attribute| Part::Attribute(element, attribute));
    attributes.chain(element.children().filter(Element::is_element).map(Part::Element))
}

impl<'a> Part<'a> {
    /// Without its prefix.
    pub fn name(&self) -> &'a str {
        match self {
            Part::Element(element) => element.tag_name().name(),
            Part::Attribute(_, attribute) => attribute.name(),
        }
    }

    /// A name without a prefix is that of any namespace, and a prefix is the reply's own.
    fn is_named(&self, name: &str) -> bool {
        let Some((prefix, local)) = name.split_once(':') else { return name == "*" || name == self.name() };
        let (element, namespace) = match self {
            Part::Element(element) => (element, element.tag_name().namespace()),
            Part::Attribute(element, attribute) => (element, attribute.namespace()),
        };
        let meant =
            || if prefix == "xml" { Some(roxmltree::NS_XML_URI) } else { element.lookup_namespace_uri(Some(prefix)) };
        local == self.name() && namespace.is_some() && namespace == meant()
    }

    fn element(self) -> Option<Element<'a>> {
        if let Part::Element(element) = self { Some(element) } else { None }
    }

    fn cell(self) -> Cell<'a> {
        let text = match self {
            Part::Attribute(_, attribute) => attribute.value().into(),
            Part::Element(element) if matches!(element.attribute((SCHEMA_INSTANCE, "nil")), Some("true" | "1")) => {
                return Cell::NULL;
            }
            Part::Element(element) => {
                let texts = element.descendants().filter(Element::is_text).filter_map(|node| node.text());
                texts.fold(Cow::Borrowed(""), |all, text| all + text)
            }
        };
        Cell::new(text, Form::Quoted)
    }
}

impl Step {
    fn from<'a>(&self, element: Element<'a>) -> impl Iterator<Item = Part<'a>> {
        let has = |part: &Part, (name, value): &(String, String)| {
            let is_it = |own: Part| own.element().is_none() && own.is_named(name) && own.cell().text == *value;
            part.element().is_some_and(|element| parts(element).any(is_it))
        };
        let passes = move |part: &Part| {
            part.element().is_none() == self.is_attribute
                && part.is_named(&self.name)
                && self.having.as_ref().is_none_or(|having| has(part, having))
        };
        let (skipped, taken) = self.place.map_or((0, usize::MAX), |place| (place - 1, 1));
        parts(element).filter(passes).skip(skipped).take(taken)
    }
}

impl Path {
    pub fn parse(text: &str) -> Result<Path, String> {
        let wrong =
            || format!("{} is not an XML path such as \"/feed/entry\" or \"link[@rel='next']/@href\"", shown(text));
        let starts = [("//", Start::Anywhere), ("/", Start::Root), ("./", Start::Here), ("", Start::Here)];
        let (mut rest, start) =
            starts.iter().find_map(|(mark, start)| Some((text.strip_prefix(mark)?, *start))).expect("one is empty");
        let mut steps = Vec::<Step>::new();
        if text == "." {
            return Ok(Path { text: text.into(), start, steps });
        }
        loop {
            let is_step = |step: &regex::Captures| !step[2].starts_with('.') && !step[2].contains("::");
            let step = STEP.captures(rest).filter(is_step).ok_or_else(wrong)?;
            let having = step.get(4).zip(step.get(5).or(step.get(6)));
            steps.push(Step {
                is_attribute: !step[1].is_empty(),
                name: step[2].into(),
                place: step.get(3).and_then(|place| place.as_str().parse().ok()),
                having: having.map(|(name, value)| (name.as_str().into(), value.as_str().into())),
            });
            rest = &rest[step[0].len()..];
            match (step[1].is_empty(), step[7].is_empty()) {
                (_, true) => break,
                (false, false) => return Err(wrong()),
                (true, false) => {}
            }
        }
        Ok(Path { text: text.into(), start, steps })
    }

    pub fn column(name: &str) -> Path {
        Path { text: name.into(), start: Start::Column, steps: Vec::new() }
    }

    /// Whether it names the same parts from every element.
    pub fn is_absolute(&self) -> bool {
        matches!(self.start, Start::Root | Start::Anywhere)
    }

    fn follow<'a>(&self, from: Element<'a>, steps: &[Step]) -> Vec<Part<'a>> {
        let mut found = match self.start {
            Start::Here | Start::Column => vec![Part::Element(from)],
            Start::Root => vec![Part::Element(from.document().root())],
            Start::Anywhere => from.document().descendants().map(Part::Element).collect(),
        };
        for step in steps {
            found = found.into_iter().filter_map(Part::element).flat_map(|element| step.from(element)).collect();
        }
        found
    }

    /// `None` if there is nothing that could be their parent.
    pub fn elements<'a>(&self, from: Element<'a>) -> Result<Option<Vec<Element<'a>>>> {
        let Some((_, parents)) = self.steps.split_last().filter(|(last, _)| !last.is_attribute) else {
            return Err(SqlState::BAD_CONFIGURATION.error(format!("rows are elements, and {} names none", self.text)));
        };
        let found = Vec::from_iter(self.follow(from, &self.steps).into_iter().filter_map(Part::element));
        // A document has its one element, so one of another name is no empty list.
        let is_root = parents.is_empty() && self.start != Start::Anywhere;
        // Words in the place of a list are a complaint.
        let has_words = |node: Element| node.is_text() && node.text().is_some_and(|text| !text.trim().is_empty());
        let is_list = |parent: Part| parent.element().is_some_and(|parent| !parent.children().any(has_words));
        let has_list = || !is_root && self.follow(from, parents).into_iter().any(is_list);
        Ok(Some(found).filter(|found| !found.is_empty() || has_list()))
    }

    pub fn value<'a>(&self, from: Element<'a>) -> Result<Option<Cell<'a>>> {
        let name = &*self.text;
        if self.start != Start::Column {
            return self.only(self.follow(from, &self.steps).into_iter());
        }
        match self.only(parts(from).filter(|part| part.name() == name))? {
            None => self.only(parts(from).filter(|part| is_alike(part.name(), name))),
            exact => Ok(exact),
        }
    }

    fn only<'a>(&self, mut found: impl Iterator<Item = Part<'a>>) -> Result<Option<Cell<'a>>> {
        match (found.next(), found.count()) {
            (first, 0) => Ok(first.map(Part::cell)),
            (_, more) => {
                let advice = "choose one in `fields`, as with [1] or [@rel='next']";
                Err(SqlState::TOO_MANY_ROWS.error(format!("{} matches {} values; {advice}", self.text, more + 1)))
            }
        }
    }
}
