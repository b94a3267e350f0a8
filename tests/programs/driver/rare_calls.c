// The old launch API, memory on which synchronous calls wait, and the counts of graphs' memory.
#define CUDA_ENABLE_DEPRECATED
#include <pthread.h>
#include <unistd.h>

#include "common.h"

static const char PTX[] =
    ".version 8.0 .target sm_80 .address_size 64 .extern .shared .b8 room[];"
    ".entry tell(.param .u64 out, .param .u32 whole, .param .f32 real) {"
    "  .reg .b64 to; .reg .b32 r<4>; ld.param.u64 to, [out];"
    "  ld.param.u32 r0, [whole]; ld.param.b32 r1, [real]; mov.u32 r2, %dynamic_smem_size;"
    "  mov.u32 r3, %ntid.y; st.global.v4.b32 [to], {r0, r1, r2, r3};"
    "  red.global.add.u32 [to + 16], 1; ret; }";

static void old_launches(void) {
    struct { int whole; float real; int shared, height, threads; } seen;
    CUdeviceptr out = upload(NULL, sizeof seen);
    CUmodule own;
    CUfunction tell;
    OK(cuModuleLoadData(&own, PTX) | cuModuleGetFunction(&tell, own, "tell"));
    INVALID(cuLaunch(tell));
    INVALID(cuFuncSetBlockShape(tell, 1024, 2, 1));
    INVALID(cuParamSeti(tell, -4, 0));
    OK(cuFuncSetBlockShape(tell, 5, 3, 2) | cuFuncSetSharedSize(tell, 96) | cuParamSetSize(tell, 16));
    OK(cuParamSetf(tell, 12, 2.5f) | cuParamSetv(tell, 0, &out, 8) | cuParamSeti(tell, 8, 77));
    OK(cuLaunch(tell) | cuLaunchGrid(tell, 2, 3) | cuLaunchGridAsync(tell, 4, 1, NULL));
    INVALID(cuLaunchGrid(tell, -1, 1));
    OK(cuMemcpyDtoH(&seen, out, sizeof seen));
    TRUE(seen.whole == 77 && seen.real == 2.5f && seen.shared == 96 && seen.height == 3);
    EQUAL(seen.threads, 30 * (1 + 6 + 4));
}

static void *open_gate(void *gate) {
    usleep(100000);
    *(volatile int *)gate = 1;
    return NULL;
}

static void waiting_calls(void) {
    CUdeviceptr marked = upload(NULL, 8), plain = upload(NULL, 8);
    unsigned yes = 1, is_set = 7;
    volatile int *gate;
    OK(cuMemAllocHost((void **)&gate, 4));
    INVALID(cuPointerSetAttribute(&yes, CU_POINTER_ATTRIBUTE_IS_MANAGED, marked));
    OK(cuPointerSetAttribute(&yes, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, marked + 4));
    OK(cuPointerGetAttribute(&is_set, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, marked));
    EQUAL(is_set, 1);
    EACH(is_copy, 2) {
        pthread_t opener;
        *gate = 0;
        OK(cuStreamWaitValue32(NULL, (CUdeviceptr)gate, 1, CU_STREAM_WAIT_VALUE_GEQ));
        OK(cuMemsetD8(plain, 0, 8));
        OK(pthread_create(&opener, NULL, open_gate, (void *)gate));
        OK(is_copy ? cuMemcpyDtoD(plain, marked, 8) : cuMemsetD8(marked, 1, 8));
        EQUAL(*gate, 1);
        OK(pthread_join(opener, NULL));
    }
}

static cuuint64_t counted(CUgraphMem_attribute which) {
    cuuint64_t bytes;
    OK(cuDeviceGetGraphMemAttribute(0, which, &bytes));
    return bytes;
}

static void graph_memory(void) {
    enum { SIZE = 1 << 20 };
    CUstream stream;
    CUgraph graph;
    CUgraphExec executable;
    CUdeviceptr memory;
    cuuint64_t zero = 0, one = 1;
    EQUAL(counted(CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH), 0);
    OK(cuStreamCreate(&stream, 0) | cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemAllocAsync(&memory, SIZE, stream));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphLaunch(executable, stream));
    TRUE(counted(CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT) >= SIZE);
    OK(cuGraphExecDestroy(executable) | cuGraphDestroy(graph));
    OK(cuDeviceGraphMemTrim(0));
    TRUE(counted(CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT) >= SIZE);
    OK(cuMemFreeAsync(memory, stream));
    OK(cuStreamSynchronize(stream));
    OK(cuDeviceGraphMemTrim(0));
    EQUAL(counted(CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT), 0);
    INVALID(cuDeviceSetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_USED_MEM_HIGH, &one));
    INVALID(cuDeviceSetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT, &zero));
    OK(cuDeviceSetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_USED_MEM_HIGH, &zero));
    EQUAL(counted(CU_GRAPH_MEM_ATTR_USED_MEM_HIGH), 0);
    TRUE(counted(CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH) >= SIZE);
}

int main(int argc, char **argv) {
    start(argv[1]);
    old_launches();
    waiting_calls();
    graph_memory();
}
