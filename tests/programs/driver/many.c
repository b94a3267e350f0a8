// 20,000 kernels and a graph of 50,000 nodes, each of which is then found and changed.
#include "common.h"

enum { KERNELS = 20000, NODES = 50000 };
static CUgraphNode nodes[NODES];
static int calls[NODES];

static void count(void *counter) { ++*(int *)counter; }

int main(int argc, char **argv) {
    start(argv[1]);
    char *text = malloc(64 * KERNELS), *end = text, name[16];
    end += sprintf(end, ".version 8.0\n.target sm_80\n.address_size 64\n");
    EACH(i, KERNELS) end += sprintf(end, ".visible .entry k%d(.param .u32 p) { ret; }\n", i);
    CUlibrary library;
    OK(cuLibraryLoadData(&library, text, NULL, NULL, 0, NULL, NULL, 0));
    EACH(i, KERNELS) {
        CUkernel found;
        const char *its;
        sprintf(name, "k%d", i);
        OK(cuLibraryGetKernel(&found, library, name));
        OK(cuKernelGetName(&its, found));
        OK(strcmp(its, name));
    }

    CUgraph graph, clone;
    CUgraphNode last, twin;
    CUgraphExec executable;
    CUDA_HOST_NODE_PARAMS call;
    OK(cuGraphCreate(&graph, 0));
    EACH(i, NODES) OK(cuGraphAddHostNode(&nodes[i], graph, NULL, 0, &(CUDA_HOST_NODE_PARAMS){count, &calls[i]}));
    OK(cuGraphAddEmptyNode(&last, graph, nodes, NODES));
    OK(cuGraphClone(&clone, graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    EACH(i, NODES) {
        OK(cuGraphNodeFindInClone(&twin, nodes[i], clone));
        OK(cuGraphHostNodeGetParams(twin, &call));
        TRUE(twin != nodes[i] && call.userData == &calls[i]);
        OK(cuGraphExecHostNodeSetParams(executable, nodes[i], &call));
    }
    CUgraphExecUpdateResultInfo result;
    OK(cuGraphExecUpdate(executable, clone, &result));
}
