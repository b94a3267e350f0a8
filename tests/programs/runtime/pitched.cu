// Pitched memory in two and three dimensions.
#include "../check.h"

__global__ void stamp(cudaPitchedPtr box) {
    char *row = (char *)box.ptr + (blockIdx.x * box.ysize + threadIdx.y) * box.pitch;
    ((int *)row)[threadIdx.x] += 100 * blockIdx.x + 10 * threadIdx.y + threadIdx.x;
}

int main() {
    int host[3][4][5], corner[2][2];
    cudaMemcpy3DParms copy = {};
    copy.extent = make_cudaExtent(sizeof host[0][0], 4, 3);
    OK(cudaMalloc3D(&copy.srcPtr, copy.extent));
    OK(cudaMemset3D(copy.srcPtr, 0, copy.extent));
    OK(cudaMemset2D(copy.srcPtr.ptr, copy.srcPtr.pitch, 1, 1, 12));
    stamp<<<3, dim3(5, 4)>>>(copy.srcPtr);
    copy.dstPtr = make_cudaPitchedPtr(host, sizeof host[0][0], 5, 4);
    copy.kind = cudaMemcpyDeviceToHost;
    OK(cudaMemcpy3D(&copy));
    EACH(z, 3) EACH(y, 4) EACH(x, 5) EQUAL(host[z][y][x], 100 * z + 10 * y + x + (x == 0));
    OK(cudaMemcpy2D(corner, 8, (int *)copy.srcPtr.ptr + 3, copy.srcPtr.pitch, 8, 2, cudaMemcpyDeviceToHost));
    EACH(y, 2) EACH(x, 2) EQUAL(corner[y][x], host[0][y][x + 3]);
}
