//! Reads what `CREATE TABLE` and `ALTER TABLE` say of columns and constraints.

use sqlparser::ast::DataType;
use sqlparser::dialect::{Dialect, PostgreSqlDialect, Precedence};
use sqlparser::tokenizer::Token;

use super::reader::{Reader, Result};
use super::{Alteration, Definition, Filling, Generated, NewColumn, NewIndex, NewTable};

const UNENFORCED: [&str; 7] = ["check", "foreign key", "references", "exclude", "deferrable", "initially", "nulls not"];
const ALTERATIONS: &str = "ALTER TABLE takes one of RENAME, ADD COLUMN, DROP COLUMN, ALTER COLUMN with SET DEFAULT or \
                           DROP DEFAULT, ADD UNIQUE and DROP CONSTRAINT; for more, copy the table with CREATE TABLE AS";

impl Reader<'_, '_> {
    pub fn table(&mut self) -> Result<NewTable> {
        let (mut table, mut labels) = (NewTable::default(), Vec::new());
        if self.sees_token(Token::LParen) {
            match self.parser.peek_nth_token_ref(2).token {
                Token::Comma | Token::RParen => labels = self.bracketed(Self::word)?,
                _ => _ = self.bracketed(|reader| reader.element(&mut table))?,
            }
        }
        if self.takes("with") {
            self.parser.expect_token(&Token::LParen)?;
            self.expect("connection")?;
            self.parser.expect_token(&Token::Eq)?;
            table.connection = Some(self.parser.parse_identifier()?.value);
            self.parser.expect_token(&Token::RParen)?;
        }
        self.refuse_any(&["inherits", "partition", "tablespace", "on commit"])?;
        if table.columns.is_empty() {
            if !table.primary_key.is_empty() || !table.unique.is_empty() || !self.takes("as") {
                return self.expected("columns with their types, or AS and a query");
            }
            let query = self.parser.parse_query()?;
            let with_data = self.takes("with data") || !self.takes("with no data");
            table.filling = Some(Filling { labels, query, with_data });
        }
        Ok(table)
    }

    fn element(&mut self, table: &mut NewTable) -> Result<()> {
        self.refuse_any(&["like"])?;
        if !self.sees_constraint() {
            let column = self.column(table)?;
            table.columns.push(column);
        } else if !self.constraint(table, None)? {
            return self.expected("PRIMARY KEY or UNIQUE");
        }
        self.refuse_any(&UNENFORCED)
    }

    fn sees_constraint(&self) -> bool {
        ["constraint", "primary key", "unique", "check", "foreign key", "exclude using"].iter().any(|it| self.sees(it))
    }

    /// A key, of `column` or of those that it lists. False if there is none.
    fn constraint(&mut self, table: &mut NewTable, column: Option<&str>) -> Result<bool> {
        let name = if self.takes("constraint") { Some(self.word()?) } else { None };
        self.refuse_any(&UNENFORCED)?;
        let columns = |reader: &mut Self| column.map_or_else(|| reader.indexed(), |column| Ok(vec![column.into()]));
        if self.sees("primary key") && !table.primary_key.is_empty() {
            return self.expected("only one PRIMARY KEY");
        } else if self.takes("primary key") {
            table.primary_key = columns(self)?;
        } else if self.takes("unique") {
            self.refuse_any(&UNENFORCED)?;
            table.unique.push(NewIndex { name, columns: columns(self)?, unique: true });
        } else {
            return Ok(name.is_some() && column.is_some());
        }
        Ok(true)
    }

    /// The columns of an index, which serves both directions.
    pub fn indexed(&mut self) -> Result<Vec<String>> {
        let columns = self.bracketed(|reader| {
            let column = if reader.sees_token(Token::LParen) { String::new() } else { reader.word()? };
            if reader.sees_token(Token::LParen) {
                return reader.refuse("an index on an expression is not supported");
            }
            _ = reader.takes("asc") || reader.takes("desc");
            Ok(column)
        })?;
        self.refuse_any(&["include", "where", "nulls not"]).map(|()| columns)
    }

