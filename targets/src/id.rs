//! Target ids: a processor with optional features, as in `gfx90a:sramecc+:xnack-`.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{PROCESSORS, Processor};

/// What code is compiled for. It dereferences to its row of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct TargetId {
    processor: &'static Processor,
    sramecc: Option<bool>,
    xnack: Option<bool>,
}

/// Why a text is not a target id.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    /// The processor is not in the table.
    #[error("unknown target `{0}`; the targets are {names}", names = all_names())]
    Processor(String),
    /// The processor has no such feature, or the sign is missing, or the feature is repeated.
    #[error("`{feature}` does not fit {processor}, which takes {accepted}")]
    Feature {
        /// The processor's name.
        processor: &'static str,
        /// The offending text.
        feature: String,
        /// What the processor takes, in words.
        accepted: &'static str,
    },
    /// It is a target, but was asked of the emulator, which does not model it.
    #[error(
        "{0} is not emulated; name a GPU of RDNA 2 to 4 or CDNA 2 to 4, \
         such as gfx1030, gfx1100, gfx1201, gfx90a or gfx942"
    )]
    NotEmulated(TargetId),
}

fn all_names() -> String {
    PROCESSORS.iter().map(|processor| processor.name).collect::<Vec<_>>().join(", ")
}

impl TargetId {
    /// Parses the id of a GPU for the emulator to be.
    pub fn parse_emulated(text: &str) -> Result<TargetId, ParseError> {
        let id: TargetId = text.trim().parse()?;
        if id.is_emulated() { Ok(id) } else { Err(ParseError::NotEmulated(id)) }
    }

    /// The row of the table.
    pub fn processor(self) -> &'static Processor {
        self.processor
    }

    /// As a GPU reports itself, with each feature on or off: by default ECC is on and XNACK off.
    pub fn with_default_features(self) -> TargetId {
        TargetId {
            sramecc: self.sramecc.or(self.has_sramecc.then_some(true)),
            xnack: self.xnack.or(self.has_xnack.then_some(false)),
            ..self
        }
    }

    /// Whether code for this target runs on `gpu`.
    pub fn runs_on(self, gpu: TargetId) -> bool {
        (self.name == gpu.name || Some(self.name) == gpu.generic)
            && self.features().all(|needed| gpu.features().any(|setting| setting == needed))
    }

    /// The features that are set on (`true`) or off. Code runs with either setting of the others.
    pub fn features(self) -> impl Iterator<Item = (&'static str, bool)> {
        [("sramecc", self.sramecc), ("xnack", self.xnack)]
            .into_iter()
            .filter_map(|(name, setting)| Some((name, setting?)))
    }

    /// The name that HSA and comgr use: `amdgcn-amd-amdhsa--gfx1100`.
    pub fn isa_name(self) -> String {
        format!("amdgcn-amd-amdhsa--{self}")
    }

    /// The target of a code object of version 4 or later, from its ELF header's `e_flags`.
    pub fn from_elf_flags(flags: u32) -> Option<TargetId> {
        let processor = PROCESSORS.iter().find(|row| u32::from(row.elf_machine) == flags & 0xff)?;
        // Two bits each: unsupported, any, off, on.
        let setting = |shift: u32| (flags >> shift & 2 != 0).then_some(flags >> shift & 1 != 0);
        Some(TargetId { processor, xnack: setting(8), sramecc: setting(10) })
    }
}

impl Deref for TargetId {
    type Target = Processor;

    fn deref(&self) -> &Processor {
        self.processor
    }
}

impl From<&'static Processor> for TargetId {
    fn from(processor: &'static Processor) -> TargetId {
        TargetId { processor, sramecc: None, xnack: None }
    }
}

impl FromStr for TargetId {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<TargetId, ParseError> {
        let mut parts = text.split(':');
        let name = parts.next().unwrap_or_default();
        let processor = Processor::named(name).ok_or_else(|| ParseError::Processor(name.into()))?;
        let mut id = TargetId::from(processor);
        for feature in parts {
            let setting = Some(feature.ends_with('+'));
            match feature {
                "sramecc+" | "sramecc-" if id.has_sramecc && id.sramecc.is_none() => {
                    id.sramecc = setting;
                }
                "xnack+" | "xnack-" if id.has_xnack && id.xnack.is_none() => id.xnack = setting,
                _ => {
                    let accepted = match (id.has_sramecc, id.has_xnack) {
                        (true, _) => "one of sramecc+ and sramecc-, and one of xnack+ and xnack-",
                        (false, true) => "one of xnack+ and xnack-",
                        (false, false) => "no features",
                    };
                    let feature = feature.into();
                    return Err(ParseError::Feature { processor: id.name, feature, accepted });
                }
            }
        }
        Ok(id)
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name)?;
        self.features()
            .try_for_each(|(name, on)| write!(out, ":{name}{}", if on { '+' } else { '-' }))
    }
}

impl From<TargetId> for String {
    fn from(id: TargetId) -> String {
        id.to_string()
    }
}

impl TryFrom<String> for TargetId {
    type Error = ParseError;

    fn try_from(text: String) -> Result<TargetId, ParseError> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn features_print_in_canonical_order() {
        let id: TargetId = "gfx90a:xnack-:sramecc+".parse().unwrap();
        assert_eq!(id.to_string(), "gfx90a:sramecc+:xnack-");
        assert_eq!((id.wave_size(), id.hmm, id.textures), (64, true, false));
        assert_eq!(TargetId::from_elf_flags(0xe3f), Some(id));
    }

    #[test]
    fn code_runs_on_its_own_processor_or_family_with_the_features_that_it_names() {
        for (code, gpu, runs) in [
            ("gfx90a", "gfx90a", true),
            ("gfx90a:sramecc+:xnack-", "gfx90a", true),
            ("gfx90a:xnack+", "gfx90a", false),
            ("gfx90a:xnack+", "gfx90a:xnack+", true),
            ("gfx1100", "gfx1101", false),
            ("gfx11-generic", "gfx1151", true),
            ("gfx11-generic", "gfx1201", false),
        ] {
            let [code, gpu] = [code, gpu].map(|id| id.parse::<TargetId>().unwrap());
            assert_eq!(code.runs_on(gpu.with_default_features()), runs, "{code} on {gpu}");
        }
    }

    #[test]
    fn bad_ids_are_explained() {
        let message = |text: &str| text.parse::<TargetId>().unwrap_err().to_string();
        assert!(message("sm_80").starts_with("unknown target `sm_80`; the targets are gfx900, "));
        assert_eq!(
            message("gfx1100:xnack+"),
            "`xnack+` does not fit gfx1100, which takes no features"
        );
        assert!(message("gfx900:xnack").contains("one of xnack+ and xnack-"));
        assert!(message("gfx942:xnack+:xnack-").starts_with("`xnack-` does not fit"));
    }

    #[test]
    fn generic_targets_are_rows_that_promise_no_more_than_their_members() {
        for processor in PROCESSORS {
            let Some(name) = processor.generic else { continue };
            let generic = Processor::named(name).unwrap();
            assert!(generic.is_generic());
            assert_eq!(generic.wave_size(), processor.wave_size());
            assert!(generic.lds_bytes <= processor.lds_bytes);
        }
    }
}
