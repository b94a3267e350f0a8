// rocBLAS's SGEMM and dot, on small integers, so that every order of summing gives the same result.
#include "../check.h"

enum { HOST_TO_DEVICE = 1, DEVICE_TO_HOST = 2, PLAIN = 111, TRANSPOSED = 112 };

int hipMalloc(float **address, size_t bytes);
int hipMemcpy(void *to, const void *from, size_t bytes, int direction);
int rocblas_create_handle(void **handle);
int rocblas_destroy_handle(void *handle);
int rocblas_sdot(void *handle, int n, const float *x, int x_step, const float *y, int y_step,
                 float *result);
int rocblas_sgemm(void *handle, int a_form, int b_form, int m, int n, int k, const float *alpha,
                  const float *a, int lda, const float *b, int ldb, const float *beta, float *c,
                  int ldc);

struct array {
    float *host, *device;
};

static struct array random_array(int count) {
    static uint32_t seed = 1;
    struct array array = {malloc(count * sizeof(float))};
    EACH(i, count) array.host[i] = (int)(next_random(&seed) % 15) - 7;
    OK(hipMalloc(&array.device, count * sizeof(float)));
    OK(hipMemcpy(array.device, array.host, count * sizeof(float), HOST_TO_DEVICE));
    return array;
}

static void gemm(void *handle, int a_form, int b_form, int m, int n, int k) {
    struct array a = random_array(m * k), b = random_array(k * n), c = random_array(m * n);
    float alpha = 2, beta = -3, *result = malloc(m * n * sizeof(float));
    OK(rocblas_sgemm(handle, a_form, b_form, m, n, k, &alpha, a.device, a_form == PLAIN ? m : k,
                     b.device, b_form == PLAIN ? k : n, &beta, c.device, m));
    OK(hipMemcpy(result, c.device, m * n * sizeof(float), DEVICE_TO_HOST));
    EACH(row, m) EACH(column, n) {
        float sum = 0;
        EACH(i, k)
            sum += a.host[a_form == PLAIN ? row + i * m : i + row * k] *
                   b.host[b_form == PLAIN ? i + column * k : column + i * n];
        NEAR(result[row + column * m], alpha * sum + beta * c.host[row + column * m], 0);
    }
}

int main(void) {
    void *handle;
    OK(rocblas_create_handle(&handle));
    struct array x = random_array(5000), y = random_array(5000);
    float dot, sum = 0;
    OK(rocblas_sdot(handle, 5000, x.device, 1, y.device, 1, &dot));
    EACH(i, 5000) sum += x.host[i] * y.host[i];
    NEAR(dot, sum, 0);
    for (int a_form = PLAIN; a_form <= TRANSPOSED; a_form++)
        for (int b_form = PLAIN; b_form <= TRANSPOSED; b_form++) {
            gemm(handle, a_form, b_form, 128, 128, 128);
            gemm(handle, a_form, b_form, 67, 45, 93);
        }
    OK(rocblas_destroy_handle(handle));
}
