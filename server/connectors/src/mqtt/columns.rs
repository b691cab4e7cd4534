//! The columns of a message. They are cut from it as it is read, so a change of them applies to stored messages too.

use std::cell::OnceCell;

use keyway_catalog::definition::{Field, FileOptions, Located, Topic};
use keyway_protocol::{Column, Result, SqlState, Type, fold, same_name};
use regex::{Captures, Regex};

use crate::cells::{Builder, Cell, Form, Notation};
use crate::inbox::{Message, RECEIVED};
use crate::json_path::{Json, Path};

/// Every table is offered the levels `t0` to this one, and may declare later ones.
const LAST_LEVEL: usize = 5;

pub enum Cut {
    Topic,
    /// Of the topic, from 0.
    Level(usize),
    Text,
    Payload,
    Received,
    Redelivered,
    /// Between delimiters, from 0.
    Pieces(usize, usize),
    /// Of the pattern.
    Group(usize),
    Json(Path),
}

pub struct Columns {
    pub all: Vec<(Column, Cut)>,
    pub expiry: Option<u32>,
    /// One for each of `all`.
    notations: Vec<Notation>,
    delimiter: String,
    pattern: Option<Regex>,
}

/// One message, which is taken apart once and only as far as its columns need.
pub struct Parts<'a> {
    columns: &'a Columns,
    message: Message<'a>,
    text: Option<&'a str>,
    groups: OnceCell<Option<Captures<'a>>>,
    json: OnceCell<Option<Json<'a>>>,
}

impl Cut {
    pub fn needs_payload(&self) -> bool {
        !matches!(self, Cut::Topic | Cut::Level(_) | Cut::Received | Cut::Redelivered)
    }
}

impl Columns {
    /// What is cut out has the type that is expected of it, or else is text.
    pub fn new(topic: &Topic, expected: &[Column]) -> Result<Columns> {
        let declared = |name: &str| expected.iter().find(|column| same_name(&column.name, name));
        let cut = |name: &str, cut| (declared(name).cloned().unwrap_or_else(|| Column::new(name, Type::Text)), cut);
        let given = |name, ty, cut| (Column { nullable: false, ..Column::new(name, ty) }, cut);
        let later = expected.iter().filter_map(|column| fold(&column.name).strip_prefix('t')?.parse().ok());
        let levels = (0..=LAST_LEVEL).chain(later.filter(|level| *level > LAST_LEVEL));
        let mut all = vec![given("topic", Type::Text, Cut::Topic)];
        all.extend(levels.map(|level| cut(&format!("t{level}"), Cut::Level(level))));
        all.extend([
            cut("message", Cut::Text),
            given("payload", Type::Binary, Cut::Payload),
            given(RECEIVED, Type::TimestampTz, Cut::Received),
            given("msg_redelivered", Type::Boolean, Cut::Redelivered),
        ]);

        // Payloads often have a field named `message` or `topic`, which then takes that column's place.
        let mut add = |name: &str, new: Cut, place: &str| {
            let known = all.extract_if(.., |(column, _)| same_name(&column.name, name)).next();
            if let Some((_, Cut::Received | Cut::Pieces(..) | Cut::Group(_) | Cut::Json(_))) = known {
                return Err(Located::new((), place).error(format!("there is a column {name:?} already")));
            }
            all.push(cut(name, new));
            Ok(())
        };
        let pattern = topic.pattern.as_ref().map(|text| Regex::new(text).map_err(|why| text.error(why))).transpose()?;
        for (pattern, written) in pattern.iter().zip(&topic.pattern) {
            let mut named = pattern.capture_names().enumerate().filter_map(|(group, name)| Some((group, name?)));
            named.try_for_each(|(group, name)| add(name, Cut::Group(group), written.place()))?;
        }
        for (name, field) in &topic.fields {
            let new = match &**field {
                Field::Pieces { first, last } => Cut::Pieces(*first as usize - 1, *last as usize - 1),
                Field::JsonPath(path) => Cut::Json(Path::parse(path).map_err(|why| field.error(why))?),
            };
            add(name, new, field.place())?;
        }

        let is_certain = |cut: &Cut| matches!(cut, Cut::Topic | Cut::Payload | Cut::Received | Cut::Redelivered);
        if let Some((column, _)) = all.iter().find(|(column, cut)| !column.nullable && !is_certain(cut)) {
            let message = format!("column {:?} cannot be NOT NULL, since a message may lack it", column.name);
            return Err(SqlState::BAD_CONFIGURATION.error(message));
        }
        let mut notations = vec![Notation::plain(true); all.len()];
        for (name, format) in &topic.date_formats {
            let place = all.iter().position(|(column, _)| same_name(&column.name, name));
            let options = FileOptions { date_format: Some(format.clone()), round: true, ..FileOptions::default() };
            notations[place.ok_or_else(|| format.error("the source has no such column"))?] = Notation::new(&options)?;
        }
        Ok(Columns { all, expiry: topic.expiry, notations, delimiter: topic.delimiter.clone(), pattern })
    }

    pub fn notation(&self, place: usize) -> &Notation {
        &self.notations[place]
    }
}

impl<'a> Parts<'a> {
    pub fn new(columns: &'a Columns, message: Message<'a>) -> Parts<'a> {
        let (text, groups, json) = (str::from_utf8(message.payload).ok(), OnceCell::new(), OnceCell::new());
        Parts { columns, message, text, groups, json }
    }

    /// What is not there, or does not fit its column, is NULL: no publisher can make a table unreadable.
    pub fn push(&self, cut: &Cut, builder: &mut Builder) -> Result<()> {
        let topic = || str::from_utf8(self.message.topic).ok();
        let whole = |text: Option<&'a str>| text.map(|text| Cell::new(text, Form::Quoted));
        let cell = match cut {
            // The reader has an array of these.
            Cut::Received => return Ok(()),
            Cut::Payload => {
                return builder.push_value(&self.message.payload.into()).or_else(|_| builder.push(&Cell::NULL));
            }
            Cut::Redelivered => whole(Some(if self.message.redelivered { "true" } else { "false" })),
            Cut::Topic => whole(topic()),
            Cut::Level(level) => whole(topic().and_then(|topic| topic.split('/').nth(*level))),
            Cut::Text => whole(self.text),
            Cut::Pieces(first, last) => self.pieces(*first, *last).map(|text| Cell::new(text.trim_ascii(), Form::Bare)),
            Cut::Group(group) => {
                let groups = self.groups.get_or_init(|| self.columns.pattern.as_ref()?.captures(self.text?));
                whole(groups.as_ref().and_then(|groups| Some(groups.get(*group)?.as_str())))
            }
            Cut::Json(path) => {
                let json = self.json.get_or_init(|| Json::parse(self.text?).ok());
                json.as_ref().and_then(|json| path.cell(json).ok())
            }
        };
        builder.push(&cell.unwrap_or(Cell::NULL)).or_else(|_| builder.push(&Cell::NULL))
    }

    fn pieces(&self, first: usize, last: usize) -> Option<&'a str> {
        let delimiter = &*self.columns.delimiter;
        let rest = self.text?.splitn(first + 1, delimiter).nth(first)?;
        let mut ends = rest.match_indices(delimiter).map(|(at, _)| at).chain([rest.len()]);
        Some(&rest[..ends.nth(last - first)?])
    }
}
