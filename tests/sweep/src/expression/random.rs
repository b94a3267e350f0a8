//! Random expressions of any forms.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::{Operand, Step, join};
use crate::form::{Form, Type};
use crate::{inputs, model};

const INPUTS: [[&str; 4]; 6] = [
    ["u32", "u32", "u32", "u64"],
    ["u64", "u64", "u32", "u16"],
    ["u16", "u16", "u32", "u32"],
    ["f32", "f32", "f32", "u32"],
    ["f16x2", "f16x2", "f16", "f32"],
    ["f64", "f64", "f32", "u32"],
];
/// What compilers mostly write. Half of all steps are one of these.
const COMMON: [&str; 16] = [
    "add", "sub", "mul", "mad", "fma", "and", "or", "xor", "shl", "shr", "cvt", "min", "max",
    "neg", "selp", "setp",
];

/// The forms that have one right result whatever stands around them, by their first word.
pub struct Vocabulary(BTreeMap<String, Vec<Form>>);

impl Default for Vocabulary {
    fn default() -> Self {
        let mut by_opcode = BTreeMap::<_, Vec<_>>::new();
        let families = [model::integer, model::bits, model::float, model::compare, model::convert];
        for form in families.iter().flat_map(|family| family()) {
            if form.sm <= 89 && !form.fusible {
                let opcode = form.text.split('.').next().unwrap().to_owned();
                by_opcode.entry(opcode).or_default().push(form);
            }
        }
        by_opcode.entry("setp".into()).or_default().extend(model::plain_tests());
        Vocabulary(by_opcode)
    }
}

fn is_alike(a: Type, b: Type) -> bool {
    a.register_bits() == b.register_bits() && (a.format(), a.pair) == (b.format(), b.pair)
}

impl Vocabulary {
    /// A form that can take `latest`, and where. Now and then it reads the bits as another type.
    fn consumer(&self, rng: &mut Rng, latest: Type) -> (Form, usize) {
        let puns = rng.u8(..8) == 0;
        loop {
            let forms = match rng.bool() {
                true => &self.0[COMMON[rng.usize(..COMMON.len())]],
                false => rng.choice(self.0.values()).unwrap(),
            };
            let form = &forms[rng.usize(..forms.len())];
            let at = rng.usize(..form.inputs.len());
            // Forms with few modifiers are few among the forms, and most of what programs hold.
            let is_plain_enough = rng.usize(..form.text.matches('.').count().pow(2)) < 4;
            let fits = is_alike(form.inputs[at], latest)
                || puns && form.inputs[at].register_bits() == latest.register_bits();
            if fits && is_plain_enough {
                return (form.clone(), at);
            }
        }
    }

    /// The expression of a seed, as one form.
    pub fn chain(&self, seed: u64) -> Form {
        let rng = &mut Rng::with_seed(seed);
        let inputs = INPUTS[rng.usize(..INPUTS.len())].map(Type::named);
        let (mut types, mut steps) = (inputs.to_vec(), Vec::new());
        for _ in 0..rng.usize(2..=6) {
            // Starting again from an input gives a later step two computed operands.
            let starts = steps.is_empty() || rng.u8(..4) == 0;
            let latest = if starts { rng.usize(..inputs.len()) } else { types.len() - 1 };
            let (form, place) = self.consumer(rng, types[latest]);
            let operands = form.inputs.iter().enumerate().map(|(at, &ty)| {
                let mut alike = (0..types.len()).rev().filter(|&it| is_alike(types[it], ty));
                match alike.find(|&it| rng.u8(..3) < 1 + u8::from(it != latest)) {
                    _ if at == place => Operand::Value(latest),
                    Some(value) if rng.u8(..3) > 0 => Operand::Value(value),
                    _ => Operand::Constant(constant(rng, ty)),
                }
            });
            let operands = operands.collect();
            types.push(form.output);
            steps.push(Step { form, operands });
        }
        join(&types, steps)
    }
}

fn constant(rng: &mut Rng, ty: Type) -> u64 {
    let specials = inputs::specials(ty.kind);
    let mut lane = || match rng.bool() {
        true => specials[rng.usize(..specials.len())],
        false => inputs::random(rng, ty.kind, &specials),
    };
    if ty.pair { lane() | lane() << ty.lane_bits() } else { lane() }
}