    fn column(&mut self, table: &mut NewTable) -> Result<NewColumn> {
        let name = self.word()?;
        let serials = [
            (["smallserial", "serial2"], DataType::SmallInt(None)),
            (["serial", "serial4"], DataType::Int(None)),
            (["bigserial", "serial8"], DataType::BigInt(None)),
        ];
        let (ty, generated) = match serials.into_iter().find(|(names, _)| names.iter().any(|name| self.takes(name))) {
            Some((_, ty)) => (ty, Some(Generated::ByDefault)),
            None => (self.parser.parse_data_type()?, None),
        };
        let (mut column, mut said_null) = (NewColumn { name, ty, not_null: false, default: None, generated }, false);
        loop {
            let is_filled = column.default.is_some() || column.generated.is_some();
            if is_filled && (self.sees("default") || self.sees("generated")) {
                return self.expected("only one of DEFAULT, GENERATED and SERIAL");
            } else if said_null && self.sees("not null") || column.not_null && self.sees("null") {
                return self.expected("only one of NULL and NOT NULL");
            } else if self.takes("not null") {
                column.not_null = true;
            } else if self.takes("null") {
                said_null = true;
            } else if self.takes("default") {
                column.default = Some(self.default()?);
            } else if self.takes("generated always as identity") {
                column.generated = Some(self.identity(Generated::Always)?);
            } else if self.takes("generated by default as identity") {
                column.generated = Some(self.identity(Generated::ByDefault)?);
            } else if self.sees("generated") {
                return self.refuse("a computed column is not supported; define a view");
            } else if !self.constraint(table, Some(&column.name))? {
                return self.refuse_any(&["collate"]).map(|()| column);
            }
        }
    }

    fn identity(&self, generated: Generated) -> Result<Generated> {
        match self.sees_token(Token::LParen) {
            true => self.refuse("an identity takes no options: it counts up from 1"),
            false => Ok(generated),
        }
    }

    /// It ends before `NOT NULL`.
    fn default(&mut self) -> Result<String> {
        self.written(|reader| Ok(reader.parser.parse_subexpr(PostgreSqlDialect {}.prec_value(Precedence::Is))?))
    }

    pub fn alter(&mut self) -> Result<Definition> {
        let if_exists = self.takes("if exists");
        self.takes("only");
        let (table, alteration) = (self.name()?, self.alteration()?);
        if self.sees_token(Token::Comma) {
            return self.refuse("ALTER TABLE makes one change at a time");
        }
        Ok(Definition::Alter { table, if_exists, alteration })
    }

    fn alteration(&mut self) -> Result<Alteration> {
        Ok(if self.takes("rename to") {
            Alteration::Rename(self.word()?)
        } else if !self.sees("rename constraint") && self.takes("rename") {
            self.takes("column");
            let from = self.word()?;
            Alteration::RenameColumn { from, to: self.expect("to").and_then(|()| self.word())? }
        } else if self.takes("drop constraint") {
            let (if_exists, name, _) = (self.takes("if exists"), self.word()?, self.cascades());
            Alteration::DropConstraint { name, if_exists }
        } else if self.takes("drop") {
            self.takes("column");
            Alteration::DropColumn { if_exists: self.takes("if exists"), name: self.word()?, cascade: self.cascades() }
        } else if self.takes("add") {
            self.addition()?
        } else if self.takes("alter") {
            self.takes("column");
            match self.word()? {
                column if self.takes("set default") => {
                    Alteration::SetDefault { column, default: Some(self.default()?) }
                }
                column if self.takes("drop default") => Alteration::SetDefault { column, default: None },
                _ => return self.refuse(ALTERATIONS),
            }
        } else {
            return self.refuse(ALTERATIONS);
        })
    }

    fn addition(&mut self) -> Result<Alteration> {
        let (mut added, if_not_exists) = (NewTable::default(), self.takes("column if not exists"));
        let if_not_exists = if_not_exists || !self.takes("column") && self.takes("if not exists");
        self.element(&mut added)?;
        match (added.columns.pop(), added.unique.pop()) {
            _ if !added.primary_key.is_empty() => self.refuse("a primary key cannot be added; add a UNIQUE constraint"),
            (Some(column), None) if column.generated.is_none() => Ok(Alteration::AddColumn { column, if_not_exists }),
            (None, Some(unique)) => Ok(Alteration::AddUnique(unique)),
            _ => self.refuse("a column that is added cannot be generated or UNIQUE; add the constraint afterwards"),
        }
    }
}
