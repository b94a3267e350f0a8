//! Constant expressions, evaluated by the manual's rules: 64-bit integers or doubles throughout.

use std::cmp::Ordering;

use super::lexer::Token;
use crate::Type;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Constant {
    Signed(i64),
    Unsigned(u64),
    Double(f64),
    /// A `0f` literal, which keeps its exact bits.
    Single(u32),
}

use Constant::{Double, Signed, Single, Unsigned};

type Evaluated<T = Constant> = Result<T, &'static str>;

impl Constant {
    pub fn integer(text: &str) -> Option<Constant> {
        let digits = text.trim_end_matches('U');
        let value = match digits.as_bytes() {
            [b'0', b'x' | b'X', ..] => u64::from_str_radix(&digits[2..], 16),
            [b'0', b'b' | b'B', ..] => u64::from_str_radix(&digits[2..], 2),
            [b'0', _, ..] => u64::from_str_radix(digits, 8),
            _ => digits.parse(),
        }
        .ok()?;
        Some(Constant::from_bits(value, digits.len() < text.len() || value > i64::MAX as u64))
    }

    pub fn hex_float(text: &str) -> Option<Constant> {
        let bits = u64::from_str_radix(&text[2..], 16).ok()?;
        Some(if text.len() == 10 { Single(bits as u32) } else { Double(f64::from_bits(bits)) })
    }

    fn from_bits(bits: u64, unsigned: bool) -> Constant {
        if unsigned { Unsigned(bits) } else { Signed(bits as i64) }
    }

    pub fn as_integer(self) -> Evaluated<u64> {
        match self {
            Signed(value) => Ok(value as u64),
            Unsigned(value) => Ok(value),
            _ => Err("an integer is needed here"),
        }
    }

    fn as_double(self) -> Option<f64> {
        match self {
            Double(value) => Some(value),
            Single(bits) => Some(f32::from_bits(bits).into()),
            _ => None,
        }
    }

    /// The bits that stand for the constant in a value of type `ty`.
    pub fn encode(self, ty: Type) -> Evaluated<u64> {
        match (self, ty) {
            (_, Type::Pred) => Ok(u64::from(self.as_integer()? != 0)),
            (Single(bits), Type::F32 | Type::B32) => Ok(bits.into()),
            (Single(bits), Type::F64) => Ok(f64::from(f32::from_bits(bits)).to_bits()),
            (Double(value), Type::F32 | Type::B32) => Ok((value as f32).to_bits().into()),
            (Double(value), Type::F64 | Type::B64) => Ok(value.to_bits()),
            (Single(_) | Double(_), _) => Err("a floating-point constant does not suit this type"),
            _ if ty.is_float() => Err("an integer constant does not suit a floating-point type"),
            _ => Ok(self.as_integer()? & (u64::MAX >> 64u32.saturating_sub(ty.bits()))),
        }
    }

    pub fn unary(self, operator: Token) -> Evaluated {
        Ok(match (operator, self) {
            (Token::Minus, Signed(value)) => Signed(value.wrapping_neg()),
            (Token::Minus, Unsigned(value)) => Unsigned(value.wrapping_neg()),
            (Token::Minus, Double(value)) => Double(-value),
            (Token::Minus, Single(bits)) => Single(bits ^ 1 << 31),
            (Token::Bang, _) => Signed((self.as_integer()? == 0).into()),
            (Token::Tilde, _) => Unsigned(!self.as_integer()?),
            _ => self,
        })
    }

    pub fn cast(self, ty: &str) -> Evaluated {
        match ty {
            ".s64" | ".u64" => Ok(Constant::from_bits(self.as_integer()?, ty == ".u64")),
            _ => Err("a constant can be cast to `.s64` or `.u64` only"),
        }
    }

    pub fn choose(self, then: Constant, otherwise: Constant) -> Evaluated {
        let chosen = if self.as_integer()? != 0 { then } else { otherwise };
        if then.as_double().is_some() && otherwise.as_double().is_some() {
            return Ok(chosen);
        }
        then.as_integer().and(otherwise.as_integer())?;
        let unsigned = matches!((then, otherwise), (Unsigned(_), _) | (_, Unsigned(_)));
        Ok(Constant::from_bits(chosen.as_integer()?, unsigned))
    }

