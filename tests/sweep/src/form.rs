//! A form: one instruction with one choice of modifiers and types, and its model.

use std::sync::Arc;

use crate::format::{F32, F64, Format, Rounding};
use crate::mask;
use crate::want::Want;

/// The bits of the operands `$a`, `$b`, `$c` and `$e`.
pub type Operands = [u64; 4];
pub const OPERAND_NAMES: [&str; 4] = ["$a", "$b", "$c", "$e"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Predicate,
    Integer {
        bits: u32,
        signed: bool,
    },
    /// A `.u32` that is a bit position or a length, so that small values matter most.
    Amount,
    Float(Format),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Type {
    pub kind: Kind,
    /// Two values are packed in the register.
    pub pair: bool,
}

pub const PRED: Type = Type { kind: Kind::Predicate, pair: false };
pub const AMOUNT: Type = Type { kind: Kind::Amount, pair: false };
pub const U32: Type = Type::integer(32, false);
pub const S32: Type = Type::integer(32, true);
pub const SINGLE: Type = Type { kind: Kind::Float(F32), pair: false };

impl Type {
    pub const fn integer(bits: u32, signed: bool) -> Type {
        Type { kind: Kind::Integer { bits, signed }, pair: false }
    }

    fn parse(name: &str) -> Option<Type> {
        let (name, pair) = name.strip_suffix("x2").map_or((name, false), |name| (name, true));
        let kind = match (Format::named(name), name.split_at_checked(1)?) {
            (Some(format), _) => Kind::Float(format),
            (_, ("p", "red")) => Kind::Predicate,
            (_, (class @ ("b" | "u" | "s"), bits)) => {
                Kind::Integer { bits: bits.parse().ok()?, signed: class == "s" }
            }
            _ => return None,
        };
        Some(Type { kind, pair })
    }

    pub fn named(name: &str) -> Type {
        Type::parse(name).unwrap()
    }

    /// Bits that one value takes up.
    pub fn lane_bits(self) -> u32 {
        match self.kind {
            Kind::Predicate => 1,
            Kind::Integer { bits, .. } => bits,
            Kind::Amount => 32,
            Kind::Float(format) => format.bits().next_power_of_two(),
        }
    }

    /// Bits of the register that holds it: 1, 16, 32 or 64.
    pub fn register_bits(self) -> u32 {
        if self == PRED { 1 } else { (self.lane_bits() << u32::from(self.pair)).max(16) }
    }

    pub fn lane(self, bits: u64, index: u32) -> u64 {
        bits >> (index * self.lane_bits()) & mask(self.lane_bits())
    }

    pub fn is_signed(self) -> bool {
        matches!(self.kind, Kind::Integer { signed: true, .. })
    }

    /// The integer in the low bits.
    pub fn value(self, bits: u64) -> i128 {
        let unused = 128 - self.lane_bits();
        if self.is_signed() {
            i128::from(bits) << unused >> unused
        } else {
            self.lane(bits, 0).into()
        }
    }

    /// The nearest integer in its range.
    pub fn clamp(self, value: i128) -> i128 {
        let size = 1 << self.lane_bits();
        if self.is_signed() {
            value.clamp(-size / 2, size / 2 - 1)
        } else {
            value.clamp(0, size - 1)
        }
    }

    pub fn format(self) -> Option<Format> {
        if let Kind::Float(format) = self.kind { Some(format) } else { None }
    }
}

/// An opcode with its modifiers, such as `add.rn.ftz.f32`.
#[derive(Clone)]
pub struct Name(pub String);

/// Every name that a pattern such as `add{|.rn|.rz}{|.ftz}.f32` stands for.
pub fn names(pattern: &str) -> Vec<Name> {
    let Some((before, rest)) = pattern.split_once('{') else { return vec![Name(pattern.into())] };
    let (choices, after) = rest.split_once('}').unwrap();
    choices.split('|').flat_map(|choice| names(&format!("{before}{choice}{after}"))).collect()
}

impl Name {
    pub fn opcode(&self) -> &str {
        self.0.split('.').next().unwrap()
    }

    fn modifiers(&self) -> impl Iterator<Item = &str> {
        self.0.split('.').skip(1)
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers().any(|own| own == modifier)
    }

    /// The first of its modifiers that is among `choices`.
    pub fn which(&self, choices: &[&'static str]) -> Option<&'static str> {
        self.modifiers().find_map(|own| choices.iter().copied().find(|&choice| choice == own))
    }

    pub fn types(&self) -> Vec<Type> {
        self.modifiers().filter_map(Type::parse).collect()
    }

    /// Its last type.
    pub fn ty(&self) -> Type {
        *self.types().last().unwrap()
    }

    pub fn rounding(&self) -> Option<Rounding> {
        self.modifiers().find_map(|modifier| match modifier.trim_end_matches('i') {
            "rn" => Some(Rounding::NearestEven),
            "rna" => Some(Rounding::NearestAway),
            "rz" => Some(Rounding::Zero),
            "rm" => Some(Rounding::Down),
            "rp" => Some(Rounding::Up),
            _ => None,
        })
    }
}

/// An instruction, or a few that show one's effect, with what it must compute.
#[derive(Clone)]
pub struct Form {
    /// Statements that read `$a`, `$b`, `$c`, `$e` and write `$d`.
    pub text: String,
    pub(crate) inputs: Vec<Type>,
    pub(crate) output: Type,
    /// The oldest architecture, from sm_86 on, that has it.
    pub(crate) sm: u32,
    /// Whether it may be fused with its neighbours.
    pub(crate) fusible: bool,
    pub(crate) model: Arc<dyn Fn(Operands) -> Want + Send + Sync>,
}

impl Form {
    /// `NAME d, a, b, ...;`
    pub(crate) fn new(
        name: &Name,
        output: Type,
        inputs: &[Type],
        model: impl Fn(Operands) -> Want + Send + Sync + 'static,
    ) -> Form {
        let text = format!("{} $d, {};", name.0, OPERAND_NAMES[..inputs.len()].join(", "));
        Form { text, inputs: inputs.into(), output, sm: 86, fusible: false, model: Arc::new(model) }
    }

    /// The same with a model of one lane, applied to both if the output is a pair.
    pub(crate) fn lanewise(
        name: &Name,
        output: Type,
        inputs: &[Type],
        model: impl Fn(Operands) -> Want + Send + Sync + 'static,
    ) -> Form {
        if !output.pair {
            return Form::new(name, output, inputs, model);
        }
        let types = inputs.to_vec();
        Form::new(name, output, inputs, move |operands| {
            Want::pair(output.lane_bits(), |lane| {
                let mut operands = operands;
                for (operand, ty) in operands.iter_mut().zip(&types).filter(|(_, ty)| ty.pair) {
                    *operand = ty.lane(*operand, lane);
                }
                model(operands)
            })
        })
    }

    pub(crate) fn written(self, text: String) -> Form {
        Form { text, ..self }
    }

    pub(crate) fn since(self, sm: u32) -> Form {
        Form { sm: sm.max(self.sm), ..self }
    }

    /// The text with these registers or literals for its result and operands.
    pub(crate) fn with(&self, result: &str, operands: &[String]) -> String {
        let named = OPERAND_NAMES.iter().zip(operands);
        named.fold(self.text.replace("$d", result), |text, (name, operand)| {
            text.replace(name, operand)
        })
    }

    /// The form with every operand but the first fixed, as a literal where PTX has one.
    pub(crate) fn with_constants(&self, constants: Operands) -> Form {
        let mut setup = String::new();
        let operand = |(index, ty): (usize, &Type)| match (ty.kind, constants[index]) {
            _ if index == 0 => "$a".into(),
            (Kind::Float(F32), bits) if !ty.pair && self.sm < 100 => format!("0f{bits:08X}"),
            (Kind::Float(F64), bits) => format!("0d{bits:016X}"),
            (Kind::Integer { .. }, bits) | (Kind::Amount, bits @ ..256)
                if !ty.pair && !self.text.starts_with('v') =>
            {
                format!("{bits:#x}")
            }
            (_, bits) => {
                let class = register_type(ty.register_bits());
                setup += &format!(".reg .{class} k{index}; mov.{class} k{index}, {bits:#x}; ");
                format!("k{index}")
            }
        };
        let operands: Vec<_> = self.inputs.iter().enumerate().map(operand).collect();
        let (model, [_, b, c, e]) = (self.model.clone(), constants);
        Form {
            text: format!("{{ {setup}{} }}", self.with("$d", &operands)),
            inputs: vec![self.inputs[0]],
            model: Arc::new(move |[a, ..]| model([a, b, c, e])),
            ..*self
        }
    }
}

/// The PTX type of a register of this width.
pub fn register_type(bits: u32) -> String {
    if bits == 1 { "pred".into() } else { format!("b{bits}") }
}
