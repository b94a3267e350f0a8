// The context stack, stale and foreign handles, and errors that stick.
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

static void sticks(const char *image, const char *name, CUresult error) {
    CUcontext own;
    CUdeviceptr memory;
    OK(cuCtxCreate(&own, 0, 0));
    OK(cuModuleLoad(&module, image));
    OK(LAUNCH(kernel(name), 1, 1, 0, &(int){2}));
    EQUAL(cuCtxSynchronize(), error);
    EQUAL(cuMemAlloc(&memory, 4), error);
    EQUAL(cuStreamSynchronize(0), error);
    OK(cuCtxDestroy(own));
    OK(cuCtxSynchronize());
}

int main(int argc, char **argv) {
    int count, active, status;
    unsigned flags;
    CUcontext current, own;
    CUdeviceptr memory;
    CUstream stream;
    CUevent event;
    const char *text;
    EQUAL(cuDeviceGetCount(&count), CUDA_ERROR_NOT_INITIALIZED);
    OK(cuGetErrorName(CUDA_ERROR_INVALID_PTX, &text));
    OK(strcmp(text, "CUDA_ERROR_INVALID_PTX"));
    INVALID(cuGetErrorString(12345, &text));
    OK(cuInit(0));
    EQUAL(cuMemAlloc(&memory, 4), CUDA_ERROR_INVALID_CONTEXT);
    EQUAL(cuCtxCreate(&own, 0, 99), CUDA_ERROR_INVALID_DEVICE);
    INVALID(cuDeviceGetCount(NULL));
    for (int which = 1; which < CU_DEVICE_ATTRIBUTE_MAX; which++) OK(cuDeviceGetAttribute(&count, which, 0));
    start(argv[1]);
    CUfunction foreign = kernel("nothing");

    OK(cuCtxCreate(&own, CU_CTX_SCHED_YIELD, 0));
    OK(cuCtxGetFlags(&flags));
    EQUAL(flags, CU_CTX_SCHED_YIELD);
    EQUAL(LAUNCH(foreign, 1, 1, 0, NULL), CUDA_ERROR_INVALID_HANDLE);
    OK(cuStreamCreate(&stream, 0));
    OK(cuEventCreate(&event, 0));
    OK(cuMemAlloc(&memory, 4));
    EQUAL(cuStreamQuery((CUstream)event), CUDA_ERROR_INVALID_HANDLE);
    OK(cuCtxPopCurrent(&current));
    TRUE(current == own);
    OK(cuCtxGetCurrent(&current));
    TRUE(current == context);
    EQUAL(cuEventRecord(event, 0), CUDA_ERROR_INVALID_HANDLE);
    OK(cuCtxDestroy(own));
    EQUAL(cuCtxSetCurrent(own), CUDA_ERROR_INVALID_CONTEXT);
    EQUAL(cuStreamDestroy(stream), CUDA_ERROR_INVALID_HANDLE);
    EQUAL(cuEventQuery(event), CUDA_ERROR_INVALID_HANDLE);
    INVALID(cuMemFree(memory));
    OK(cuModuleUnload(module));
    EQUAL(cuModuleUnload(module), CUDA_ERROR_INVALID_HANDLE);
    EQUAL(LAUNCH(foreign, 1, 1, 0, NULL), CUDA_ERROR_INVALID_HANDLE);

    sticks(argv[1], "give_up", CUDA_ERROR_LAUNCH_FAILED);
    sticks(argv[1], "insist", CUDA_ERROR_ASSERT);

    if (fork() == 0) _exit(cuMemAlloc(&memory, 4));
    wait(&status);
    EQUAL(WEXITSTATUS(status), CUDA_ERROR_NOT_INITIALIZED);

    OK(cuDevicePrimaryCtxRelease(0));
    OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    EQUAL(active, 0);
    EQUAL(cuMemAlloc(&memory, 4), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    EQUAL(cuDevicePrimaryCtxRelease(0), CUDA_ERROR_INVALID_CONTEXT);
    start(argv[1]);
    OK(LAUNCH(kernel("nothing"), 1, 1, 0, NULL));
    OK(cuCtxSynchronize());
}
