//! CUB's block-wide sort, scan and reduce, as nvcc compiles them.

use std::sync::LazyLock;

use conformance::{Case, Conformance};
use test_support::{nvcc, succeed};

use crate::{hashes, sum};

const THREADS: u32 = 128;
const BLOCKS: u32 = 3;

/// For a recent target, and for nvcc's default one, where CUB takes other paths.
static PTX: LazyLock<[String; 2]> = LazyLock::new(|| {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/cub/block.cu");
    [Some("-arch=sm_86"), None].map(|target| {
        succeed(nvcc().args(target).args(["-ptx", "-std=c++17", "-o", "/dev/stdout", source]))
    })
});

fn check(kernel: &'static str, each_block: fn(&mut [u32])) {
    let input = hashes(BLOCKS * THREADS * 4);
    let mut expected = input.clone();
    expected.chunks_mut(THREADS as usize * 4).for_each(each_block);
    for ptx in &*PTX {
        let case = Case::expecting(&expected).input(&input).shape([BLOCKS, 1, 1], [THREADS, 1, 1]);
        let conformance = Conformance::new(kernel, ptx, case);
        conformance.through_hip();
        conformance.through_cuda();
    }
}

#[test]
fn radix_sort() {
    check("radix_sort", <[u32]>::sort_unstable);
}

#[test]
fn merge_sort() {
    check("merge_sort", <[u32]>::sort_unstable);
}

#[test]
fn scan() {
    check("scan", |items| {
        (1..items.len()).for_each(|at| items[at] = sum([items[at - 1], items[at]]))
    });
}

#[test]
fn reduce() {
    check("reduce", |items| {
        let total = sum(items.iter().copied());
        items.fill(0);
        items[..4].fill(total);
    });
}
