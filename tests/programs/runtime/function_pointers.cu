// A device function's address goes through the host; and recursion.
#include "../check.h"

typedef int (*Function)(int);
__host__ __device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ int negate(int n) { return -n; }
__device__ Function table[] = {fibonacci, negate};

__global__ void apply(Function function, int *values) { values[threadIdx.x] = function(values[threadIdx.x]); }

int main() {
    Function functions[2];
    int *values = managed<int>(12);
    EACH(i, 12) values[i] = i;
    OK(cudaMemcpyFromSymbol(functions, table, sizeof functions));
    EACH(i, 2) apply<<<1, 12>>>(functions[i], values);
    FINISH();
    EACH(i, 12) EQUAL(values[i], -fibonacci(i));
}
