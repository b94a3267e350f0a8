// In a context that may trap, kernels of the runtime's own copy, fill, and wait for values.
#include <unistd.h>

#include "common.h"

enum { SIZE = 4096 };
static uint8_t *host, expected[SIZE], found[SIZE];
static CUdeviceptr device;

static void compare(void) {
    OK(cuMemcpyDtoH(found, device, SIZE));
    OK(memcmp(found, expected, SIZE));
}

static void rows(int start, int width, int pitch, int height) {
    uint32_t seed = start + width;
    EACH(i, SIZE) host[i] = next_random(&seed);
    CUdeviceptr copy = upload(host, SIZE);
    CUDA_MEMCPY2D request = {.srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = copy + 16,
                             .srcPitch = pitch + 16, .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                             .dstDevice = device + start, .dstPitch = pitch,
                             .WidthInBytes = width, .Height = height};
    OK(cuMemcpy2D(&request));
    EACH(y, height) memcpy(expected + start + y * pitch, host + 16 + y * (pitch + 16), width);
    compare();
    OK(cuMemFree(copy));
    for (int size = 1; size <= 4; size *= 2) {
        uint32_t value = next_random(&seed) * 257;
        if ((start | width | pitch) % size) continue;
        OK(size == 1   ? cuMemsetD2D8(device + start, pitch, value, width, height)
           : size == 2 ? cuMemsetD2D16(device + start, pitch, value, width / 2, height)
                       : cuMemsetD2D32(device + start, pitch, value, width / 4, height));
        EACH(y, height) EACH(x, width) expected[start + y * pitch + x] = value >> x % size * 8;
        compare();
    }
}

// The wait holds while the word is `before`, and ends when it is `after`.
static void waits(unsigned how, uint64_t operand, uint64_t before, uint64_t after, int wide) {
    volatile uint64_t *words = (uint64_t *)host;
    words[0] = before, words[1] = 0;
    OK(wide ? cuStreamWaitValue64(0, (CUdeviceptr)host, operand, how)
            : cuStreamWaitValue32(0, (CUdeviceptr)host, operand, how));
    OK(cuStreamWriteValue64(0, (CUdeviceptr)host + 8, 5ull << 40, 0));
    usleep(20000);
    EQUAL(words[1], 0);
    words[0] = after;
    OK(cuCtxSynchronize());
    EQUAL(words[1], 5ull << 40);
}

int main(int argc, char **argv) {
    start(argv[1]);
    kernel("give_up");
    OK(cuMemAllocHost((void **)&host, SIZE));
    device = upload(NULL, SIZE);
    int starts[] = {0, 1, 2, 4}, widths[] = {1, 6, 16, 35, 44, 1030};
    EACH(i, 4) EACH(j, 6) {
        rows(starts[i], widths[j], 1040, 1 + j % 3);
        rows(starts[i], widths[j], widths[j] + 2, 3);
    }
    OK(cuMemcpyDtoHAsync(host + 3, device + 3, SIZE - 3, 0));
    OK(cuCtxSynchronize());
    OK(memcmp(host + 3, expected + 3, SIZE - 3));

    // More than one turn of the whole grid.
    size_t count = 1 << 20;
    CUdeviceptr large = upload(NULL, 4 * count), other = upload(NULL, 4 * count);
    uint32_t *words = malloc(4 * count);
    OK(cuMemsetD32(large, 0x01020304, count));
    OK(cuMemcpyDtoD(other, large, 4 * count));
    OK(cuMemcpyDtoH(words, other, 4 * count));
    EACH(i, count) EQUAL(words[i], 0x01020304);

    EACH(wide, 2) {
        waits(CU_STREAM_WAIT_VALUE_EQ, 5, 6, 5, wide);
        waits(CU_STREAM_WAIT_VALUE_AND, 6, 9, 4, wide);
        waits(CU_STREAM_WAIT_VALUE_NOR, ~3ull, 3, 1, wide);
    }
}
