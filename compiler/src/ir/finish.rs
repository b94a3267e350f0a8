//! Verifying, optimising and writing out a module.

use inkwell::OptimizationLevel;
use inkwell::module::{FlagBehavior, Linkage};
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{
    CodeModel, InitializationConfig, RelocMode, Target, TargetData, TargetMachine, TargetTriple,
};
use ptx_parser::{Diagnostic, DiagnosticKind};

use targets::Family;

use super::Ir;
use crate::Goal;

const TRIPLE: &str = "amdgcn-amd-amdhsa";
const DATA_LAYOUT: &str = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128-\
    p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-\
    S32-A5-G1-ni:7:8:9";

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

impl Ir<'_> {
    pub(super) fn describe_target(&self) {
        self.module.set_triple(&TargetTriple::create(TRIPLE));
        self.module.set_data_layout(&TargetData::create(DATA_LAYOUT).get_data_layout());
        let version = self
            .context
            .i32_type()
            .const_int(u64::from(self.target.code_object_version()) * 100, false);
        self.module.add_basic_value_flag(
            "amdhsa_code_object_version",
            FlagBehavior::Error,
            version,
        );
    }

    pub fn needs_device_libraries(&self) -> bool {
        let is_library = |name: &[u8]| name.starts_with(b"__ocml_") || name.starts_with(b"__ockl_");
        self.module.get_functions().any(|function| {
            function.count_basic_blocks() == 0 && is_library(function.get_name().to_bytes())
        })
    }

    fn machine(&self) -> Result<TargetMachine, String> {
        Target::initialize_amd_gpu(&InitializationConfig::default());
        let triple = TargetTriple::create(TRIPLE);
        // The targets that are newer than this LLVM all descend from gfx942.
        let processor = if self.target.min_llvm > 19 { "gfx942" } else { self.target.name };
        let target = Target::from_triple(&triple).map_err(|error| error.to_string())?;
        let machine = target.create_target_machine(
            &triple,
            processor,
            "",
            OptimizationLevel::Aggressive,
            RelocMode::PIC,
            CodeModel::Default,
        );
        machine.ok_or_else(|| format!("LLVM does not know {processor}"))
    }

    fn optimise(&self) -> Result<(), String> {
        let has_callees =
            self.module.get_functions().any(|function| function.get_linkage() == Linkage::Internal);
        let stages = [
            (TO_VALUES, true),
            (INLINE, has_callees),
            (CLEAN_UP, true),
            (PAIR_UP, matches!(self.target.family, Family::Cdna2 | Family::Cdna3 | Family::Cdna4)),
            (UNIFY_EXITS, true),
            (TRIM_INPUTS, !self.needs_device_libraries()),
        ];
        let passes: Vec<_> =
            stages.iter().filter(|(_, is_wanted)| *is_wanted).map(|(passes, _)| *passes).collect();
        self.module
            .run_passes(&passes.join(","), &self.machine()?, PassBuilderOptions::create())
            .map_err(|error| error.to_string())
    }

    pub fn finish(&self, goal: Goal) -> Result<Vec<u8>, Diagnostic> {
        let produce = || {
            self.failure.take().map_or(Ok(()), Err)?;
            self.module.verify().map_err(|error| error.to_string())?;
            match goal {
                Goal::Check => Ok(Vec::new()),
                Goal::Text => {
                    self.optimise().map(|()| self.module.print_to_string().to_bytes().to_vec())
                }
                Goal::Bitcode => self.optimise().map(|()| {
                    // The buffer ends with a NUL that is not part of the bitcode's 32-bit words.
                    let buffer = self.module.write_bitcode_to_memory();
                    buffer.as_slice()[..buffer.as_slice().len() / 4 * 4].to_vec()
                }),
            }
        };
        produce().map_err(|why: String| {
            Diagnostic::new(DiagnosticKind::Unsupported, format!("internal compiler error: {why}"))
        })
    }
}
