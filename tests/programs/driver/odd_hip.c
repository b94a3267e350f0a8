// A HIP whose first GPU is of a model that nobody knows, and whose clocks run at half their rate.
// It is linked with the real one, in which all other functions are found.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

enum { ARCHITECTURE_NAME = 1160, WALL_CLOCK_RATE = 10017 };

int hipGetDevicePropertiesR0600(char *properties, int device) {
    int status = ((int (*)(char *, int))dlsym(RTLD_NEXT, __func__))(properties, device);
    if (device == 0) strcpy(properties + ARCHITECTURE_NAME, "gfx9999");
    return status;
}

int hipDeviceGetAttribute(int *value, int attribute, int device) {
    int status = ((int (*)(int *, int, int))dlsym(RTLD_NEXT, __func__))(value, attribute, device);
    if (attribute == WALL_CLOCK_RATE) *value /= 2;
    return status;
}
