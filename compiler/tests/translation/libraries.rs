//! Kernels that need ROCm's device libraries.

use comgr::Comgr;
use compiler::{Goal, Output, link_device_libraries};
use targets::{PROCESSORS, TargetId};

use crate::{compile, kernel};

/// Linking fails if a symbol is left undefined.
pub fn code_object(comgr: &Comgr, output: &Output, target: &str) -> Vec<u8> {
    let id = target.parse().unwrap();
    let whole = link_device_libraries(&output.ir, &comgr.device_libraries(id).unwrap(), id);
    let object = comgr.compile(&whole.unwrap(), id);
    object.and_then(|it| comgr.link(&[it], id)).unwrap_or_else(|error| panic!("{target}: {error}"))
}

#[test]
fn printing_and_tanh_link_on_every_target() {
    let items = ".extern .func (.reg .b32 n) vprintf(.reg .b64 format, .reg .b64 values);\n"
        .to_owned()
        + &kernel(
            "ld.f32 f0, [a]; tanh.approx.f32 f0, f0; st.f32 [a], f0; call (n), vprintf, (a, a);",
        );
    let comgr = Comgr::open().unwrap();
    for target in PROCESSORS.iter().map(TargetId::from) {
        let output = compile(&items, target.name, Goal::Bitcode);
        assert!(output.needs_device_libraries);
        assert!(code_object(&comgr, &output, target.name).starts_with(b"\x7fELF"));
    }
}
