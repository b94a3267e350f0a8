//! Matrix products: `C = alpha op(A) op(B) + beta C`.

use cuda_abi::{Address, In, exports};

use crate::handle::Handle;
use crate::kernels::Batch::{Listed, Strided};
use crate::kernels::Type::{Bf16, F16, F32, F64, S8, S32};
use crate::kernels::{Kernel, Matrix, Type, Types, for_each_type};
use crate::status::{Result, Status};

const GEMM: Kernel = Kernel { name: "gemm", template: include_str!("gemm.ptx"), block: [16, 16] };
const CUBLAS_COMPUTE_16F: u32 = 64;
const CUBLAS_COMPUTE_16F_PEDANTIC: u32 = 65;
const CUBLAS_COMPUTE_32F: u32 = 68;
const CUBLAS_COMPUTE_32F_PEDANTIC: u32 = 69;
const CUBLAS_COMPUTE_64F: u32 = 70;
const CUBLAS_COMPUTE_64F_PEDANTIC: u32 = 71;
const CUBLAS_COMPUTE_32I: u32 = 72;
const CUBLAS_COMPUTE_32I_PEDANTIC: u32 = 73;
const CUBLAS_COMPUTE_32F_FAST_16F: u32 = 74;
const CUBLAS_COMPUTE_32F_EMULATED_16BFX9: u32 = 78;

/// The types that the `Ex` functions name, if they are a real combination that cuBLAS has.
fn mixed([a, b, c]: [u32; 3], compute: u32) -> Result<Types> {
    let scalar = match compute {
        CUBLAS_COMPUTE_16F | CUBLAS_COMPUTE_16F_PEDANTIC => Some(F16),
        CUBLAS_COMPUTE_32F | CUBLAS_COMPUTE_32F_PEDANTIC => Some(F32),
        CUBLAS_COMPUTE_32F_FAST_16F..=CUBLAS_COMPUTE_32F_EMULATED_16BFX9 => Some(F32),
        CUBLAS_COMPUTE_64F | CUBLAS_COMPUTE_64F_PEDANTIC => Some(F64),
        CUBLAS_COMPUTE_32I | CUBLAS_COMPUTE_32I_PEDANTIC => Some(S32),
        // Older programs pass an element type.
        _ => Type::from_number(compute),
    };
    let named = || Some((Type::from_number(a).filter(|_| a == b)?, Type::from_number(c)?, scalar?));
    match named() {
        Some(
            types @ ((F16, F16, F16 | F32)
            | (Bf16, Bf16, F32)
            | (S8 | F16 | Bf16 | F32, F32, F32)
            | (F64, F64, F64)
            | (S8, S32, S32)),
        ) => Ok(Types { input: types.0, output: types.1, scalar: types.2 }),
        _ => {
            tracing::warn!(
                "a GEMM of types {a}, {b} and {c}, computed as {compute}, is not supported"
            );
            Err(Status::NotSupported)
        }
    }
}

fn multiply(
    handle: Handle,
    types: Types,
    [op_a, op_b]: [u32; 2],
    [m, n, k, count]: [i32; 4],
    [alpha, beta]: [In<u8>; 2],
    [a, b, c]: [Matrix; 3],
) -> Result {
    let state = handle.state()?;
    let views = [
        a.view(op_a, m, k, types.input)?,
        b.view(op_b, k, n, types.input)?,
        c.plain(m, n, types.output)?,
    ];
    let tiles = |size: i32| (size as u64).div_ceil(GEMM.block[0].into());
    let words = [
        &[m, n, k].map(i64::from)[..],
        &types.scalar_words(&state, alpha)?,
        &types.scalar_words(&state, beta)?,
    ];
    GEMM.launch(&state, types, tiles(m) * tiles(n), count, &views, &words.concat())
}

