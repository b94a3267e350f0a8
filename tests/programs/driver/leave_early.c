// Exits with work in flight, and calls the driver from an exit handler.
#include "common.h"

static CUdeviceptr flag;

static void after_the_driver(void) { printf("%d\n", cuMemFree(flag)); }

int main(int argc, char **argv) {
    atexit(after_the_driver);
    start(argv[1]);
    flag = upload(NULL, 4 << 20);
    EACH(i, 20) OK(LAUNCH(kernel("add"), 256, 256, 0, &flag, &i));
    return 7;
}
