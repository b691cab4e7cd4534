//! Reads the statements that define things.

use sqlparser::ast::Value;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::reader::{self, Reader, Result, quoted};
use super::{Definition, Existing, Kind, Name, NewIndex, Object};

const KINDS: [Kind; 6] = [Kind::Table, Kind::Index, Kind::View, Kind::Function, Kind::Schema, Kind::Connection];

pub(crate) fn read(
    parser: &mut Parser,
    text: &str,
) -> std::result::Result<keyway_protocol::Result<Definition>, ParserError> {
    reader::run(parser, text, |reader| match () {
        () if reader.takes("create") => reader.create(),
        () if reader.takes("drop") => reader.removal(),
        () if reader.takes("alter table") => reader.alter(),
        () => reader.refuse("only a table, a user or a role can be altered; drop anything else, and create it again"),
    })
}

impl Reader<'_, '_> {
    fn kind(&mut self) -> Result<Kind> {
        match KINDS.into_iter().find(|kind| self.takes(&kind.to_string())) {
            Some(kind) => Ok(kind),
            None => self.refuse(
                "Keyway creates and drops a TABLE, INDEX, VIEW, FUNCTION, SCHEMA, CONNECTION, USER, ROLE or TOKEN",
            ),
        }
    }

    fn name_of(&mut self, kind: Kind) -> Result<Name> {
        if kind == Kind::Schema { Ok(Name { tablespace: None, name: self.word()? }) } else { self.name() }
    }

    fn create(&mut self) -> Result<Definition> {
        let (replaces, unique) = (self.takes("or replace"), self.sees("unique index") && self.takes("unique"));
        let kind = self.kind()?;
        let existing = match replaces {
            true if matches!(kind, Kind::View | Kind::Function | Kind::Connection) => Existing::Replace,
            true => return self.refuse("OR REPLACE goes with a view, a function or a connection"),
            false if self.takes("if not exists") => Existing::Keep,
            false => Existing::Refuse,
        };
        self.refuse_any(&["concurrently", "authorization"])?;
        if kind == Kind::Index {
            let index = if self.sees("on") { None } else { Some(self.word()?) };
            self.expect("on")?;
            let name = self.name()?;
            self.takes("using btree");
            self.refuse_any(&["using"])?;
            let object = Object::Index(NewIndex { name: index, columns: self.indexed()?, unique });
            return Ok(Definition::Create { name, existing, object });
        }
        let name = self.name_of(kind)?;
        let object = match kind {
            Kind::Table => Object::Table(self.table()?),
            Kind::View => Object::View(self.view(&name.name)?),
            Kind::Function => Object::Function(self.written(Self::function)?),
            Kind::Connection => Object::Connection(self.connection()?),
            Kind::Schema | Kind::Index => Object::Schema,
        };
        Ok(Definition::Create { name, existing, object })
    }

    fn removal(&mut self) -> Result<Definition> {
        let kind = self.kind()?;
        let if_exists = self.takes("if exists");
        let names = self.list(|reader| {
            let name = reader.name_of(kind)?;
            // A name has one function, so its arguments tell nothing more.
            if kind == Kind::Function && reader.sees_token(Token::LParen) {
                reader.arguments()?;
            }
            Ok(name)
        })?;
        Ok(Definition::Drop { kind, names, if_exists, cascade: self.cascades() })
    }

    fn view(&mut self, name: &str) -> Result<String> {
        let labels = if self.sees_token(Token::LParen) { self.bracketed(Self::word)? } else { Vec::new() };
        self.expect("as")?;
        let query = self.written(|reader| Ok(reader.parser.parse_query()?))?;
        self.refuse_any(&["with check option"])?;
        let labels = Vec::from_iter(labels.iter().map(|label| quoted(label))).join(", ");
        Ok(if labels.is_empty() { query } else { format!("SELECT * FROM ({query}) AS {} ({labels})", quoted(name)) })
    }

    fn connection(&mut self) -> Result<Vec<(String, Value)>> {
        self.expect("url")?;
        let mut properties = vec![("url".into(), self.setting()?)];
        if self.takes("with") {
            properties.extend(self.bracketed(|reader| {
                let name = reader.word()?.to_lowercase();
                reader.parser.expect_token(&Token::Eq)?;
                Ok((name, reader.setting()?))
            })?);
        }
        Ok(properties)
    }

    fn setting(&mut self) -> Result<Value> {
        let value = match self.parser.peek_token().token {
            Token::SingleQuotedString(text) => Value::SingleQuotedString(text),
            Token::Number(digits, _) => Value::Number(digits, false),
            Token::Placeholder(name) => Value::Placeholder(name),
            _ if self.sees("true") || self.sees("false") => Value::Boolean(self.sees("true")),
            _ => return self.expected("text in single quotes, a number, TRUE or FALSE"),
        };
        self.parser.advance_token();
        Ok(value)
    }
}
