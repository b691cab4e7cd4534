//! Tokens to a command.

use keyway_protocol::{Result, SqlState};
use sqlparser::ast::Query;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use crate::definition::{self, Access, Definition};
use crate::limits::MAX_NESTING;
use crate::parser::parse_with;
use crate::window::{self, Window};
use crate::write::Write;
use crate::{Statement, call, dblink, lift, opening};

#[derive(Clone, Debug)]
pub enum Command {
    Query(Box<Query>),
    /// A query `WITH WINDOW`.
    Windowed(Box<Query>, Window),
    Explain {
        query: Box<Query>,
        analyze: bool,
    },
    ExplainRoute(Box<Query>),
    Write(Box<Write>),
    Call(call::Call),
    Begin,
    /// `BEGIN READ ONLY`.
    BeginReading,
    Commit,
    Rollback,
    /// Sets the session's `dblink_secret` to the statement's one slot, or clears it if there is none.
    SetSecret,
    Define(Box<Definition>),
    /// Changes users, roles, tokens or grants.
    Access(Box<Access>),
}

/// In the command's query, `$n` stands for slot `n`, from 1: every parameter, and every lifted literal.
#[derive(Clone, Debug)]
pub struct Parsed {
    pub command: Command,
    /// For each slot, whether a plan can be made without knowing its value. The same for all of a shape.
    pub lifted: Vec<bool>,
}

impl Statement {
    pub fn parse(&self) -> Result<Parsed> {
        self.parse_within(MAX_NESTING)
    }

    pub(crate) fn parse_within(&self, nesting: usize) -> Result<Parsed> {
        let is_secret = || dblink::is_named(&self.tokens) || opening::may_hold_password(&self.tokens);
        let hide = |error| if is_secret() { dblink::discreet(error) } else { error };
        if let Some(text) = &self.definition {
            let read = |parser: &mut Parser| match opening::is_access(&self.tokens) {
                true => Ok(definition::read_access(parser, text)?.map(|read| Command::Access(read.into()))),
                false => Ok(definition::read(parser, text)?.map(|read| Command::Define(read.into()))),
            };
            let command = parse_with(&self.tokens, nesting, read).map_err(hide)??;
            return Ok(Parsed { command, lifted: vec![false; self.slots().len()] });
        }
        let window = window::take(&self.tokens)?;
        let tokens = window.as_ref().map_or(&self.tokens, |(_, rest)| rest);
        let mut command = match (parse_with(tokens, nesting, command).map_err(hide)??, &window) {
            (Command::Query(query), Some((window, _))) => Command::Windowed(query, *window),
            (command @ (Command::Explain { .. } | Command::ExplainRoute(_)), _) | (command, None) => command,
            _ => return Err(SqlState::SYNTAX.error("only a query takes WITH WINDOW")),
        };
        let mut lifted = vec![false; self.slots().len()];
        if let Command::Query(query) | Command::Explain { query, .. } | Command::ExplainRoute(query) = &mut command {
            lift::lift(query, &self.tokens, &mut lifted);
        }
        Ok(Parsed { command, lifted })
    }
}

/// The inner error is for a statement that is valid SQL but not Keyway's.
fn command(parser: &mut Parser) -> Result<Result<Command>, ParserError> {
    use Keyword::*;
    let first = parser.next_token();
    let keyword = if let Token::Word(word) = &first.token { word.keyword } else { NoKeyword };
    if keyword == ALTER && parser.parse_keyword(SESSION) {
        return dblink::alter_session(parser).map(|()| Ok(Command::SetSecret));
    }
    if matches!(keyword, INSERT | UPDATE | DELETE | TRUNCATE) {
        parser.prev_token();
        return Ok(Write::read(parser.parse_statement()?).map(|write| Command::Write(write.into())));
    }
    if keyword == CALL {
        return call::parse(parser).map(|call| Ok(Command::Call(call)));
    }
    let mut refuse = |state: SqlState, why: &str| {
        while parser.next_token().token != Token::EOF {}
        let (name, at) = (first.to_string().to_uppercase(), first.span.start);
        Ok(Err(state.error(format!("{name} is not possible: {why}")).at(at.line, at.column)))
    };
    let control = match keyword {
        MERGE | COPY => {
            return refuse(SqlState::NOT_SUPPORTED, "rows are changed by INSERT, UPDATE, DELETE and TRUNCATE");
        }
        SET | SHOW | SAVEPOINT | RELEASE | PREPARE | EXECUTE | DECLARE | USE | DESCRIBE => {
            return refuse(SqlState::NOT_SUPPORTED, "Keyway runs queries, CALL, EXPLAIN, BEGIN, COMMIT and ROLLBACK");
        }
        EXPLAIN if parser.peek_token().to_string().eq_ignore_ascii_case("route") => {
            parser.next_token();
            return Ok(Ok(Command::ExplainRoute(parser.parse_query()?)));
        }
        EXPLAIN => {
            let analyze = parser.parse_keyword(ANALYZE);
            return Ok(Ok(Command::Explain { query: parser.parse_query()?, analyze }));
        }
        BEGIN | START => Command::Begin,
        COMMIT | END => Command::Commit,
        ROLLBACK => Command::Rollback,
        _ => {
            parser.prev_token();
            return Ok(Ok(Command::Query(parser.parse_query()?)));
        }
    };
    _ = parser.parse_one_of_keywords(&[TRANSACTION, WORK]);
    let may_have_mode = matches!(control, Command::Begin);
    if may_have_mode && !parser.parse_keywords(&[READ, WRITE]) && parser.parse_keywords(&[READ, ONLY]) {
        return Ok(Ok(Command::BeginReading));
    }
    Ok(Ok(control))
}
