// Each flag, attribute and field does its job or is refused.
#include "common.h"

static const CUmemLocation device = {CU_MEM_LOCATION_TYPE_DEVICE, 0}, host = {CU_MEM_LOCATION_TYPE_HOST, 0};
static CUstream stream;

static void batches(void) {
    int *pinned;
    OK(cuMemAllocHost((void **)&pinned, 8));
    pinned[0] = 5, pinned[1] = 6;
    CUdeviceptr memory = upload(NULL, 8), to[] = {memory, memory + 4}, from[] = {(CUdeviceptr)pinned, (CUdeviceptr)(pinned + 1)};
    size_t sizes[] = {4, 8}, first = 0, failed = 0;
    CUmemcpyAttributes how = {};
    INVALID(cuMemcpyBatchAsync(to, from, sizes, 1, &how, &first, 1, &failed, stream));
    EQUAL(failed, SIZE_MAX);
    how.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL;
    INVALID(cuMemcpyBatchAsync(to, from, sizes, 1, &how, &(size_t){1}, 1, &failed, stream));
    INVALID(cuMemcpyBatchAsync(to, from, sizes, 1, &how, &first, 1, &failed, 0));
    INVALID(cuMemcpyBatchAsync(to, from, sizes, 2, &how, &first, 1, &failed, stream));
    TRUE(failed == 1 && read_int(memory) == 0);

    // A kernel is ahead of the copy, so a call that returned early would send the later values.
    CUdeviceptr busy = upload(NULL, 1 << 18);
    sizes[1] = 4;
    OK(LAUNCH(kernel("add"), 256, 256, stream, &busy, &(int){1}));
    OK(cuMemcpyBatchAsync(to, from, sizes, 2, &how, &first, 1, &failed, stream));
    pinned[0] = pinned[1] = 0;
    TRUE(read_int(memory) == 5 && read_int(memory + 4) == 6);

    OK(cuCtxSetFlags(CU_CTX_SYNC_MEMOPS));
    OK(cuMemsetD8(busy, 0, 1 << 18));
    OK(cuStreamQuery(0));
    OK(cuMemcpyDtoD(busy, busy + (1 << 17), 1 << 17));
    OK(cuStreamQuery(0));
    UNSUPPORTED(cuCtxSetFlags(CU_CTX_COREDUMP_ENABLE));
    INVALID(cuMemcpy3D(&(CUDA_MEMCPY3D){.srcLOD = 1}));
}

static void mappings(void) {
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, .location = device}, read;
    CUmemGenericAllocationHandle handle, again;
    CUdeviceptr base;
    unsigned long long flags;
    unsigned access;
    size_t page;
    OK(cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    INVALID(cuMemAddressReserve(&base, page, 0, 0, 1));
    OK(cuMemAddressReserve(&base, page, 0, 0, 0));
    INVALID(cuMemCreate(&handle, page, &properties, 1));
    properties.allocFlags.gpuDirectRDMACapable = 1;
    UNSUPPORTED(cuMemCreate(&handle, page, &properties, 0));
    properties.allocFlags.gpuDirectRDMACapable = 0, properties.allocFlags.compressionType = CU_MEM_ALLOCATION_COMP_GENERIC;
    OK(cuMemCreate(&handle, 2 * page, &properties, 0));
    OK(cuMemGetAllocationPropertiesFromHandle(&read, handle));
    EQUAL(read.allocFlags.compressionType, CU_MEM_ALLOCATION_COMP_NONE);
    OK(cuMemRelease(handle));

    OK(cuMemCreate(&handle, page, &properties, 0));
    INVALID(cuMemMap(base, page, page, handle, 0));
    OK(cuMemMap(base, page, 0, handle, 0));
    OK(cuMemRelease(handle));
    EACH(i, 2) OK(cuMemRetainAllocationHandle(&again, (void *)base));
    TRUE(again == handle);
    EACH(i, 2) OK(cuMemRelease(handle));
    INVALID(cuMemRelease(handle));
    OK(cuPointerGetAttribute(&access, CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, base));
    EQUAL(access, CU_POINTER_ATTRIBUTE_ACCESS_FLAG_NONE);
    UNSUPPORTED(cuMemSetAccess(base, page, &(CUmemAccessDesc){host, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1));
    UNSUPPORTED(cuMemGetAccess(&flags, &host, base));

    CUmemoryPool pool;
    CUmemPoolProps unusual = {CU_MEM_ALLOCATION_TYPE_PINNED, .location = device, .usage = CU_MEM_POOL_CREATE_USAGE_HW_DECOMPRESS};
    UNSUPPORTED(cuMemPoolCreate(&pool, &unusual));
    OK(cuMemAllocManaged(&base, 4, CU_MEM_ATTACH_GLOBAL));
    UNSUPPORTED(cuMemRangeGetAttribute(&access, 4, CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE, base, 4));
}

static void libraries(const char *path) {
    const CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    CUlibraryOption preserved = CU_LIBRARY_BINARY_IS_PRESERVED;
    CUjit_option override[] = {CU_JIT_MAX_THREADS_PER_BLOCK, CU_JIT_OVERRIDE_DIRECTIVE_VALUES};
    void *ones[] = {(void *)1, (void *)1};
    CUlibrary library;
    CUmodule own;
    CUkernel nothing;
    CUfunction function;
    int value;
    INVALID(cuLibraryLoadFromFile(&library, path, NULL, NULL, 0, &preserved, ones, 1));
    UNSUPPORTED(cuLibraryLoadFromFile(&library, path, override, ones, 2, NULL, NULL, 0));
    OK(cuLibraryLoadFromFile(&library, path, NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetModule(&own, library));
    EQUAL(cuModuleUnload(own), CUDA_ERROR_NOT_PERMITTED);

    OK(cuLibraryGetKernel(&nothing, library, "nothing"));
    OK(cuKernelGetFunction(&function, nothing));
    OK(cuKernelSetAttribute(limit, 300, nothing, 0));
    OK(cuFuncGetAttribute(&value, limit, function));
    EQUAL(value, 300);
    OK(cuFuncSetAttribute(function, limit, 100));
    OK(cuKernelSetAttribute(limit, 200, nothing, 0));
    OK(cuFuncGetAttribute(&value, limit, function));
    EQUAL(value, 100);
    OK(cuKernelGetAttribute(&value, limit, nothing, 0));
    EQUAL(value, 200);
    INVALID(cuFuncSetSharedMemConfig(function, 3));
}

int main(int argc, char **argv) {
    start(argv[1]);
    OK(cuStreamCreate(&stream, 0));
    batches(), mappings(), libraries(argv[1]);

    CUdeviceptr word = upload(NULL, 4);
    INVALID(cuStreamWriteValue32(stream, word, 1, 2));
    UNSUPPORTED(cuStreamWaitValue32(stream, word, 0, CU_STREAM_WAIT_VALUE_FLUSH));
    INVALID(cuDeviceGetExecAffinitySupport(&(int){0}, CU_EXEC_AFFINITY_TYPE_MAX, 0));
}
