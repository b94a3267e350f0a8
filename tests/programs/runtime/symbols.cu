// Constant and device variables, as the host reaches them.
#include "../check.h"

__constant__ int coefficients[4] = {1, 1, 1, 1};
__device__ int results[8];
static __device__ const char *greeting = "hello";

__global__ void evaluate() {
    int x = threadIdx.x, sum = 0;
    for (int i = 0; i < 4; i++) sum = sum * x + coefficients[i];
    results[x] = sum + greeting[x % 5];
}

int main() {
    int changed[] = {5, 7}, host[8], *address;
    size_t size;
    OK(cudaMemcpyToSymbol(coefficients, changed, sizeof changed, 4));
    EQUAL(cudaMemcpyToSymbol(coefficients, changed, sizeof changed, 12), cudaErrorInvalidValue);
    cudaGetLastError();
    evaluate<<<1, 8>>>();
    OK(cudaMemcpyFromSymbolAsync(host, results, sizeof host));
    FINISH();
    EACH(x, 8) EQUAL(host[x], x * x * x + 5 * x * x + 7 * x + 1 + "hello"[x % 5]);
    OK(cudaGetSymbolSize(&size, results));
    OK(cudaGetSymbolAddress((void **)&address, results));
    OK(cudaMemcpy(changed, address + 7, 4, cudaMemcpyDefault));
    TRUE(size == sizeof host && changed[0] == host[7]);
}
