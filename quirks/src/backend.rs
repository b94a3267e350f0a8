//! The choice of a code generator, and the settings that change it.

use std::env;

use targets::TargetId;

use crate::{Quirk, TABLE};

const GENERATOR: &str = "CARMINE_CODE_GENERATOR";
const WITHOUT: &str = "CARMINE_WITHOUT_ANSWER";

/// What turns LLVM IR into machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generator {
    /// The LLVM 19 in the pinned comgr.
    Comgr,
    /// The pinned LLVM 22.
    Llvm22,
    /// The clang that `CARMINE_CLANG` names, for a target that comgr lacks.
    Clang,
}

impl Generator {
    /// The two that Carmine brings.
    pub const PINNED: [Generator; 2] = [Generator::Comgr, Generator::Llvm22];

    /// What settings call it.
    pub fn name(self) -> &'static str {
        match self {
            Generator::Comgr => "comgr",
            Generator::Llvm22 => "llvm22",
            Generator::Clang => "clang",
        }
    }

    /// Its major version of LLVM, if it is pinned.
    pub fn version(self) -> Option<u32> {
        match self {
            Generator::Comgr => Some(19),
            Generator::Llvm22 => Some(22),
            Generator::Clang => None,
        }
    }

    /// Whether it can generate code for `target` at all.
    pub fn knows(self, target: TargetId) -> bool {
        self.version().is_none_or(|version| (target.min_llvm..=target.max_llvm).contains(&version))
    }
}

/// A setting that cannot be followed.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingError {
    /// It names no code generator.
    #[error("{GENERATOR} is `{0}`; it must be comgr or llvm22")]
    Generator(String),
    /// The code generator that it names lacks the target.
    #[error("{GENERATOR} is {}, which does not know {}", .0.name(), .1)]
    Target(Generator, TargetId),
    /// It names no row of the table.
    #[error("{WITHOUT} names `{0}`; the answers are {names}", names = all_names())]
    Answer(String),
}

fn all_names() -> String {
    TABLE.iter().map(|row| row.name).collect::<Vec<_>>().join(", ")
}

/// A target, its code generator, and the answers that are switched off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backend {
    /// The GPU.
    pub target: TargetId,
    /// What generates its code.
    pub generator: Generator,
    /// A bit for each [`Quirk`].
    without: u64,
}

impl Backend {
    /// comgr wherever its LLVM is right for the target, else LLVM 22, with every answer on.
    pub fn of(target: TargetId) -> Backend {
        Backend::choose(target, 0)
    }

    fn choose(target: TargetId, without: u64) -> Backend {
        let comgr = Backend { target, generator: Generator::Comgr, without };
        if Generator::Comgr.knows(target) && !comgr.answers(Quirk::SgprHazard) {
            return comgr;
        }
        Backend { generator: Generator::Llvm22, ..comgr }
    }

    /// The same, as `CARMINE_CODE_GENERATOR`, `CARMINE_WITHOUT_ANSWER` and `CARMINE_CLANG` change it.
    pub fn from_settings(target: TargetId) -> Result<Backend, SettingError> {
        let read = |name| env::var_os(name).unwrap_or_default().to_string_lossy().trim().to_owned();
        let mut backend = Backend::parse(target, &read(GENERATOR), &read(WITHOUT))?;
        let is_free = read(GENERATOR).is_empty() && !Generator::Comgr.knows(target);
        if is_free && !read("CARMINE_CLANG").is_empty() {
            backend.generator = Generator::Clang;
        }
        Ok(backend)
    }

    fn parse(target: TargetId, generator: &str, without: &str) -> Result<Backend, SettingError> {
        let mut names = without.split(',').map(str::trim).filter(|name| !name.is_empty());
        let without = names.try_fold(0, |bits, name| {
            let row = TABLE.iter().find(|row| row.name == name);
            Ok(bits | row.ok_or_else(|| SettingError::Answer(name.into()))?.quirk.bit())
        })?;
        match Generator::PINNED.into_iter().find(|known| known.name() == generator) {
            Some(generator) if generator.knows(target) => {
                Ok(Backend { target, generator, without })
            }
            Some(generator) => Err(SettingError::Target(generator, target)),
            None if generator.is_empty() => Ok(Backend::choose(target, without)),
            None => Err(SettingError::Generator(generator.into())),
        }
    }

    /// Whether the answer to `quirk` is needed here, and switched on.
    pub fn answers(self, quirk: Quirk) -> bool {
        let row = quirk.row();
        let is_absent =
            row.only.zip(self.generator.version()).is_some_and(|(only, own)| only != own);
        (row.targets.1)(self.target.processor()) && !is_absent && self.without & quirk.bit() == 0
    }

    /// Tells apart the backends of one target, for cache keys.
    pub fn key(self) -> String {
        format!("{} {} {:x}", self.target, self.generator.name(), self.without)
    }
}

impl Quirk {
    fn bit(self) -> u64 {
        1 << self as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(target: &str, generator: &str, without: &str) -> Result<Backend, String> {
        Backend::parse(target.parse().unwrap(), generator, without).map_err(|it| it.to_string())
    }

    #[test]
    fn llvm_22_serves_rdna_4_and_all_that_is_newer() {
        let targets = targets::PROCESSORS.iter().map(TargetId::from);
        let newer = targets.filter(|it| Backend::of(*it).generator == Generator::Llvm22);
        assert_eq!(
            newer.map(|it| it.name).collect::<Vec<_>>().join(" "),
            "gfx950 gfx1153 gfx1200 gfx1201 gfx1250 gfx1251 gfx9-4-generic gfx12-generic"
        );
    }

    #[test]
    fn settings_force_a_generator_and_switch_answers_off() {
        assert_eq!(parse("gfx1100", "llvm22", "").unwrap().generator, Generator::Llvm22);
        assert_eq!(parse("gfx1201", "comgr", "").unwrap().generator, Generator::Comgr);
        let bare = parse("gfx1201", "", "sgpr_hazard, sunk_load").unwrap();
        assert_eq!(bare.generator, Generator::Comgr);
        assert!(!bare.answers(Quirk::SunkLoad) && bare.answers(Quirk::WordOfOnes));
        assert_ne!(bare.key(), parse("gfx1201", "comgr", "").unwrap().key());
    }

    #[test]
    fn bad_settings_are_explained() {
        let message = |target, generator, without| parse(target, generator, without).unwrap_err();
        assert!(message("gfx1100", "gcc", "").ends_with("is `gcc`; it must be comgr or llvm22"));
        assert!(message("gfx950", "comgr", "").ends_with("is comgr, which does not know gfx950"));
        assert!(message("gfx940", "llvm22", "").ends_with("does not know gfx940"));
        assert!(message("gfx1100", "", "x").contains("names `x`; the answers are sgpr_hazard, "));
    }
}