for_each_type! {
    #[each(element: cublasSgemm_v2 = F32, cublasDgemm_v2 = F64, cublasHgemm = F16)]
    fn plain(
        handle: Handle, op_a: u32, op_b: u32, m: i32, n: i32, k: i32,
        alpha: In<u8>, a: Address, lda: i32,
        b: Address, ldb: i32,
        beta: In<u8>, c: Address, ldc: i32,
    ) {
        let types = Types::all(element);
        let matrices = [(a, lda), (b, ldb), (c, ldc)].map(|(at, ld)| Matrix(at, ld, Strided(0)));
        multiply(handle, types, [op_a, op_b], [m, n, k, 1], [alpha, beta], matrices)
    }

    #[each(element: cublasSgemmBatched = F32, cublasDgemmBatched = F64, cublasHgemmBatched = F16)]
    fn batched(
        handle: Handle, op_a: u32, op_b: u32, m: i32, n: i32, k: i32,
        alpha: In<u8>, a: Address, lda: i32,
        b: Address, ldb: i32,
        beta: In<u8>, c: Address, ldc: i32,
        count: i32,
    ) {
        let types = Types::all(element);
        let matrices = [(a, lda), (b, ldb), (c, ldc)].map(|(at, ld)| Matrix(at, ld, Listed));
        multiply(handle, types, [op_a, op_b], [m, n, k, count], [alpha, beta], matrices)
    }

    #[each(element: cublasSgemmStridedBatched = F32, cublasDgemmStridedBatched = F64, cublasHgemmStridedBatched = F16)]
    fn strided(
        handle: Handle, op_a: u32, op_b: u32, m: i32, n: i32, k: i32,
        alpha: In<u8>, a: Address, lda: i32, stride_a: i64,
        b: Address, ldb: i32, stride_b: i64,
        beta: In<u8>, c: Address, ldc: i32, stride_c: i64,
        count: i32,
    ) {
        let types = Types::all(element);
        let matrices = [(a, lda, stride_a), (b, ldb, stride_b), (c, ldc, stride_c)]
            .map(|(at, ld, stride)| Matrix(at, ld, Strided(stride)));
        multiply(handle, types, [op_a, op_b], [m, n, k, count], [alpha, beta], matrices)
    }
}

// An algorithm is a matter of speed, and we have one.
exports! {
    fn cublasGemmEx(
        handle: Handle, op_a: u32, op_b: u32, m: i32, n: i32, k: i32,
        alpha: In<u8>, a: Address, a_type: u32, lda: i32,
        b: Address, b_type: u32, ldb: i32,
        beta: In<u8>, c: Address, c_type: u32, ldc: i32,
        compute: u32, _algorithm: i32,
    ) -> Result {
        let types = mixed([a_type, b_type, c_type], compute)?;
        let matrices = [(a, lda), (b, ldb), (c, ldc)].map(|(at, ld)| Matrix(at, ld, Strided(0)));
        multiply(handle, types, [op_a, op_b], [m, n, k, 1], [alpha, beta], matrices)
    }

    fn cublasGemmBatchedEx(
        handle: Handle, op_a: u32, op_b: u32, m: i32, n: i32, k: i32,
        alpha: In<u8>, a: Address, a_type: u32, lda: i32,
        b: Address, b_type: u32, ldb: i32,
        beta: In<u8>, c: Address, c_type: u32, ldc: i32,
        count: i32, compute: u32, _algorithm: i32,
    ) -> Result {
        let types = mixed([a_type, b_type, c_type], compute)?;
        let matrices = [(a, lda), (b, ldb), (c, ldc)].map(|(at, ld)| Matrix(at, ld, Listed));
        multiply(handle, types, [op_a, op_b], [m, n, k, count], [alpha, beta], matrices)
    }

    fn cublasGemmStridedBatchedEx(
        handle: Handle, op_a: u32, op_b: u32, m: i32, n: i32, k: i32,
        alpha: In<u8>, a: Address, a_type: u32, lda: i32, stride_a: i64,
        b: Address, b_type: u32, ldb: i32, stride_b: i64,
        beta: In<u8>, c: Address, c_type: u32, ldc: i32, stride_c: i64,
        count: i32, compute: u32, _algorithm: i32,
    ) -> Result {
        let types = mixed([a_type, b_type, c_type], compute)?;
        let matrices = [(a, lda, stride_a), (b, ldb, stride_b), (c, ldc, stride_c)]
            .map(|(at, ld, stride)| Matrix(at, ld, Strided(stride)));
        multiply(handle, types, [op_a, op_b], [m, n, k, count], [alpha, beta], matrices)
    }

    fn cublasSgemmEx(
        handle: Handle, op_a: u32, op_b: u32, m: i32, n: i32, k: i32,
        alpha: In<u8>, a: Address, a_type: u32, lda: i32,
        b: Address, b_type: u32, ldb: i32,
        beta: In<u8>, c: Address, c_type: u32, ldc: i32,
    ) -> Result {
        cublasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb,
            beta, c, c_type, ldc, CUBLAS_COMPUTE_32F, 0)
    }
}
