// A graph built node by node, out of order, then cloned, nested and edited.
#include "../check.h"

__global__ void scale(int *value, int factor) { *value *= factor; }

#if CUDART_VERSION < 13000
#define cudaGraphAddNode cudaGraphAddNode_v2
#define cudaGraphNodeGetDependencies cudaGraphNodeGetDependencies_v2
#endif

static void order(cudaGraph_t graph, cudaGraphNode_t from, cudaGraphNode_t to) {
#if CUDART_VERSION >= 13000
    OK(cudaGraphAddDependencies(graph, &from, &to, nullptr, 1));
#else
    OK(cudaGraphAddDependencies(graph, &from, &to, 1));
#endif
}

static int run(cudaGraphExec_t executable, int *result) {
    OK(cudaGraphLaunch(executable, 0));
    FINISH();
    return *result;
}

int main() {
    int *value, *result = managed<int>(1), factor = 3;
    cudaGraph_t graph, parent, clone;
    cudaGraphNode_t copy, kernel, fill, host, child, twin;
    cudaGraphExec_t executable;
    OK(cudaMalloc(&value, 4));
    void *arguments[] = {&value, &factor};
    cudaKernelNodeParams launch = {(void *)scale, 1, 1, 0, arguments}, read;
    cudaMemsetParams seven = {value, 0, 7, 4, 1, 1};
    cudaHostNodeParams increment = {[](void *result) { ++*(int *)result; }, result};
    OK(cudaGraphCreate(&graph, 0) | cudaGraphCreate(&parent, 0));
    OK(cudaGraphAddMemcpyNode1D(&copy, graph, nullptr, 0, result, value, 4, cudaMemcpyDeviceToHost));
    OK(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &seven));
    OK(cudaGraphAddKernelNode(&kernel, graph, &fill, 1, &launch));
    order(graph, kernel, copy);
    factor = 5;
    OK(cudaGraphKernelNodeGetParams(kernel, &read));
    TRUE(read.func == scale && *(int *)read.kernelParams[1] == 3);

    OK(cudaGraphAddChildGraphNode(&child, parent, nullptr, 0, graph));
    OK(cudaGraphAddHostNode(&host, parent, &child, 1, &increment));
    OK(cudaGraphInstantiate(&executable, parent));
    EQUAL(run(executable, result), 22);

    OK(cudaGraphClone(&clone, graph));
    OK(cudaGraphNodeFindInClone(&twin, kernel, clone));
    OK(cudaGraphInstantiate(&executable, clone));
    OK(cudaGraphExecKernelNodeSetParams(executable, twin, &launch));
    EQUAL(run(executable, result), 35);
    OK(cudaGraphNodeSetEnabled(executable, twin, 0));
    EQUAL(run(executable, result), 7);

    cudaGraphNodeParams general = {cudaGraphNodeTypeMemcpy};
    OK(cudaGraphNodeFindInClone(&twin, copy, clone));
    OK(cudaGraphMemcpyNodeGetParams(twin, &general.memcpy.copyParams));
    general.memcpy.copyParams.dstPtr.ptr = managed<int>(1);
    OK(cudaGraphExecNodeSetParams(executable, twin, &general));
    EQUAL(run(executable, (int *)general.memcpy.copyParams.dstPtr.ptr), 7);

    cudaGraphNode_t next;
    cudaGraphNodeParams again = {cudaGraphNodeTypeKernel};
    cudaGraphEdgeData early = {cudaGraphKernelNodePortLaunchCompletion}, data = {};
    size_t count = 1;
    again.kernel.func = (void *)scale, again.kernel.kernelParams = arguments;
    again.kernel.gridDim = again.kernel.blockDim = dim3(1);
#if CUDART_VERSION >= 13020
    again.kernel.functionType = cudaKernelFunctionTypeDeviceEntry;
#endif
    OK(cudaGraphAddNode(&next, graph, &kernel, &early, 1, &again));
    OK(cudaGraphNodeGetDependencies(next, &twin, &data, &count));
    TRUE(twin == kernel && data.from_port == early.from_port);

    cudaUserObject_t object;
    OK(cudaUserObjectCreate(&object, result, increment.fn, 1, cudaUserObjectNoDestructorSync));
    OK(cudaGraphRetainUserObject(clone, object, 1, cudaGraphUserObjectMove));
    OK(cudaGraphInstantiate(&executable, clone) | cudaGraphDestroy(clone));
    EQUAL(run(executable, result), 21);
    OK(cudaGraphExecDestroy(executable));
    while (*(volatile int *)result != 22) {}

    order(graph, copy, fill);
    EQUAL(cudaGraphInstantiate(&executable, graph), cudaErrorInvalidValue);
}
