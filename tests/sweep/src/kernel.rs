//! A kernel that computes many forms of the same operands, and judging what it gave.

use std::collections::BTreeMap;
use std::fmt::Write;

use conformance::Launch;

use crate::form::{Form, Operands, register_type};
use crate::header;

const BLOCK: usize = 128;

/// The same instruction compiles differently by its surroundings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setting {
    /// Among random others, so that rounding and flushing modes are mixed.
    Mixed,
    /// Among forms with the same modifiers, so that those decide the kernel's mode.
    Alike,
    /// With every operand but the first a constant.
    Constant,
    /// With operands that a whole wave shares, so that scalar instructions are used.
    Uniform,
}

pub struct Kernel {
    pub forms: Vec<Form>,
    pub rows: Vec<Operands>,
    pub setting: Setting,
}

impl Kernel {
    pub fn results(&self) -> usize {
        self.forms.len() * self.rows.len()
    }

    /// A thread's 64-bit output slots: one for each form, and its cell of global memory.
    fn slots(&self) -> usize {
        self.forms.len() + 1
    }

    pub fn launch(&self, index: usize) -> Launch {
        let block = if self.setting == Setting::Uniform { 1 } else { BLOCK };
        Launch {
            kernel: format!("sweep{index}"),
            grid: [(self.rows.len() / block) as u32, 1, 1],
            block: [block as u32, 1, 1],
            input: self
                .rows
                .as_flattened()
                .iter()
                .flat_map(|operand| operand.to_le_bytes())
                .collect::<Vec<_>>()
                .into(),
            output_size: self.slots() * self.rows.len() * 8,
        }
    }

    /// Each thread reads a row of four 64-bit slots, and writes one slot for each form.
    fn text(&self, index: usize, out: &mut String) -> std::fmt::Result {
        writeln!(out, "\n.visible .entry sweep{index}(.param .u64 input, .param .u64 output)\n{{")?;
        let (stride, cell) = (self.slots() * 8, self.forms.len() * 8);
        let row = match self.setting {
            Setting::Uniform => "mov.u32 %thread, 0;".into(),
            _ => format!("mov.u32 %thread, %tid.x; mad.lo.u32 %row, %row, {BLOCK}, %thread;"),
        };
        writeln!(
            out,
            ".reg .b64 %in, %out, %global, %shared, %local, %generic_global, %generic_shared;\n\
             .reg .b32 %row, %thread, %word; .shared .b64 cells[{BLOCK}]; .local .b64 cell;\n\
             ld.param.u64 %in, [input]; ld.param.u64 %out, [output]; mov.u32 %row, %ctaid.x; {row}\n\
             mad.wide.u32 %in, %row, 32, %in; mad.wide.u32 %out, %row, {stride}, %out;\n\
             add.u64 %global, %out, {cell}; cvta.global.u64 %generic_global, %global;\n\
             mov.u64 %shared, cells; mad.wide.u32 %shared, %thread, 8, %shared;\n\
             cvta.shared.u64 %generic_shared, %shared; mov.u64 %local, cell;"
        )?;
        let mut operands = Vec::new();
        for (place, ty) in self.forms[0].inputs.iter().enumerate() {
            let (class, register, at) =
                (register_type(ty.register_bits()), format!("%x{place}"), place * 8);
            write!(out, ".reg .{class} {register}; ")?;
            match ty.register_bits() {
                1 => writeln!(
                    out,
                    "ld.global.nc.b32 %word, [%in+{at}]; setp.ne.u32 {register}, %word, 0;"
                )?,
                _ => writeln!(out, "ld.global.nc.{class} {register}, [%in+{at}];")?,
            }
            operands.push(register);
        }
        for (place, form) in self.forms.iter().enumerate() {
            let (class, register, at) =
                (register_type(form.output.register_bits()), format!("%y{place}"), place * 8);
            write!(out, ".reg .{class} {register}; {} ", form.with(&register, &operands))?;
            match form.output.register_bits() {
                1 => writeln!(
                    out,
                    "selp.u32 %word, 1, 0, {register}; st.global.b32 [%out+{at}], %word;"
                )?,
                _ => writeln!(out, "st.global.{class} [%out+{at}], {register};")?,
            }
        }
        writeln!(out, "ret;\n}}")
    }

    /// Notes the first wrong result of each form, with how many there are. Gives the number of results
    /// that the manual leaves open.
    pub fn judge(
        &self,
        outputs: &[(&str, &[u8])],
        failures: &mut BTreeMap<String, String>,
    ) -> usize {
        let mut open = 0;
        for (place, form) in self.forms.iter().enumerate() {
            let (mut first, mut count) = (None, 0);
            for (index, &row) in self.rows.iter().enumerate() {
                let (want, slot) = ((form.model)(row), index * self.slots() + place);
                open += usize::from(want.is_open());
                for (origin, output) in outputs {
                    let actual = u64::from_le_bytes(output.as_chunks().0[slot]);
                    if !want.accepts(actual, form.output.register_bits()) {
                        let operands = &row[..form.inputs.len()];
                        first.get_or_insert_with(|| {
                            format!("of {operands:x?} is {actual:#x}, not {want}, on {origin}")
                        });
                        count += 1;
                    }
                }
            }
            if let Some(first) = first {
                failures
                    .entry(form.text.clone())
                    .or_insert(format!("{first} ({:?}; {count} wrong)", self.setting));
            }
        }
        open
    }
}

pub fn module_text(kernels: &[Kernel]) -> String {
    let mut text = header(kernels[0].forms[0].sm);
    kernels.iter().enumerate().for_each(|(index, kernel)| kernel.text(index, &mut text).unwrap());
    text
}
