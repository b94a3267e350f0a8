// Loads the image that it is given and runs a kernel of it, or prints the error.
#include "common.h"

int main(int argc, char **argv) {
    CUresult error = cuInit(0);
    if (!error) {
        OK(cuCtxCreate(&context, 0, 0));
        error = cuModuleLoad(&module, argv[1]);
    }
    if (error) return printf("%d\n", error), 0;
    CUdeviceptr value = upload(&(int){5}, 4);
    OK(LAUNCH(kernel("add"), 1, 1, 0, &value, &(int){2}));
    OK(LAUNCH(kernel("scale"), 1, 1, 0, &value, &(int){6}));
    printf("%d\n", read_int(value));
}
