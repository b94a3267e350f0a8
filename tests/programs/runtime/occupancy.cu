// Function attributes, occupancy, and more than 48 KiB of dynamic shared memory.
#include "../check.h"

template <typename T> __global__ void reverse(T *values, int n) {
    extern __shared__ char bytes[];
    T *tile = (T *)bytes;
    for (int i = threadIdx.x; i < n; i += blockDim.x) tile[n - 1 - i] = values[i];
    __syncthreads();
    for (int i = threadIdx.x; i < n; i += blockDim.x) values[i] = tile[i];
}

int main() {
    const int n = 7000, bytes = n * sizeof(double);
    double *values = managed<double>(n);
    int grid, block, active;
    cudaFuncAttributes attributes;
    EACH(i, n) values[i] = i;
    OK(cudaFuncSetAttribute(reverse<double>, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
    OK(cudaFuncGetAttributes(&attributes, reverse<double>));
    TRUE(attributes.maxDynamicSharedSizeBytes == bytes && attributes.numRegs > 0 && attributes.ptxVersion == 86);
    OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, reverse<double>, bytes));
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&active, reverse<double>, block, bytes));
    TRUE(grid > 0 && active > 0);
    cudaLaunchConfig_t config = {1, (unsigned)block, bytes};
    OK(cudaLaunchKernelEx(&config, reverse<double>, values, n));
    FINISH();
    EACH(i, n) EQUAL(values[i], n - 1 - i);
}
