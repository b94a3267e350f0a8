//! Tokens. An identifier and the dotted suffixes that touch it are one word, so `ld.global.f32`
//! and `%tid.x` are single tokens, and no opcode is reserved.

use logos::{Lexer, Logos, Skip};

use super::Linkage;
use super::constant::Constant;
use crate::tree::Problem;
use crate::{Space, Span};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum LexError {
    #[default]
    Character,
    Number,
    OpenComment,
    Preprocessor,
}

/// The text of a token is found from its span, which keeps the parser's stack small.
#[derive(Logos, Debug, Clone, Copy, PartialEq)]
#[logos(error = LexError)]
#[logos(skip r"[ \t\r\n\x0b\x0c]+")]
#[logos(skip(r"//|@@DWARF|@@dwarf|#[ \t]*(line|file|[0-9])", skip_line))]
#[logos(skip(r"/\*", skip_comment))]
#[logos(skip("#", refuse_preprocessor_line))]
#[rustfmt::skip]
pub enum Token {
    #[regex(r"([a-zA-Z]|[_$%][a-zA-Z0-9_$])[a-zA-Z0-9_$]*(\.[a-zA-Z0-9_]+(::[a-zA-Z0-9_]+)*)*")]
    Word,
    #[regex(r"\.[a-zA-Z_][a-zA-Z0-9_$]*(::[a-zA-Z0-9_]+)*")]
    DotWord,
    #[regex(r#""([^"\\\n]|\\[^\n])*""#)]
    String,
    #[regex(r"[0-9]+U?|0[xX][0-9a-fA-F]+U?|0[bB][01]+U?", |lexer| Constant::integer(lexer.slice()).ok_or(LexError::Number))]
    #[token("WARP_SZ", |_| Constant::Signed(32))]
    Integer(Constant),
    #[regex(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}", |lexer| Constant::hex_float(lexer.slice()).ok_or(LexError::Number))]
    #[regex(r"([0-9]+\.[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|[0-9]+[eE][+-]?[0-9]+", |lexer| lexer.slice().parse().map(Constant::Double).or(Err(LexError::Number)))]
    Float(Constant),

    #[token(".reg", |_| Space::Reg)]
    #[token(".global", |_| Space::Global)]
    #[token(".tex", |_| Space::Global)]
    #[token(".const", |_| Space::Const)]
    #[token(".shared", |_| Space::Shared)]
    #[token(".local", |_| Space::Local)]
    #[token(".param", |_| Space::Param)]
    Space(Space),
    #[token(".extern", |_| Linkage::Extern)]
    #[token(".visible", |_| Linkage::Visible)]
    #[token(".weak", |_| Linkage::Weak)]
    #[token(".common", |_| Linkage::Common)]
    Linkage(Linkage),

    #[token(".version")] Version,
    #[token(".target")] Target,
    #[token(".address_size")] AddressSize,
    #[token(".file")] File,
    #[token(".loc")] Loc,
    #[token(".section")] Section,
    #[token(".pragma")] Pragma,
    #[token(".alias")] Alias,
    #[token(".entry")] Entry,
    #[token(".func")] Func,
    #[token(".align")] Align,
    #[token(".attribute")] Attribute,
    #[token(".branchtargets")] BranchTargets,
    #[token(".calltargets")] CallTargets,
    #[token(".callprototype")] CallPrototype,

    #[token("_")] Sink,
    #[token("(")] OpenParen,
    #[token(")")] CloseParen,
    #[token("[")] OpenBracket,
    #[token("]")] CloseBracket,
    #[token("{")] OpenBrace,
    #[token("}")] CloseBrace,
    #[token(",")] Comma,
    #[token(";")] Semicolon,
    #[token(":")] Colon,
    #[token("@")] At,
    #[token("=")] Assign,
    #[token("?")] Question,
    #[token("!")] Bang,
    #[token("~")] Tilde,
    #[token("+")] Plus,
    #[token("-")] Minus,
    #[token("*")] Star,
    #[token("/")] Slash,
    #[token("%")] Percent,
    #[token("<<")] ShiftLeft,
    #[token(">>")] ShiftRight,
    #[token("<")] Less,
    #[token(">")] Greater,
    #[token("<=")] LessEqual,
    #[token(">=")] GreaterEqual,
    #[token("==")] Equal,
    #[token("!=")] NotEqual,
    #[token("&")] Ampersand,
    #[token("^")] Caret,
    #[token("|")] Bar,
    #[token("&&")] AndAnd,
    #[token("||")] OrOr,
}

fn skip_line(lexer: &mut Lexer<Token>) -> Skip {
    let rest = lexer.remainder().as_bytes();
    lexer.bump(memchr::memchr(b'\n', rest).unwrap_or(rest.len()));
    Skip
}

fn refuse_preprocessor_line(_: &mut Lexer<Token>) -> Result<Skip, LexError> {
    Err(LexError::Preprocessor)
}

fn skip_comment(lexer: &mut Lexer<Token>) -> Result<Skip, LexError> {
    let end = lexer.remainder().find("*/").ok_or(LexError::OpenComment)?;
    lexer.bump(end + 2);
    Ok(Skip)
}

/// The tokens of a span of text, with their offsets in the whole text.
pub struct Tokens<'s>(Lexer<'s, Token>);

impl<'s> Tokens<'s> {
    pub fn new(text: &'s str, span: Span) -> Self {
        let mut lexer = Token::lexer(&text[..span.end as usize]);
        lexer.bump(span.start as usize);
        Tokens(lexer)
    }

    /// The span of the latest token.
    pub fn span(&self) -> Span {
        Span::new(self.0.span().start as u32, self.0.span().end as u32)
    }

    /// The text of the latest token.
    pub fn slice(&self) -> &'s str {
        self.0.slice()
    }

    /// Goes on from `offset`, which lies ahead.
    pub fn skip_to(&mut self, offset: u32) {
        self.0.bump((offset - self.span().end) as usize);
    }

    #[cold]
    fn problem(&self, error: LexError) -> Box<Problem> {
        let text = self.slice();
        Box::new(Problem::invalid(
            self.span(),
            match error {
                LexError::Character if text.starts_with('"') => {
                    "this string is never closed".into()
                }
                LexError::Character => format!("unexpected character `{}`", text.escape_debug()),
                LexError::Number => format!("`{text}` is not a number of at most 64 bits"),
                LexError::OpenComment => "this comment is never closed".into(),
                LexError::Preprocessor => "run the C preprocessor on this file first".to_owned(),
            },
        ))
    }
}

impl Iterator for Tokens<'_> {
    type Item = Result<(u32, Token, u32), Box<Problem>>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        Some(match self.0.next()? {
            Ok(token) => Ok((self.span().start, token, self.span().end)),
            Err(error) => Err(self.problem(error)),
        })
    }
}
