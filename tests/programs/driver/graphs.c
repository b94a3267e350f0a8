// The data of edges, the memory of graphs, and what a graph says when it is wrong.
#include "common.h"

static const CUgraphEdgeData plain, early = {CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, 0, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
static CUdeviceptr value;
static int three = 3;
static void *arguments[] = {&value, &three};

static CUgraphNodeParams launch_of(const char *name) {
    return (CUgraphNodeParams){CU_GRAPH_NODE_TYPE_KERNEL, .kernel = {kernel(name), 1, 1, 1, 1, 1, 1, 0, arguments}};
}

static int result_of(CUgraph graph) {
    CUgraphExec executable;
    OK(cuMemsetD32(value, 1, 1));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphLaunch(executable, 0));
    return read_int(value);
}

static void edges(void) {
    CUgraph graph, clone;
    CUgraphNode add, scale, empty, from, to;
    CUgraphNodeParams adding = launch_of("add"), scaling = launch_of("scale"), nothing = {CU_GRAPH_NODE_TYPE_EMPTY};
    CUgraphEdgeData data, wrong[] = {{1}, {0, 1}, {0, 0, 1}, {3, 0, 1}, {1, 0, 2}, {0, 0, 0, {1}}};
    size_t count = 1;
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddNode(&scale, graph, NULL, 0, &scaling));
    OK(cuGraphAddNode(&add, graph, NULL, 0, &adding));
    INVALID(cuGraphAddNode_v2(&empty, graph, &add, &early, 1, &nothing));
    OK(cuGraphAddNode(&empty, graph, NULL, 0, &nothing));
    INVALID(cuGraphAddDependencies_v2(graph, &empty, &add, &early, 1));
    EACH(i, 6) INVALID(cuGraphAddDependencies_v2(graph, &add, &scale, &wrong[i], 1));
    INVALID(cuGraphAddDependencies(graph, (CUgraphNode[]){add, add}, (CUgraphNode[]){scale, scale}, 2));

    OK(cuGraphAddDependencies_v2(graph, &add, &scale, &early, 1));
    EQUAL(result_of(graph), 12);
    OK(cuGraphClone(&clone, graph));
    OK(cuGraphGetEdges_v2(clone, &from, &to, &data, &count));
    TRUE(count == 1 && !memcmp(&data, &early, sizeof data));
    OK(cuGraphNodeGetDependentNodes_v2(add, &to, memset(&data, 0, sizeof data), &count));
    TRUE(to == scale && !memcmp(&data, &early, sizeof data));
    EQUAL(cuGraphGetEdges(graph, &from, &to, &count), CUDA_ERROR_LOSSY_QUERY);
    EQUAL(cuGraphNodeGetDependencies(scale, &from, &count), CUDA_ERROR_LOSSY_QUERY);
    INVALID(cuGraphNodeGetDependencies_v2(scale, NULL, &data, &count));
    INVALID(cuGraphRemoveDependencies_v2(graph, &add, &scale, &plain, 1));
    OK(cuGraphRemoveDependencies_v2(graph, &add, &scale, &early, 1));
    OK(cuGraphGetEdges(graph, NULL, NULL, &count));
    EQUAL(count, 0);

    CUstream stream;
    CUstreamCaptureStatus status;
    const CUgraphNode *tail;
    const CUgraphEdgeData *tail_data;
    OK(cuStreamCreate(&stream, 0));
    INVALID(cuStreamBeginCaptureToGraph(stream, graph, &add, wrong, 1, 0));
    OK(cuStreamBeginCaptureToGraph(stream, graph, &add, &early, 1, 0));
    OK(cuStreamUpdateCaptureDependencies_v2(stream, &scale, &early, 1, CU_STREAM_ADD_CAPTURE_DEPENDENCIES));
    EQUAL(cuStreamGetCaptureInfo(stream, &status, NULL, NULL, &tail, &count), CUDA_ERROR_LOSSY_QUERY);
    OK(cuStreamGetCaptureInfo_v3(stream, &status, NULL, NULL, &tail, &tail_data, &count));
    EQUAL(count, 2);
    EACH(i, 2) OK(memcmp(&tail_data[i], &early, sizeof early));
    OK(LAUNCH(kernel("add"), 1, 1, stream, &value, &three));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphNodeGetDependentNodes_v2(add, &to, memset(&data, 0, sizeof data), &count));
    TRUE(count == 1 && !memcmp(&data, &early, sizeof data));
}

