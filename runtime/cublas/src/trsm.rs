//! Triangular solves. Transposing and reversing the views makes every case one of `T X = alpha B`
//! with a lower triangular `T`.

use cuda_abi::{Address, In};

use crate::handle::Handle;
use crate::kernels::Batch::{Listed, Strided};
use crate::kernels::{Kernel, Matrix, Type, Types, for_each_type};
use crate::status::{Result, require};

const TRSM: Kernel = Kernel { name: "trsm", template: include_str!("trsm.ptx"), block: [64, 1] };
const CUBLAS_SIDE_RIGHT: u32 = 1;
const CUBLAS_FILL_MODE_UPPER: u32 = 1;
const CUBLAS_DIAG_UNIT: u32 = 1;

fn solve(
    handle: Handle,
    element: Type,
    [side, fill, operation, diagonal]: [u32; 4],
    [m, n, count]: [i32; 3],
    alpha: In<u8>,
    a: Matrix,
    b: Matrix,
) -> Result {
    let (state, types) = (handle.state()?, Types::all(element));
    require(
        side <= CUBLAS_SIDE_RIGHT && fill <= CUBLAS_FILL_MODE_UPPER && diagonal <= CUBLAS_DIAG_UNIT,
    )?;
    let on_right = side == CUBLAS_SIDE_RIGHT;
    let (size, columns) = if on_right { (n, m) } else { (m, n) };
    let (mut t, mut b) = (a.view(operation, size, size, element)?, b.plain(m, n, element)?);
    if on_right {
        (t, b) = (t.transposed(), b.transposed());
    }
    if (fill == CUBLAS_FILL_MODE_UPPER) ^ (operation != 0) ^ on_right {
        let last = i64::from(size) - 1;
        (t.origin, t.row_step, t.column_step) =
            (last * (t.row_step + t.column_step), -t.row_step, -t.column_step);
        (b.origin, b.row_step) = (last * b.row_step, -b.row_step);
    }
    let blocks = if size == 0 { 0 } else { (columns as u64).div_ceil(TRSM.block[0].into()) };
    let words =
        [&[size.into(), columns.into(), diagonal.into()][..], &types.scalar_words(&state, alpha)?];
    TRSM.launch(&state, types, blocks, count, &[t, b], &words.concat())
}

for_each_type! {
    #[each(element: cublasStrsm_v2 = F32, cublasDtrsm_v2 = F64)]
    fn plain(
        handle: Handle, side: u32, fill: u32, operation: u32, diagonal: u32, m: i32, n: i32,
        alpha: In<u8>, a: Address, lda: i32, b: Address, ldb: i32,
    ) {
        let (a, b) = (Matrix(a, lda, Strided(0)), Matrix(b, ldb, Strided(0)));
        solve(handle, element, [side, fill, operation, diagonal], [m, n, 1], alpha, a, b)
    }

    #[each(element: cublasStrsmBatched = F32, cublasDtrsmBatched = F64)]
    fn batched(
        handle: Handle, side: u32, fill: u32, operation: u32, diagonal: u32, m: i32, n: i32,
        alpha: In<u8>, a: Address, lda: i32, b: Address, ldb: i32, count: i32,
    ) {
        let (a, b) = (Matrix(a, lda, Listed), Matrix(b, ldb, Listed));
        solve(handle, element, [side, fill, operation, diagonal], [m, n, count], alpha, a, b)
    }
}
