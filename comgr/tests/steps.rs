//! Each step against the real library.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use comgr::{Comgr, Error};
use targets::{PROCESSORS, TargetId};

/// LLVM reads IR text wherever it reads bitcode.
const CALLS_OCML: &[u8] = br#"
target triple = "amdgcn-amd-amdhsa"
declare float @__ocml_tanh_f32(float)
define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %x = load float, ptr addrspace(1) %p
  %y = call float @__ocml_tanh_f32(float %x)
  store float %y, ptr addrspace(1) %p
  ret void
}"#;

fn target_of(code_object: &[u8]) -> Option<TargetId> {
    TargetId::from_elf_flags(u32::from_le_bytes(code_object[48..52].try_into().unwrap()))
}

#[test]
fn every_target_marks_its_code_object() {
    let comgr = Comgr::open().unwrap();
    let with_features = "gfx90a:sramecc+:xnack-".parse().unwrap();
    for target in PROCESSORS.iter().map(TargetId::from).chain([with_features]) {
        let object = comgr.compile(b"define amdgpu_kernel void @k() { ret void }", target).unwrap();
        assert_eq!(target_of(&comgr.link(&[object], target).unwrap()), Some(target));
    }
}

#[test]
fn linking_names_an_undefined_symbol() {
    let (comgr, target) = (Comgr::open().unwrap(), "gfx1100".parse().unwrap());
    let object = comgr.compile(CALLS_OCML, target).unwrap();
    let message = comgr.link(&[object], target).unwrap_err().to_string();
    assert!(message.contains("undefined symbol: __ocml_tanh_f32"), "{message}");
}

#[test]
fn assembly_errors_have_lines() {
    let comgr = Comgr::open().unwrap();
    for target in ["gfx1100", "gfx950"].map(|name| name.parse().unwrap()) {
        assert_eq!(target_of(&comgr.assemble(b"s_endpgm", target).unwrap()), Some(target));
        let error = comgr.assemble(b"s_nop 0\nv_nonsense v0", target).unwrap_err();
        let has_line = matches!(&error, Error::Failed { log, .. } if log.contains("input0.s:2:1"));
        assert!(has_line, "{error}");
    }
}

#[test]
fn instructions_decode_with_their_literals() {
    let comgr = Comgr::open().unwrap();
    for target in ["gfx1100", "gfx950", "gfx1153", "gfx1250"] {
        let mut disassembler = comgr.disassembler(target.parse().unwrap()).unwrap();
        let code = [0xff, 0x02, 0x00, 0x7e, 0x78, 0x56, 0x34, 0x12];
        let instruction = disassembler.decode(&code).unwrap();
        assert_eq!((&*instruction.text, instruction.size), ("v_mov_b32_e32 v0, 0x12345678", 8));
        assert_eq!(disassembler.decode(&[0xff; 4]), None);
        assert_eq!(disassembler.decode(&[]), None);
    }
}
