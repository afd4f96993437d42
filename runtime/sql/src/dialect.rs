//! The SQL that users write: the parser's generic dialect, with lambdas and tighter JSON arrows.

use std::any::TypeId;

use datafusion_sql::sqlparser::ast::{
    self, BinaryOperator, Expr, FunctionArg, FunctionArgumentList, FunctionArguments,
    LambdaFunction, LambdaFunctionParameter, LambdaSyntax, OneOrManyWithParens, UnaryOperator,
};
use datafusion_sql::sqlparser::dialect::{Dialect, GenericDialect, Precedence};
use datafusion_sql::sqlparser::parser::{Parser, ParserError};
use datafusion_sql::sqlparser::tokenizer::Token;

use crate::catalog::takes_lambda;

#[derive(Debug)]
pub(crate) struct Millrace;

macro_rules! supported {
    ($($feature:ident),* $(,)?) => { $(fn $feature(&self) -> bool { true })* };
}

impl Dialect for Millrace {
    fn dialect(&self) -> TypeId {
        GenericDialect.dialect()
    }

    fn is_identifier_start(&self, character: char) -> bool {
        GenericDialect.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        GenericDialect.is_identifier_part(character)
    }

    supported!(
        allow_extract_custom,
        allow_extract_single_quotes,
        support_map_literal_syntax,
        supports_array_typedef_with_brackets,
        supports_bitwise_shift_operators,
        supports_comma_separated_trim,
        supports_dictionary_syntax,
        supports_extract_comma_syntax,
        supports_filter_during_aggregation,
        supports_map_literal_with_angle_brackets,
        supports_named_fn_args_with_assignment_operator,
        supports_nested_comments,
        supports_aliased_function_args,
        supports_select_wildcard_except,
        supports_select_wildcard_exclude,
        supports_select_wildcard_replace,
        supports_string_escape_constant,
        supports_struct_literal,
        supports_unicode_string_literal,
        supports_window_function_null_treatment_arg,
    );

    /// An arrow binds as a dot does, so `doc->>'n'::int + 1` needs no parentheses.
    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        json_operator(parser).map(|_| Ok(self.prec_value(Precedence::Period)))
    }

    fn parse_infix(
        &self,
        parser: &mut Parser,
        left: &Expr,
        precedence: u8,
    ) -> Option<Result<Expr, ParserError>> {
        let op = json_operator(parser)?;
        parser.advance_token();
        Some(json_step(parser, precedence).and_then(|step| {
            let (left, right) = (Box::new(left.clone()), Box::new(step));
            parser.parse_compound_expr(Expr::BinaryOp { left, op, right }, Vec::new())
        }))
    }

    /// The parser's own lambdas would claim every `doc->'a'`, so they stand only where one is due.
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        let [name, next] = parser.peek_tokens_ref();
        let is_due = next.token == Token::LParen
            && matches!(&name.token, Token::Word(word) if takes_lambda(&word.value));
        is_due.then(|| call_with_lambda(parser))
    }
}

fn json_operator(parser: &Parser) -> Option<BinaryOperator> {
    match parser.peek_token_ref().token {
        Token::Arrow => Some(BinaryOperator::Arrow),
        Token::LongArrow => Some(BinaryOperator::LongArrow),
        _ => None,
    }
}

/// The key or index after an arrow. As a whole expression, that of `doc->-1->'a'` or `doc->'a'[0]`
/// would take what follows it.
fn json_step(parser: &mut Parser, precedence: u8) -> Result<Expr, ParserError> {
    if parser.consume_token(&Token::Minus) {
        let expr = Box::new(parser.parse_subexpr(precedence)?);
        return Ok(Expr::UnaryOp { op: UnaryOperator::Minus, expr });
    }
    match parser.peek_token_ref().token {
        Token::SingleQuotedString(_) | Token::Number(..) => parser.parse_value().map(Expr::Value),
        _ => parser.parse_subexpr(precedence),
    }
}

/// A call such as `array_filter(xs, x -> x > 0)`.
fn call_with_lambda(parser: &mut Parser) -> Result<Expr, ParserError> {
    let name = parser.parse_object_name(false)?;
    parser.expect_token(&Token::LParen)?;
    let array = parser.parse_expr()?;
    parser.expect_token(&Token::Comma)?;
    let lambda = lambda(parser)?;
    parser.expect_token(&Token::RParen)?;
    let args = [array, lambda].map(|argument| FunctionArg::Unnamed(argument.into())).into();
    let list = FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() };
    Ok(Expr::Function(ast::Function {
        name,
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(list),
        within_group: Vec::new(),
        filter: None,
        null_treatment: None,
        over: None,
    }))
}

fn lambda(parser: &mut Parser) -> Result<Expr, ParserError> {
    let parameter = |parser: &mut Parser| {
        Ok(LambdaFunctionParameter { name: parser.parse_identifier()?, data_type: None })
    };
    let params = if parser.consume_token(&Token::LParen) {
        let several = parser.parse_comma_separated(parameter)?;
        parser.expect_token(&Token::RParen)?;
        OneOrManyWithParens::Many(several)
    } else {
        OneOrManyWithParens::One(parameter(parser)?)
    };
    parser.expect_token(&Token::Arrow)?;
    let body = Box::new(parser.parse_expr()?);
    Ok(Expr::Lambda(LambdaFunction { params, body, syntax: LambdaSyntax::Arrow }))
}
