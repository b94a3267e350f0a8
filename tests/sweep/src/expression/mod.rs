//! Short expressions of forms and constants.
//!
//! The back end rewrites an instruction by what it knows of its operands: that they are narrow,
//! constant, or just converted. A form by itself shows none of that, and a random kernel seldom.

mod parse;
mod random;
mod shapes;

use std::sync::Arc;

pub use parse::Reader;
pub use random::Vocabulary;

use crate::form::{Form, OPERAND_NAMES, Operands, Type, register_type};
use crate::mask;
use crate::want::Want;

#[derive(Clone, Copy)]
enum Operand {
    /// An input, or the result of a step, counted after the inputs.
    Value(usize),
    Constant(u64),
}

struct Step {
    form: Form,
    operands: Vec<Operand>,
}

/// The steps as one form, whose result is the last one's. `types` are the inputs', then the results'.
fn join(types: &[Type], steps: Vec<Step>) -> Form {
    Form {
        text: text(types, &steps),
        inputs: types[..OPERAND_NAMES.len()].into(),
        output: types[types.len() - 1],
        sm: steps.iter().map(|step| step.form.sm).fold(89, u32::max),
        fusible: false,
        model: Arc::new(move |operands| evaluate(&steps, operands)),
    }
}

fn text(types: &[Type], steps: &[Step]) -> String {
    let declare = |name: &str, ty: Type, value: Option<String>| {
        let class = register_type(ty.register_bits());
        let set = value.map(|value| format!("mov.{class} {name}, {value}; "));
        format!(".reg .{class} {name}; {}", set.unwrap_or_default())
    };
    let mut text = String::from("{ ");
    for (at, input) in OPERAND_NAMES.into_iter().enumerate() {
        text += &declare(&format!("v{at}"), types[at], Some(input.into()));
    }
    for (step, at) in steps.iter().zip(types.len() - steps.len()..) {
        let name = |(place, operand): (usize, &Operand)| match operand {
            Operand::Value(value) => format!("v{value}"),
            Operand::Constant(bits) => {
                let name = format!("c{at}_{place}");
                text += &declare(&name, step.form.inputs[place], Some(format!("{bits:#x}")));
                name
            }
        };
        let operands: Vec<_> = step.operands.iter().enumerate().map(name).collect();
        let result = if at + 1 == types.len() { "$d".into() } else { format!("v{at}") };
        if at + 1 < types.len() {
            text += &declare(&result, types[at], None);
        }
        text += &(step.form.with(&result, &operands) + " ");
    }
    text + "}"
}

fn exact(want: &Want) -> Option<u64> {
    match want {
        Want::Bits(bits) => Some(*bits),
        Want::Pair(width, lanes) => {
            Some(exact(&lanes[0])? & mask(*width) | exact(&lanes[1])? << width)
        }
        _ => None,
    }
}

/// A result is open if it depends on a value whose bits the manual leaves open.
fn evaluate(steps: &[Step], inputs: Operands) -> Want {
    let (mut values, mut want) = (inputs.map(Some).to_vec(), Want::Any);
    for Step { form, operands } in steps {
        let read = |operand: &Operand| match operand {
            Operand::Value(value) => values[*value],
            Operand::Constant(bits) => Some(*bits),
        };
        want = operands.iter().map(read).collect::<Option<Vec<_>>>().map_or(Want::Any, |known| {
            (form.model)(std::array::from_fn(|at| known.get(at).copied().unwrap_or(0)))
        });
        values.push(exact(&want).map(|bits| bits & mask(form.output.register_bits())));
    }
    want
}
