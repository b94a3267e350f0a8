// Exits as soon as a stream is done, while HIP's own thread may still be tidying up after it.
#include "common.h"

int main(int argc, char **argv) {
    static float values[100000];
    CUstream stream;
    CUdeviceptr memory;
    start(argv[1]);
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    EACH(i, 5) {
        OK(cuMemAllocAsync(&memory, sizeof values, stream));
        OK(cuMemcpyHtoDAsync(memory, values, sizeof values, stream));
        OK(cuMemFreeAsync(memory, stream));
        OK(cuStreamSynchronize(stream));
    }
    return 0;
}
