//! The LLVM passes that run before the back end.

mod faults;

use inkwell::OptimizationLevel;
use inkwell::module::{Linkage, Module};
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{CodeModel, InitializationConfig, RelocMode, Target, TargetMachine};
use ptx_parser::{Diagnostic, DiagnosticKind};
use quirks::{Backend, Quirk};
use targets::{Family, TargetId};

use crate::libraries;

/// PTX is already optimised, so these passes only undo what translating it added. Registers become
/// values first; that shows which addresses are never used as numbers, which frees `.local` arrays.
const TO_VALUES: &str = "function(sroa<modify-cfg>,early-cse,adce,simplifycfg)";
const INLINE: &str = "function(instcombine<no-verify-fixpoint>),\
    cgscc(inline,function-attrs,function(sroa<modify-cfg>,early-cse,instcombine<no-verify-fixpoint>,simplifycfg))";
const CLEAN_UP: &str = "function(infer-address-spaces,sroa<modify-cfg>,instcombine<no-verify-fixpoint>,\
    separate-const-offset-from-gep,early-cse<memssa>,loop-mssa(licm),simplifycfg,infer-alignment),globaldce";
/// CDNA 2 and later do two f32 operations in one instruction.
const PAIR_UP: &str = "function(slp-vectorizer)";
/// The back end gives each loop one exit, but leaves phis of one value and `undef`, and can then
/// lose that value for the lanes that left first. Doing it here lets those phis be folded away.
const UNIFY_EXITS: &str = "function(lower-switch,fix-irreducible,unify-loop-exits,instsimplify)";
/// Finds the launch inputs that a kernel can do without. It must see every function.
const TRIM_INPUTS: &str = "amdgpu-attributor";

fn machine(module: &Module, target: TargetId) -> Result<TargetMachine, String> {
    Target::initialize_amd_gpu(&InitializationConfig::default());
    let triple = module.get_triple();
    let processor = target.ancestor();
    let machine =
        Target::from_triple(&triple).map_err(|error| error.to_string())?.create_target_machine(
            &triple,
            processor,
            "",
            OptimizationLevel::Aggressive,
            RelocMode::PIC,
            CodeModel::Default,
        );
    machine.ok_or_else(|| format!("LLVM does not know {processor}"))
}

pub fn optimise(module: &Module, backend: Backend) -> Result<(), String> {
    let target = backend.target;
    let has_callees =
        module.get_functions().any(|function| function.get_linkage() == Linkage::Internal);
    let is_whole = !libraries::are_needed(module);
    let stages = [
        (TO_VALUES, true),
        (INLINE, has_callees),
        (CLEAN_UP, true),
        (
            PAIR_UP,
            is_whole && matches!(target.family, Family::Cdna2 | Family::Cdna3 | Family::Cdna4),
        ),
        (UNIFY_EXITS, is_whole && backend.answers(Quirk::LoopExits)),
        (TRIM_INPUTS, is_whole),
    ];
    let passes: Vec<_> =
        stages.iter().filter(|(_, is_wanted)| *is_wanted).map(|(passes, _)| *passes).collect();
    module
        .run_passes(&passes.join(","), &machine(module, target)?, PassBuilderOptions::create())
        .map_err(|error| error.to_string())?;
    if is_whole { faults::avoid(module, backend) } else { Ok(()) }
}

pub fn to_bitcode(module: &Module) -> Vec<u8> {
    // The buffer ends with a NUL that is not part of the bitcode's 32-bit words.
    let buffer = module.write_bitcode_to_memory();
    buffer.as_slice()[..buffer.as_slice().len() / 4 * 4].to_vec()
}

/// What LLVM said about IR of our making.
pub fn internal_error(why: String) -> Diagnostic {
    Diagnostic::new(DiagnosticKind::Unsupported, format!("internal compiler error: {why}"))
}
