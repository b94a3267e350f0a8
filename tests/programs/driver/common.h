// Set-up for the driver-API programs. Each takes the PTX of kernels.cu as its first argument.
#pragma once
#include <cuda.h>

#include "../check.h"

#define INVALID(call) EQUAL(call, CUDA_ERROR_INVALID_VALUE)
#define UNSUPPORTED(call) EQUAL(call, CUDA_ERROR_NOT_SUPPORTED)

static CUcontext context;
static CUmodule module;

static inline void start(const char *image) {
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    OK(cuModuleLoad(&module, image));
}

static inline CUfunction kernel(const char *name) {
    CUfunction function;
    OK(cuModuleGetFunction(&function, module, name));
    return function;
}

static inline CUdeviceptr upload(const void *data, size_t size) {
    CUdeviceptr memory;
    OK(cuMemAlloc(&memory, size));
    OK(data ? cuMemcpyHtoD(memory, data, size) : cuMemsetD8(memory, 0, size));
    return memory;
}

static inline int read_int(CUdeviceptr at) {
    int value;
    OK(cuMemcpyDtoH(&value, at, sizeof value));
    return value;
}

#define LAUNCH(function, grid, block, stream, ...) \
    cuLaunchKernel(function, grid, 1, 1, block, 1, 1, 0, stream, (void *[]){__VA_ARGS__}, NULL)