static void memory(void) {
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec executable;
    CUgraphNodeParams request = {CU_GRAPH_NODE_TYPE_MEM_ALLOC, .alloc = {.bytesize = 4}};
    request.alloc.poolProps = (CUmemPoolProps){CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    EACH(launches, 2) {
        OK(cuGraphCreate(&graph, 0));
        OK(cuGraphAddNode(&node, graph, NULL, 0, &request));
        UNSUPPORTED(cuGraphNodeSetParams(node, &request));
        INVALID(cuGraphDestroyNode(node));
        if (launches) {
            OK(cuGraphInstantiate(&executable, graph, 0));
            INVALID(cuGraphNodeSetEnabled(executable, node, 0));
            OK(cuGraphLaunch(executable, 0));
            INVALID(cuGraphLaunch(executable, 0));
            OK(cuMemFree(request.alloc.dptr));
            OK(cuGraphLaunch(executable, 0));
            OK(cuGraphExecDestroy(executable));
            OK(cuGraphInstantiate(&executable, graph, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH));
            EACH(i, 2) OK(cuGraphLaunch(executable, 0));
            OK(cuGraphExecDestroy(executable));
        }
        // The memory outlives its graph only if a launch has allocated it.
        OK(cuGraphDestroy(graph));
        EQUAL(cuMemFree(request.alloc.dptr), launches ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
    }

    // Another graph may free what this one will allocate again.
    CUgraphExec freeing;
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddNode(&node, graph, NULL, 0, &request));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphDestroy(graph));
    OK(cuGraphLaunch(executable, 0));
    OK(cuMemFree(request.alloc.dptr));
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddMemFreeNode(&node, graph, NULL, 0, request.alloc.dptr));
    OK(cuGraphInstantiate(&freeing, graph, 0));
    EACH(i, 2) {
        OK(cuGraphLaunch(executable, 0));
        OK(cuGraphLaunch(freeing, 0));
    }
    INVALID(cuMemFree(request.alloc.dptr));
}

static void mistakes(void) {
    CUgraph graphs[2], child;
    CUgraphNode nodes[2][3], node;
    CUgraphExec executable;
    CUgraphExecUpdateResultInfo why;
    EACH(g, 2) {
        OK(cuGraphCreate(&graphs[g], 0));
        EACH(i, 3) OK(cuGraphAddEmptyNode(&nodes[g][i], graphs[g], &nodes[g][g], i == 2));
    }
    OK(cuGraphInstantiate(&executable, graphs[0], 0));
    EQUAL(cuGraphExecUpdate(executable, graphs[1], &why), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    TRUE(why.errorNode == nodes[1][2] && why.errorFromNode == nodes[1][1]);
    INVALID(cuGraphExecUpdate(executable, NULL, &why));
    EQUAL(why.result, CU_GRAPH_EXEC_UPDATE_ERROR);

    CUDA_GRAPH_INSTANTIATE_PARAMS how = {CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD, (CUstream)executable};
    EQUAL(cuGraphInstantiateWithParams(&executable, graphs[1], &how), CUDA_ERROR_INVALID_HANDLE);
    how.flags = 0;
    EACH(i, 2) OK(cuGraphAddDependencies(graphs[1], &nodes[1][2], &nodes[1][i], 1));
    INVALID(cuGraphInstantiateWithParams(&executable, graphs[1], &how));
    EQUAL(how.result_out, CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE);
    TRUE(how.hErrNode_out == nodes[1][1] || how.hErrNode_out == nodes[1][2]);

    CUgraphNodeParams nested = {CU_GRAPH_NODE_TYPE_GRAPH, .graph = {graphs[1], CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE}};
    UNSUPPORTED(cuGraphAddNode(&node, graphs[0], NULL, 0, &nested));
    nested.graph.ownership = CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE;
    OK(cuGraphAddNode(&node, graphs[0], NULL, 0, &nested));
    OK(cuGraphChildGraphNodeGetGraph(node, &child));
    OK(cuGraphNodeSetParams(node, &nested));
    INVALID(cuGraphDestroy(child));
    nested.reserved2 = 1;
    INVALID(cuGraphNodeSetParams(node, &nested));

    CUDA_MEMSET_NODE_PARAMS fill = {value, 0, 0, 4, 1, 1};
    EQUAL(cuGraphAddMemsetNode(&node, graphs[0], NULL, 0, &fill, (CUcontext)module), CUDA_ERROR_INVALID_CONTEXT);
    UNSUPPORTED(cuGraphDebugDotPrint(graphs[0], "/dev/null", CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE));
}

int main(int argc, char **argv) {
    start(argv[1]);
    value = upload(NULL, 4);
    edges(), memory(), mistakes();
}
