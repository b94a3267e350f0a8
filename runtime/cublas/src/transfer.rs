//! Copying vectors and matrices to and from the device.

use cuda_abi::client::{check, lookup, ready};
use cuda_abi::types::CUDA_MEMCPY3D;
use cuda_abi::{Address, call, exports};

use crate::status::{Result, require};

cuda_abi::imports! {
    fn cuMemcpy3D_v2(request: *const CUDA_MEMCPY3D);
    fn cuMemcpy3DAsync_v2(request: *const CUDA_MEMCPY3D, stream: Address);
}

/// Each end comes with its leading dimension. A vector is a matrix of one row.
fn request(
    rows: i32,
    columns: i32,
    element: i32,
    from: (Address, i32),
    to: (Address, i32),
) -> Result<CUDA_MEMCPY3D> {
    require(rows >= 0 && columns >= 0 && element > 0 && from.1 > 0 && to.1 > 0)?;
    ready()?;
    let bytes = |count: i32| count as usize * element as usize;
    Ok(CUDA_MEMCPY3D::rows(
        (to.0, bytes(to.1)),
        (from.0, bytes(from.1)),
        bytes(rows),
        columns as usize,
    ))
}

exports!(
    #[also(cublasGetMatrix)]
    fn cublasSetMatrix(
        rows: i32,
        columns: i32,
        element: i32,
        from: Address,
        from_step: i32,
        to: Address,
        to_step: i32,
    ) -> Result {
        Ok(call!(cuMemcpy3D_v2(&request(
            rows,
            columns,
            element,
            (from, from_step),
            (to, to_step)
        )?))?)
    }

    #[also(cublasGetMatrixAsync)]
    fn cublasSetMatrixAsync(
        rows: i32,
        columns: i32,
        element: i32,
        from: Address,
        from_step: i32,
        to: Address,
        to_step: i32,
        stream: Address,
    ) -> Result {
        Ok(call!(cuMemcpy3DAsync_v2(
            &request(rows, columns, element, (from, from_step), (to, to_step))?,
            stream
        ))?)
    }

    #[also(cublasGetVector)]
    fn cublasSetVector(
        count: i32,
        element: i32,
        from: Address,
        from_step: i32,
        to: Address,
        to_step: i32,
    ) -> Result {
        cublasSetMatrix(1, count, element, from, from_step, to, to_step)
    }

    #[also(cublasGetVectorAsync)]
    fn cublasSetVectorAsync(
        count: i32,
        element: i32,
        from: Address,
        from_step: i32,
        to: Address,
        to_step: i32,
        stream: Address,
    ) -> Result {
        cublasSetMatrixAsync(1, count, element, from, from_step, to, to_step, stream)
    }
);
