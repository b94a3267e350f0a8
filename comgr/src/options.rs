//! What the code generators are told. Each has its own way of saying it.

use quirks::{Backend, Quirk};
use targets::TargetId;

/// Options of LLVM's back end.
pub fn for_llvm(backend: Backend) -> impl Iterator<Item = &'static str> {
    let pass = |quirk, [on, off]: [&'static str; 2]| if backend.answers(quirk) { off } else { on };
    let answers = [
        pass(Quirk::OppositeDifferences, ["-amdgpu-sdwa-peephole=1", "-amdgpu-sdwa-peephole=0"]),
        pass(
            Quirk::MaskedProduct,
            ["-amdgpu-codegenprepare-mul24=1", "-amdgpu-codegenprepare-mul24=0"],
        ),
    ];
    // What -O3 adds in the back end is mostly IR clean-up, which optimised PTX hardly needs: it
    // takes half as long again for 1% fewer instructions. Merging loads is the part that pays.
    answers.into_iter().chain(["-amdgpu-load-store-vectorizer=1"])
}

/// The target's features that are switched off.
pub fn features(backend: Backend) -> impl Iterator<Item = &'static str> {
    let answers = [
        (Quirk::ByteDot, "-dot7-insts"),
        (Quirk::TruthTable, "-bitop3-insts"),
        // gfx900's unfused form, which flushes f16 subnormals too.
        (Quirk::MixedPrecision, "-mad-mix-insts"),
    ];
    answers.into_iter().filter(move |(quirk, _)| backend.answers(*quirk)).map(|(_, text)| text)
}

/// The options of clang's driver, which is also inside comgr, for generating code.
pub fn for_clang(backend: Backend) -> Vec<String> {
    let mut options = vec!["-O1", "-Xclang", "-disable-llvm-passes"];
    options.extend(for_llvm(backend).flat_map(|option| ["-mllvm", option]));
    options.extend(features(backend).flat_map(|it| ["-Xclang", "-target-feature", "-Xclang", it]));
    // The back end's own passes can break the IR, and would then go on to make wrong code of it.
    options.push("-fverify-intermediate-code");
    options.into_iter().map(String::from).chain([version(backend.target)]).collect()
}

/// The same for assembling.
pub fn for_clang_assembler(target: TargetId) -> Vec<String> {
    vec![version(target), "-Wno-unused-command-line-argument".into()]
}

fn version(target: TargetId) -> String {
    format!("-mcode-object-version={}", target.code_object_version())
}
