// Each kind of allocation, copy and fill.
#include "common.h"

static unsigned type_of(CUdeviceptr address) {
    unsigned type;
    OK(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address));
    return type;
}

static void add_five(CUdeviceptr address, CUstream stream) {
    OK(LAUNCH(kernel("add"), 1, 32, stream, &address, &(int){5}));
    OK(cuStreamSynchronize(stream));
}

static void kinds(void) {
    static int own[1024];
    int *pinned;
    size_t size;
    CUdeviceptr address, base, plain = upload(NULL, 100);
    EQUAL(type_of(plain + 99), CU_MEMORYTYPE_DEVICE);
    OK(cuMemGetAddressRange(&base, &size, plain + 50));
    TRUE(base == plain && size == 100);
    INVALID(cuMemcpyHtoD(plain + 1, own, 100));
    INVALID(cuMemsetD32(plain + 2, 0, 1));
    INVALID(cuMemFree(plain + 4));
    INVALID(cuMemFreeHost((void *)plain));
    OK(cuMemFree(plain));
    INVALID(cuMemAlloc(&plain, 0));
    EQUAL(cuMemAlloc(&plain, (size_t)1 << 50), CUDA_ERROR_OUT_OF_MEMORY);
    EQUAL(cuMemAlloc(&plain, -1), CUDA_ERROR_OUT_OF_MEMORY);

    OK(cuMemAllocHost((void **)&pinned, 128));
    OK(cuMemHostGetDevicePointer(&address, pinned, 0));
    OK(cuMemsetD32(address, 2, 32));
    add_five(address, 0);
    TRUE(pinned[31] == 7 && type_of(address) == CU_MEMORYTYPE_HOST);
    OK(cuMemFreeHost(pinned));

    OK(cuMemHostRegister(own, sizeof own, CU_MEMHOSTREGISTER_DEVICEMAP));
    EQUAL(cuMemHostRegister(own + 1, 4, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    OK(cuMemHostGetDevicePointer(&address, own + 10, 0));
    add_five(address, 0);
    TRUE(own[9] == 0 && own[10] == 5);
    OK(cuMemHostUnregister(own));
    EQUAL(cuMemHostUnregister(own), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);

    OK(cuMemAllocManaged(&address, 128, CU_MEM_ATTACH_GLOBAL));
    ((int *)address)[3] = 1;
    OK(cuMemPrefetchAsync(address, 128, 0, 0));
    add_five(address, 0);
    EQUAL(((int *)address)[3], 6);
    OK(cuMemFree(address));
}

static void pools(void) {
    CUstream stream;
    CUmemoryPool pool;
    CUdeviceptr address;
    cuuint64_t used;
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cuMemPoolCreate(&pool, &properties));
    OK(cuDeviceSetMemPool(0, pool));
    OK(cuMemAllocAsync(&address, 4096, stream));
    OK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used));
    TRUE(used >= 4096);
    OK(cuMemsetD16Async(address, 1, 64, stream));
    add_five(address, stream);
    EQUAL(read_int(address), 0x10006);
    OK(cuMemFreeAsync(address, stream));
    INVALID(cuMemFreeAsync(address, stream));
    OK(cuStreamSynchronize(stream));
    OK(cuMemPoolDestroy(pool));
    OK(cuMemAllocAsync(&address, 4, stream));
    OK(cuMemFree(address));
}

static void virtual_memory(void) {
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    size_t page;
    CUdeviceptr base;
    int values[32];
    OK(cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED));
    OK(cuMemAddressReserve(&base, 4 * page, 0, 0, 0));
    EACH(i, 2) {
        CUmemGenericAllocationHandle handle;
        OK(cuMemCreate(&handle, page, &properties, 0));
        OK(cuMemMap(base + i * page, page, 0, handle, 0));
        INVALID(cuMemMap(base, page, 0, handle, 0));
        OK(cuMemRelease(handle));
    }
    OK(cuMemSetAccess(base, 2 * page, &access, 1));
    CUdeviceptr across = base + page - 64;
    OK(cuMemsetD32(across, 3, 32));
    add_five(across, 0);
    OK(cuMemcpyDtoH(values, across, sizeof values));
    EACH(i, 32) EQUAL(values[i], 8);
    INVALID(cuMemsetD8(base, 0, 2 * page + 1));
    INVALID(cuMemAddressFree(base, 4 * page));
    OK(cuMemUnmap(base, 2 * page));
    OK(cuMemAddressFree(base, 4 * page));
}

static void boxes(void) {
    static uint16_t in[3][5][9], out[4][6][10];
    CUdeviceptr first, second;
    size_t pitch;
    EACH(z, 3) EACH(y, 5) EACH(x, 9) in[z][y][x] = 100 * z + 10 * y + x;
    OK(cuMemAllocPitch(&first, &pitch, 20, 24, 4));
    OK(cuMemAllocPitch(&second, &pitch, 20, 24, 4));
    OK(cuMemsetD2D16(first, pitch, 0xABCD, 10, 24));
    OK(cuMemsetD2D8(first, pitch, 0x11, 2, 24));
    OK(cuMemcpy3D(&(CUDA_MEMCPY3D){
        .srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = in, .srcPitch = 18, .srcHeight = 5,
        .srcXInBytes = 2, .srcY = 1, .srcZ = 1,
        .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = first, .dstPitch = pitch, .dstHeight = 6,
        .dstXInBytes = 6, .dstY = 2, .dstZ = 2,
        .WidthInBytes = 10, .Height = 3, .Depth = 2}));
    CUDA_MEMCPY2D rows = {
        .srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = first, .srcPitch = pitch,
        .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = second, .dstPitch = pitch,
        .WidthInBytes = 20, .Height = 24};
    OK(cuMemcpy2D(&rows));
    rows.srcDevice = second, rows.dstMemoryType = CU_MEMORYTYPE_HOST, rows.dstHost = out, rows.dstPitch = 20;
    OK(cuMemcpy2DAsync(&rows, 0));
    EACH(z, 4) EACH(y, 6) EACH(x, 10) {
        int copied = z >= 2 && y >= 2 && y < 5 && x >= 3 && x < 8;
        EQUAL(out[z][y][x], copied ? in[z - 1][y - 1][x - 2] : x == 0 ? 0x1111 : 0xABCD);
    }
    rows.Height = 25;
    INVALID(cuMemcpy2D(&rows));
}

// HIP takes a handle for a range of addresses, in which the program's heap must not lie.
static void heap_beside_a_handle(void) {
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle handle;
    OK(cuMemCreate(&handle, 64 << 20, &properties, 0));
    int *value = malloc(100000);
    *value = 42;
    EQUAL(read_int(upload(value, 4)), 42);
    OK(cuMemRelease(handle));
}

int main(int argc, char **argv) {
    start(argv[1]);
    kinds(), pools(), virtual_memory(), boxes(), heap_beside_a_handle();
}
