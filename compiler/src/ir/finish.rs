//! What a module says about its target, and writing it out.

use inkwell::module::FlagBehavior;
use inkwell::targets::{TargetData, TargetTriple};
use ptx_parser::Diagnostic;

use super::Ir;
use crate::optimise::{internal_error, optimise, to_bitcode};
use crate::{Goal, libraries};

const TRIPLE: &str = "amdgcn-amd-amdhsa";
const DATA_LAYOUT: &str = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128-\
    p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-\
    S32-A5-G1-ni:7:8:9";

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
        libraries::are_needed(&self.module)
    }

    pub fn finish(&self, goal: Goal) -> Result<Vec<u8>, Diagnostic> {
        let module = &*self.module;
        let produce = || {
            self.failure.take().map_or(Ok(()), Err)?;
            module.verify().map_err(|error| error.to_string())?;
            if goal == Goal::Check {
                return Ok(Vec::new());
            }
            optimise(module, self.backend)?;
            Ok(match goal {
                Goal::Text => module.print_to_string().to_bytes().to_vec(),
                _ => to_bitcode(module),
            })
        };
        produce().map_err(internal_error)
    }
}
