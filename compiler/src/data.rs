//! The object that defines a module's variables in a self-contained code object.

use inkwell::context::Context;
use inkwell::values::BasicValueEnum;
use ptx_parser::{DataVariable, Diagnostic, DiagnosticKind, Relocation};
use rustc_hash::FxHashMap;

use crate::Options;
use crate::ir::{Ir, Memory};

/// A run of a variable's initial contents.
enum Run<'v> {
    Bytes(&'v [u8]),
    Zeros(u64),
    Address(&'v Relocation),
}

/// Code objects relocate whole addresses only. NVIDIA's compiler spells an unaligned one as its
/// eight bytes in a row, which is put together again here.
fn runs(variable: &DataVariable) -> Result<Vec<Run<'_>>, Diagnostic> {
    let (mut runs, mut at) = (Vec::new(), 0);
    let mut rest = &variable.relocations[..];
    while let Some(first) = rest.first() {
        let count = if first.byte.is_some() { 8 } else { 1 };
        let byte = |n: u8| Relocation {
            offset: first.offset + u64::from(n),
            byte: Some(n),
            ..first.clone()
        };
        if count == 8 && !rest.starts_with(&std::array::from_fn::<_, 8, _>(|n| byte(n as u8))) {
            let message = format!(
                "`{}` holds part of an address, which a code object cannot express",
                variable.name
            );
            return Err(Diagnostic::new(DiagnosticKind::Unsupported, message));
        }
        runs.extend([Run::Bytes(&variable.bytes[at..first.offset as usize]), Run::Address(first)]);
        (at, rest) = (first.offset as usize + 8, &rest[count..]);
    }
    let mut zeros = variable.size - variable.bytes.len() as u64;
    runs.push(Run::Bytes(&variable.bytes[at..]));
    while zeros > 0 {
        let run = zeros.min(1 << 31);
        runs.push(Run::Zeros(run));
        zeros -= run;
    }
    Ok(runs)
}

/// The IR of an object that defines `variables` under their PTX names.
pub fn compile_data(variables: &[DataVariable], options: &Options) -> Result<Vec<u8>, Diagnostic> {
    let context = Context::create();
    let builder = context.create_builder();
    let ir = Ir::new(&context, &builder, quirks::Backend::of(options.target));
    let field = |run: &Run, address: &dyn Fn(&Relocation) -> Option<_>| -> BasicValueEnum {
        match run {
            Run::Bytes(bytes) => context.const_string(bytes, false).into(),
            Run::Zeros(count) => ir.bytes(*count).const_zero(),
            Run::Address(relocation) => address(relocation).unwrap_or(ir.int(64).const_zero()),
        }
    };

    let mut defined = Vec::new();
    for variable in variables {
        let runs = runs(variable)?;
        let types: Vec<_> = runs.iter().map(|run| field(run, &|_| None).get_type()).collect();
        let memory = if variable.constant { Memory::Constant } else { Memory::Global };
        let global = ir.exported_global(
            &variable.name,
            context.struct_type(&types, true).into(),
            memory,
            variable.align,
        );
        defined.push((global, runs));
    }
    let by_name: FxHashMap<_, _> =
        variables.iter().map(|it| it.name.as_str()).zip(defined.iter().map(|it| it.0)).collect();
    let address = |relocation: &Relocation| {
        let base = by_name
            .get(relocation.variable.as_str())?
            .as_pointer_value()
            .const_to_int(context.i64_type());
        Some(base.const_add(context.i64_type().const_int(relocation.addend as u64, false)).into())
    };
    for (global, runs) in &defined {
        let fields: Vec<_> = runs.iter().map(|run| field(run, &address)).collect();
        global.set_initializer(&context.const_struct(&fields, true));
    }
    ir.finish(options.goal)
}
