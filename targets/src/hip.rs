//! The versions of HIP that are too old for a GPU.

use crate::{Family, Processor};

impl Processor {
    /// Whether HIP of this major and minor version can use the GPU at all.
    pub fn is_known_to_hip(&self, version: (u32, u32)) -> bool {
        match (self.family, self.name) {
            (Family::Cdna5, _) => version > (7, 2),
            (Family::Cdna4, _) => version > (6, 4),
            (_, "gfx1152" | "gfx1153") => version > (6, 3),
            _ => true,
        }
    }

    /// What to tell a user who has this version of HIP, if it is too old.
    pub fn hip_warning(&self, version @ (major, minor): (u32, u32)) -> Option<String> {
        let problem = match self.family {
            _ if !self.is_known_to_hip(version) => "it does not know that GPU",
            Family::Rdna4 if version <= (6, 3) => {
                "it builds its copy kernels with an LLVM that lacks a workaround for RDNA 4, so \
                 copies and fills may go wrong"
            }
            _ => return None,
        };
        Some(format!(
            "HIP {major}.{minor} is too old for {}: {problem}. Install a newer ROCm, or name its \
             libamdhip64.so in CARMINE_HIP",
            self.name
        ))
    }
}
