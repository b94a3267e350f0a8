//! Expressions from text: the types of the inputs `a`, `b`, `c` and `e`, a colon, and statements of
//! PTX. Registers need no declaration, constants are bits, and the last statement gives the result.

use std::collections::HashMap;

use super::{Operand, Step, join};
use crate::form::{Form, Name, OPERAND_NAMES, Type};
use crate::{mask, model};

/// Finds the model of each statement.
pub struct Reader {
    forms: HashMap<String, Form>,
}

impl Default for Reader {
    fn default() -> Self {
        use model::*;
        let families = [integer, bits, float, approximate, compare, convert, plain_tests, moves];
        let forms = families.iter().flat_map(|family| family()).filter(|form| !form.fusible);
        Reader { forms: forms.map(|form| (form.text.clone(), form)).collect() }
    }
}

/// A statement with `$d`, `$a`... for its operands, as a form has it, and those operands.
fn template(statement: &str) -> (String, Vec<&str>) {
    let (name, operands) = statement.split_once(' ').unwrap();
    let (mut text, mut words) = (format!("{name} "), Vec::new());
    let is_mark = |it: char| "{}, ".contains(it);
    for piece in operands.split_inclusive(is_mark) {
        let word = piece.trim_end_matches(is_mark);
        let is_table = name == "lop3.b32" && words.len() == 4;
        if matches!(word, "" | "_") || is_table {
            text += piece;
            continue;
        }
        text += words.len().checked_sub(1).map_or("$d", |at| OPERAND_NAMES[at]);
        text += &piece[word.len()..];
        words.push(word);
    }
    (text + ";", words)
}

fn number(word: &str) -> Option<u64> {
    match word.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => word.parse::<i64>().ok().map(|it| it as u64),
    }
}

impl Reader {
    /// The expression as one form.
    pub fn read(&self, expression: &str) -> Form {
        let (inputs, statements) = expression.split_once(':').unwrap();
        let mut types: Vec<_> = inputs.split_whitespace().map(Type::named).collect();
        types.resize(OPERAND_NAMES.len(), types[types.len() - 1]);
        let mut values: HashMap<_, _> = OPERAND_NAMES.iter().map(|it| &it[1..]).zip(0..).collect();
        let (mut steps, mut flag) = (Vec::new(), Operand::Constant(0));
        for statement in statements.split(';').map(str::trim).filter(|it| !it.is_empty()) {
            let (text, words) = template(statement);
            let name = Name(text.split(' ').next().unwrap().into());
            let uses_flag = name.has("cc") || matches!(name.opcode(), "addc" | "subc" | "madc");
            let (form, next_flag) = match uses_flag.then(|| model::through_flag(&name)) {
                Some([result, next]) => (result, Some(next).filter(|_| name.has("cc"))),
                None => {
                    let found = self.forms.get(&text);
                    (found.unwrap_or_else(|| panic!("no form is `{text}`")).clone(), None)
                }
            };
            let operand = |(word, ty): (&&str, &Type)| match (number(word), values.get(word)) {
                (Some(bits), _) => Operand::Constant(bits & mask(ty.register_bits())),
                (None, Some(&at)) => Operand::Value(at),
                _ => panic!("`{word}` has no value in {expression}"),
            };
            let given = words[1..].iter().zip(&form.inputs).map(operand);
            let operands: Vec<_> = given.chain(uses_flag.then_some(flag)).collect();
            if let Some(form) = next_flag {
                flag = Operand::Value(types.len());
                types.push(form.output);
                steps.push(Step { form, operands: operands.clone() });
            }
            values.insert(words[0], types.len());
            types.push(form.output);
            steps.push(Step { form, operands });
        }
        join(&types, steps)
    }
}