    /// Evaluates `self op x op y ...` with C's precedences, by the shunting-yard algorithm.
    pub fn chain(self, rest: Vec<(Token, Constant)>) -> Evaluated {
        let mut pending: Vec<(Constant, Token)> = Vec::new();
        let mut right = self;
        for (operator, next) in rest {
            while let Some((left, earlier)) =
                pending.pop_if(|(_, earlier)| precedence(*earlier) >= precedence(operator))
            {
                right = left.binary(earlier, right)?;
            }
            pending.push((right, operator));
            right = next;
        }
        pending.into_iter().try_rfold(right, |right, (left, operator)| left.binary(operator, right))
    }

    fn binary(self, operator: Token, other: Constant) -> Evaluated {
        if let (Some(a), Some(b)) = (self.as_double(), other.as_double()) {
            return match operator {
                Token::Plus => Ok(Double(a + b)),
                Token::Minus => Ok(Double(a - b)),
                Token::Star => Ok(Double(a * b)),
                Token::Slash => Ok(Double(a / b)),
                _ => compare(operator, a.partial_cmp(&b)),
            };
        }
        let (a, b) = (self.as_integer()?, other.as_integer()?);
        let unsigned = matches!((self, other), (Unsigned(_), _) | (_, Unsigned(_)));
        let converted = |bits| Constant::from_bits(bits, unsigned);
        let shift = b.min(64) as u32;
        Ok(match operator {
            Token::Plus => converted(a.wrapping_add(b)),
            Token::Minus => converted(a.wrapping_sub(b)),
            Token::Star => converted(a.wrapping_mul(b)),
            Token::Slash | Token::Percent if b == 0 => {
                return Err("division by zero in a constant");
            }
            Token::Slash if unsigned => Unsigned(a / b),
            Token::Slash => Signed((a as i64).wrapping_div(b as i64)),
            Token::Percent => Unsigned(a % b),
            Token::ShiftLeft => {
                Constant::from_bits(a.unbounded_shl(shift), matches!(self, Unsigned(_)))
            }
            Token::ShiftRight if matches!(self, Unsigned(_)) => Unsigned(a.unbounded_shr(shift)),
            Token::ShiftRight => Signed((a as i64).unbounded_shr(shift)),
            Token::Ampersand => converted(a & b),
            Token::Caret => converted(a ^ b),
            Token::Bar => converted(a | b),
            Token::AndAnd => Signed((a != 0 && b != 0).into()),
            Token::OrOr => Signed((a != 0 || b != 0).into()),
            _ if unsigned => compare(operator, Some(a.cmp(&b)))?,
            _ => compare(operator, Some((a as i64).cmp(&(b as i64))))?,
        })
    }
}

fn compare(operator: Token, order: Option<Ordering>) -> Evaluated {
    let holds = match operator {
        Token::Less => order.is_some_and(Ordering::is_lt),
        Token::LessEqual => order.is_some_and(Ordering::is_le),
        Token::Greater => order.is_some_and(Ordering::is_gt),
        Token::GreaterEqual => order.is_some_and(Ordering::is_ge),
        Token::Equal => order.is_some_and(Ordering::is_eq),
        Token::NotEqual => !order.is_some_and(Ordering::is_eq),
        _ => return Err("this operator needs integers"),
    };
    Ok(Signed(holds.into()))
}

fn precedence(operator: Token) -> u8 {
    match operator {
        Token::Star | Token::Slash | Token::Percent => 9,
        Token::Plus | Token::Minus => 8,
        Token::ShiftLeft | Token::ShiftRight => 7,
        Token::Less | Token::LessEqual | Token::Greater | Token::GreaterEqual => 6,
        Token::Equal | Token::NotEqual => 5,
        Token::Ampersand => 4,
        Token::Caret => 3,
        Token::Bar => 2,
        Token::AndAnd => 1,
        _ => 0,
    }
}
