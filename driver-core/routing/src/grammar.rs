//! PostgreSQL's grammar for sqlparser, where `?` is always a parameter and parsing is bounded.

use std::any::TypeId;
use std::cell::Cell;

use sqlparser::ast::{BinaryOperator, Expr, TrimWhereField, UnaryOperator};
use sqlparser::dialect::{Dialect, PostgreSqlDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

const POSTGRES: PostgreSqlDialect = PostgreSqlDialect {};

#[derive(Debug, Default)]
pub(crate) struct Grammar {
    /// Operands that may yet be parsed. The parser backtracks, on some input for exponential time.
    steps: Cell<usize>,
}

impl Grammar {
    pub(crate) fn for_tokens(count: usize) -> Self {
        Grammar { steps: Cell::new(10_000 + 16 * count) }
    }
}

macro_rules! as_postgres {
    ($($name:ident($($argument:ident: $type:ty)?) -> $result:ty;)*) => {
        $(fn $name(&self, $($argument: $type)?) -> $result {
            POSTGRES.$name($($argument)?)
        })*
    };
}

// Custom and geometric operators are left out: they would swallow the `?` of `a=?` and the sign of `a<-1`.
impl Dialect for Grammar {
    as_postgres! {
        is_delimited_identifier_start(c: char) -> bool;
        is_identifier_start(c: char) -> bool;
        is_identifier_part(c: char) -> bool;
        is_reserved_for_identifier(keyword: Keyword) -> bool;
        get_next_precedence(parser: &Parser) -> Option<Result<u8, ParserError>>;
        prec_value(precedence: Precedence) -> u8;
        allow_extract_custom() -> bool;
        allow_extract_single_quotes() -> bool;
        supports_array_typedef_with_brackets() -> bool;
        supports_bitwise_shift_operators() -> bool;
        supports_comma_separated_trim() -> bool;
        supports_filter_during_aggregation() -> bool;
        supports_group_by_expr() -> bool;
        supports_interval_options() -> bool;
        supports_nested_comments() -> bool;
        supports_notnull_operator() -> bool;
        supports_string_escape_constant() -> bool;
        supports_unicode_string_literal() -> bool;
    }

    fn dialect(&self) -> TypeId {
        TypeId::of::<PostgreSqlDialect>()
    }

    /// As in `INSERT … SELECT 1 ON CONFLICT`.
    fn is_column_alias(&self, keyword: &Keyword, parser: &mut Parser) -> bool {
        *keyword != Keyword::ON && POSTGRES.is_column_alias(keyword, parser)
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        let Some(left) = self.steps.get().checked_sub(1) else {
            return Some(Err(ParserError::RecursionLimitExceeded));
        };
        self.steps.set(left);
        if let Some(side) = trim_from(parser) {
            return Some(parser.parse_expr().and_then(|expr| {
                parser.expect_token(&Token::RParen)?;
                Ok(Expr::Trim { trim_where: Some(side), trim_what: None, expr: expr.into(), trim_characters: None })
            }));
        }
        // A sign binds tighter than `^`: -2 ^ 2 is 4.
        parser.consume_token(&Token::Minus).then(|| {
            let operand = parser.parse_subexpr(self.prec_value(Precedence::AtTz))?;
            Ok(Expr::UnaryOp { op: UnaryOperator::Minus, expr: Box::new(operand) })
        })
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, precedence: u8) -> Option<Result<Expr, ParserError>> {
        use Keyword::{AND, DISTINCT, FROM, IS, NOT, OR};
        // The stock parser lets the right operand of `IS DISTINCT FROM` take in a following `AND`.
        let distinct: Option<fn(_, _) -> Expr> = if parser.parse_keywords(&[IS, DISTINCT, FROM]) {
            Some(Expr::IsDistinctFrom)
        } else {
            parser.parse_keywords(&[IS, NOT, DISTINCT, FROM]).then_some(Expr::IsNotDistinctFrom)
        };
        if let Some(distinct) = distinct {
            return Some(parser.parse_subexpr(precedence).map(|right| distinct(left.clone().into(), right.into())));
        }
        let (keyword, operator) = [(AND, BinaryOperator::And), (OR, BinaryOperator::Or)]
            .into_iter()
            .find(|(keyword, _)| parser.peek_keyword(*keyword))?;
        let mut terms = vec![left.clone()];
        while parser.parse_keyword(keyword) {
            match parser.parse_subexpr(precedence) {
                Ok(term) => terms.push(term),
                Err(error) => return Some(Err(error)),
            }
        }
        Some(Ok(balanced(terms, &operator)))
    }
}

/// Takes the start of `TRIM(BOTH FROM text)`, where the stock parser wants the characters to trim.
fn trim_from(parser: &mut Parser) -> Option<TrimWhereField> {
    let keywords = parser.peek_tokens_ref::<4>().map(|next| match &next.token {
        Token::Word(word) => word.keyword,
        _ => Keyword::NoKeyword,
    });
    let (side, length) = match keywords {
        [Keyword::TRIM, _, Keyword::FROM, _] => (TrimWhereField::Both, 3),
        [Keyword::TRIM, _, Keyword::BOTH, Keyword::FROM] => (TrimWhereField::Both, 4),
        [Keyword::TRIM, _, Keyword::LEADING, Keyword::FROM] => (TrimWhereField::Leading, 4),
        [Keyword::TRIM, _, Keyword::TRAILING, Keyword::FROM] => (TrimWhereField::Trailing, 4),
        _ => return None,
    };
    (parser.peek_nth_token_ref(1).token == Token::LParen).then(|| {
        (0..length).for_each(|_| parser.advance_token());
        side
    })
}

/// Joins terms in their order into a shallow tree, so that ten thousand of them overflow no stack.
fn balanced(mut terms: Vec<Expr>, operator: &BinaryOperator) -> Expr {
    if terms.len() == 1 {
        return terms.remove(0);
    }
    let right = balanced(terms.split_off(terms.len().div_ceil(2)), operator);
    Expr::BinaryOp { left: balanced(terms, operator).into(), op: operator.clone(), right: right.into() }
}
