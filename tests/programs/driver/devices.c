// Prints each device's name, and moves a value through all of them.
#include "common.h"

int main(int argc, char **argv) {
    int count;
    CUcontext before = NULL;
    CUdeviceptr previous = 0;
    CUlibrary library;
    CUkernel add;
    OK(cuInit(0));
    OK(cuDeviceGetCount(&count));
    OK(cuLibraryLoadFromFile(&library, argv[1], NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(&add, library, "add"));
    EACH(device, count) {
        char name[100];
        int owner;
        OK(cuDeviceGetName(name, sizeof name, device));
        puts(name);
        OK(cuCtxCreate(&context, 0, device));
        CUdeviceptr value = upload(NULL, 4);
        OK(cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, value));
        EQUAL(owner, device);
        CUmemoryPool first;
        CUdeviceptr pooled;
        OK(cuDeviceGetDefaultMemPool(&first, 0));
        OK(cuMemAllocFromPoolAsync(&pooled, 4, first, 0));
        OK(cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, pooled));
        EQUAL(owner, 0);
        if (before) OK(cuMemcpyPeer(value, context, previous, before, 4));
        OK(LAUNCH((CUfunction)add, 1, 1, 0, &value, &(int){10}));
        EQUAL(read_int(value), 10 * (device + 1));
        before = context, previous = value;
    }
}
