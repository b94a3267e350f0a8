//! `cuda-launcher record` under `carmine run`.

use test_support::{Part, fail, output_dir};

use crate::{Folder, assert_has};

#[test]
fn recordings_are_never_made_on_carmines_own_driver() {
    Part::Package("launcher").build(output_dir()).unwrap();
    let folder = Folder::new("record");
    let mut record = folder.carmine("run --emulate gfx1100 --");
    record.arg(output_dir().join("cuda-launcher")).args(["record", ".", "out.msgpack"]);
    assert_has(&fail(1, &mut record), &["recordings come only from NVIDIA's GPUs"]);
    assert!(!folder.0.join("out.msgpack").exists());
}
