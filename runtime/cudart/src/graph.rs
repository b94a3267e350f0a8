//! The graph nodes that differ from the driver's: kernels, which are named by their host
//! function, and copies.

use cuda_abi::types::{CUDA_KERNEL_NODE_PARAMS_v1, CUDA_MEMCPY3D};
use cuda_abi::{Address, In, Out, Result, exports};

use crate::copy::{cudaMemcpy3DParms, from_symbol, linear, to_symbol};
use crate::driver::call;
use crate::registry;

/// `cudaKernelNodeParams` has the layout of the driver's first version.
type KernelRequest = CUDA_KERNEL_NODE_PARAMS_v1;

fn for_driver(request: In<KernelRequest>) -> Result<KernelRequest> {
    let request = request.get()?;
    Ok(KernelRequest { func: registry::kernel(request.func)?, ..request })
}

fn add_copy(
    node: Address,
    graph: Address,
    after: Address,
    count: usize,
    request: CUDA_MEMCPY3D,
) -> Result {
    call!(cuGraphAddMemcpyNode(node, graph, after, count, &request, 0))
}

fn set_copy(node: Address, request: CUDA_MEMCPY3D) -> Result {
    call!(cuGraphMemcpyNodeSetParams(node, &request))
}

fn update_copy(executable: Address, node: Address, request: CUDA_MEMCPY3D) -> Result {
    call!(cuGraphExecMemcpyNodeSetParams(executable, node, &request, 0))
}

exports!(
    fn cudaGraphAddKernelNode(
        node: Address,
        graph: Address,
        after: Address,
        count: usize,
        request: In<KernelRequest>,
    ) -> Result {
        call!(cuGraphAddKernelNode(node, graph, after, count, &for_driver(request)?))
    }

    fn cudaGraphKernelNodeGetParams(node: Address, request: Out<KernelRequest>) -> Result {
        call!(cuGraphKernelNodeGetParams(node, request))?;
        request.set(KernelRequest {
            func: registry::host_function(request.get()?.func),
            ..request.get()?
        })
    }

    fn cudaGraphKernelNodeSetParams(node: Address, request: In<KernelRequest>) -> Result {
        call!(cuGraphKernelNodeSetParams(node, &for_driver(request)?))
    }

    fn cudaGraphExecKernelNodeSetParams(
        executable: Address,
        node: Address,
        request: In<KernelRequest>,
    ) -> Result {
        call!(cuGraphExecKernelNodeSetParams(executable, node, &for_driver(request)?))
    }

    fn cudaGraphMemcpyNodeGetParams(node: Address, copy: Out<cudaMemcpy3DParms>) -> Result {
        let mut request = CUDA_MEMCPY3D::default();
        call!(cuGraphMemcpyNodeGetParams(node, &raw mut request))?;
        copy.set(cudaMemcpy3DParms::of(&request))
    }

    fn cudaGraphAddMemcpyNode(
        node: Address,
        graph: Address,
        after: Address,
        count: usize,
        copy: In<cudaMemcpy3DParms>,
    ) -> Result {
        add_copy(node, graph, after, count, copy.get()?.request()?)
    }

    fn cudaGraphMemcpyNodeSetParams(node: Address, copy: In<cudaMemcpy3DParms>) -> Result {
        set_copy(node, copy.get()?.request()?)
    }

    fn cudaGraphExecMemcpyNodeSetParams(
        executable: Address,
        node: Address,
        copy: In<cudaMemcpy3DParms>,
    ) -> Result {
        update_copy(executable, node, copy.get()?.request()?)
    }

    fn cudaGraphAddMemcpyNode1D(
        node: Address,
        graph: Address,
        after: Address,
        count: usize,
        to: Address,
        from: Address,
        size: usize,
        kind: u32,
    ) -> Result {
        add_copy(node, graph, after, count, linear(to, from, size, kind)?)
    }

    fn cudaGraphMemcpyNodeSetParams1D(
        node: Address,
        to: Address,
        from: Address,
        size: usize,
        kind: u32,
    ) -> Result {
        set_copy(node, linear(to, from, size, kind)?)
    }

    fn cudaGraphExecMemcpyNodeSetParams1D(
        executable: Address,
        node: Address,
        to: Address,
        from: Address,
        size: usize,
        kind: u32,
    ) -> Result {
        update_copy(executable, node, linear(to, from, size, kind)?)
    }

    fn cudaGraphAddMemcpyNodeToSymbol(
        node: Address,
        graph: Address,
        after: Address,
        count: usize,
        symbol: Address,
        from: Address,
        size: usize,
        offset: usize,
        kind: u32,
    ) -> Result {
        add_copy(node, graph, after, count, to_symbol(symbol, from, size, offset, kind)?)
    }

    fn cudaGraphMemcpyNodeSetParamsToSymbol(
        node: Address,
        symbol: Address,
        from: Address,
        size: usize,
        offset: usize,
        kind: u32,
    ) -> Result {
        set_copy(node, to_symbol(symbol, from, size, offset, kind)?)
    }

    fn cudaGraphExecMemcpyNodeSetParamsToSymbol(
        executable: Address,
        node: Address,
        symbol: Address,
        from: Address,
        size: usize,
        offset: usize,
        kind: u32,
    ) -> Result {
        update_copy(executable, node, to_symbol(symbol, from, size, offset, kind)?)
    }

    fn cudaGraphAddMemcpyNodeFromSymbol(
        node: Address,
        graph: Address,
        after: Address,
        count: usize,
        to: Address,
        symbol: Address,
        size: usize,
        offset: usize,
        kind: u32,
    ) -> Result {
        add_copy(node, graph, after, count, from_symbol(to, symbol, size, offset, kind)?)
    }

    fn cudaGraphMemcpyNodeSetParamsFromSymbol(
        node: Address,
        to: Address,
        symbol: Address,
        size: usize,
        offset: usize,
        kind: u32,
    ) -> Result {
        set_copy(node, from_symbol(to, symbol, size, offset, kind)?)
    }

    fn cudaGraphExecMemcpyNodeSetParamsFromSymbol(
        executable: Address,
        node: Address,
        to: Address,
        symbol: Address,
        size: usize,
        offset: usize,
        kind: u32,
    ) -> Result {
        update_copy(executable, node, from_symbol(to, symbol, size, offset, kind)?)
    }
);
