//! Reads the statements about users, roles, tokens and grants.

use sqlparser::ast::Expr;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::Name;
use super::reader::{self, Reader, Result};

/// A user that is `None` is the session's own.
#[derive(Clone, Debug)]
pub enum Access {
    Create {
        name: String,
        is_role: bool,
        if_not_exists: bool,
        password: Option<Expr>,
    },
    Drop {
        names: Vec<String>,
        is_role: bool,
        if_exists: bool,
    },
    /// It may be NULL.
    SetPassword {
        user: Option<String>,
        password: Expr,
    },
    CreateToken {
        name: String,
        user: Option<String>,
        validity: Validity,
    },
    DropToken {
        name: String,
        user: Option<String>,
        if_exists: bool,
    },
    Grant {
        privileges: Vec<Privilege>,
        grantees: Vec<String>,
        revokes: bool,
    },
}

#[derive(Clone, Debug)]
pub enum Validity {
    Usual,
    Until(Box<Expr>),
    Forever,
}

#[derive(Clone, Debug)]
pub enum Privilege {
    Tablespace(Action, String),
    Table(Action, Name),
    Connection(Name),
    Role(String),
}

#[derive(Clone, Copy, Debug)]
pub enum Action {
    Read,
    Write,
    Admin,
}

pub(crate) fn read_access(
    parser: &mut Parser,
    text: &str,
) -> std::result::Result<keyway_protocol::Result<Access>, ParserError> {
    reader::run(parser, text, |reader| match () {
        () if reader.takes("grant") => reader.grant(false),
        () if reader.takes("revoke") => reader.grant(true),
        () if reader.takes("create user") => reader.create_account(false),
        () if reader.takes("create role") => reader.create_account(true),
        () if reader.takes("drop user") => reader.drop_accounts(false),
        () if reader.takes("drop role") => reader.drop_accounts(true),
        () if reader.takes("alter user") => {
            Ok(Access::SetPassword { user: reader.user()?, password: reader.password()? })
        }
        () if reader.takes("alter role") => reader.members(),
        () if reader.takes("create token") => reader.create_token(),
        () if reader.takes("drop token") => {
            let if_exists = reader.takes("if exists");
            Ok(Access::DropToken { name: reader.word()?, user: reader.bearer()?, if_exists })
        }
        () => reader.refuse("a token cannot be altered; drop it, and create another"),
    })
}

impl Reader<'_, '_> {
    fn user(&mut self) -> Result<Option<String>> {
        if self.takes("current_user") { Ok(None) } else { self.word().map(Some) }
    }

    fn bearer(&mut self) -> Result<Option<String>> {
        if self.takes("for") { self.user() } else { Ok(None) }
    }

    /// No expression, whose error might quote it.
    fn password(&mut self) -> Result<Expr> {
        self.takes("with");
        self.expect("password")?;
        let is_given =
            matches!(self.parser.peek_token_ref().token, Token::SingleQuotedString(_) | Token::Placeholder(_));
        match is_given || self.sees("null") {
            true => Ok(Expr::Value(self.parser.parse_value()?)),
            false => self.expected("a password in single quotes, a parameter or NULL"),
        }
    }

    fn create_account(&mut self, is_role: bool) -> Result<Access> {
        let (if_not_exists, name) = (self.takes("if not exists"), self.word()?);
        let password = match self.sees_token(Token::EOF) {
            true => None,
            false if is_role => return self.refuse("a role has only a name, and does not sign in; create a user"),
            false => Some(self.password()?),
        };
        Ok(Access::Create { name, is_role, if_not_exists, password })
    }

    fn drop_accounts(&mut self, is_role: bool) -> Result<Access> {
        let if_exists = self.takes("if exists");
        Ok(Access::Drop { names: self.list(Self::word)?, is_role, if_exists })
    }

    fn members(&mut self) -> Result<Access> {
        let (role, revokes) = (self.word()?, self.takes("drop user"));
        if !revokes && !self.takes("add user") {
            return self.expected("ADD USER or DROP USER");
        }
        Ok(Access::Grant { privileges: vec![Privilege::Role(role)], grantees: self.list(Self::word)?, revokes })
    }

    fn create_token(&mut self) -> Result<Access> {
        let (name, user) = (self.word()?, self.bearer()?);
        let validity = match () {
            () if self.takes("valid until") => Validity::Until(self.parser.parse_expr()?.into()),
            () if self.takes("valid forever") => Validity::Forever,
            () => Validity::Usual,
        };
        Ok(Access::CreateToken { name, user, validity })
    }

    fn grant(&mut self, revokes: bool) -> Result<Access> {
        let words = if self.takes("all privileges") { vec!["all".into()] } else { self.list(Self::word)? };
        let privileges = match self.takes("on") {
            true => self.privileges(&words, revokes)?,
            false => words.into_iter().map(Privilege::Role).collect(),
        };
        self.expect(if revokes { "from" } else { "to" })?;
        if self.sees("public") {
            return self.refuse("PUBLIC takes no grants; use a role, or public = true in the tablespace file");
        }
        let grantees = self.list(Self::word)?;
        self.refuse_any(&["with grant option", "with admin option"])?;
        Ok(Access::Grant { privileges, grantees, revokes })
    }

    fn privileges(&mut self, words: &[String], revokes: bool) -> Result<Vec<Privilege>> {
        let words = Vec::from_iter(words.iter().map(|word| word.to_lowercase()));
        if self.takes("connection") {
            return match words.iter().all(|word| word == "usage" || word == "all") {
                true => self.list(|reader| reader.name().map(Privilege::Connection)),
                false => self.refuse("the one privilege on a connection is USAGE"),
            };
        }
        let action = |word: &String| match &**word {
            "read" | "select" => Some(Action::Read),
            "write" => Some(Action::Write),
            "admin" => Some(Action::Admin),
            // Each includes those before it, so the greatest gives them all, and with the least they all go.
            "all" => Some(if revokes { Action::Read } else { Action::Admin }),
            _ => None,
        };
        let Some(actions) = words.iter().map(action).collect::<Option<Vec<_>>>() else {
            return self.refuse("the privileges on a tablespace or a table are READ, WRITE and ADMIN");
        };
        let is_whole = self.takes("tablespace") || self.takes("schema");
        _ = is_whole || self.takes("table");
        let each = self.list(|reader| {
            let name = if is_whole { Name { tablespace: None, name: reader.word()? } } else { reader.name()? };
            let privilege = |action: &Action| match is_whole {
                true => Privilege::Tablespace(*action, name.name.clone()),
                false => Privilege::Table(*action, name.clone()),
            };
            Ok(Vec::from_iter(actions.iter().map(privilege)))
        });
        Ok(each?.concat())
    }
}
