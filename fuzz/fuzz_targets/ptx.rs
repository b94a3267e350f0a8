//! The parser and the passes: any text gives verified IR or a diagnostic.
#![no_main]

use compiler::{Goal, Linkage, Options};
use ptx_parser::{Diagnostic, Program, Source};

fn translate(text: &[u8]) -> Result<(), Diagnostic> {
    let program = Program::new(vec![Source::new("fuzz.ptx", text.into())])?;
    // The length picks the wave size and the linkage.
    let target = ["gfx1100", "gfx942"][text.len() % 2].parse().unwrap();
    let linkage = [Linkage::SelfContained, Linkage::Patched][text.len() / 2 % 2];
    let options = Options { target, linkage, goal: Goal::Check, max_registers: None };
    let kernels: Vec<_> = program.kernels().collect();
    for kernel in compiler::compile(&program.unit(&kernels)?, &options)?.kernels {
        kernel.outcome?;
        program.signature(&kernel.name)?;
    }
    program.validate()?;
    compiler::compile_data(&program.variables()?, &options).map(drop)
}

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    if let Err(diagnostic) = translate(text) {
        let rendered = diagnostic.to_string();
        assert!(!diagnostic.message.starts_with("internal compiler error"), "{rendered}");
    }
});
