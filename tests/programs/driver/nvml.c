// NVML on a machine with two GPUs, of which CUDA sees only the second.
#include <nvml.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

int main(int argc, char **argv) {
    unsigned count, index;
    int status, major, minor, expected;
    nvmlDevice_t hidden, gpu, found;
    EQUAL(nvmlDeviceGetCount(&count), NVML_ERROR_UNINITIALIZED);
    OK(nvmlInit());
    OK(nvmlDeviceGetCount(&count));
    EQUAL(count, 2);
    // Counting has not started the driver, which a child could then not use.
    if (!fork()) return cuInit(0);
    wait(&status);
    EQUAL(status, 0);

    char text[NVML_DEVICE_UUID_V2_BUFFER_SIZE], own[sizeof text];
    EQUAL(nvmlDeviceGetHandleByIndex(2, &gpu), NVML_ERROR_INVALID_ARGUMENT);
    OK(nvmlDeviceGetHandleByIndex(0, &hidden) | nvmlDeviceGetHandleByIndex(1, &gpu));
    EQUAL(nvmlDeviceGetName(hidden, text, sizeof text), NVML_ERROR_NO_PERMISSION);
    EQUAL(nvmlDeviceGetName(gpu, text, 3), NVML_ERROR_INSUFFICIENT_SIZE);
    OK(nvmlDeviceGetName(gpu, text, sizeof text));
    TRUE(strstr(text, "gfx942"));
    start(argv[1]);

    CUuuid uuid;
    OK(cuDeviceGetUuid(&uuid, 0));
    char *end = own + sprintf(own, "GPU");
    EACH(i, 16) end += sprintf(end, i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-%02x" : "%02x", uuid.bytes[i] & 255);
    OK(nvmlDeviceGetUUID(gpu, text, sizeof text) | strcmp(text, own));
    OK(nvmlDeviceGetHandleByUUID(own, &found));
    TRUE(found == gpu);
    OK(cuDeviceGetPCIBusId(text, sizeof text, 0));
    OK(nvmlDeviceGetHandleByPciBusId(text, &found));
    OK(nvmlDeviceGetIndex(found, &index));
    EQUAL(index, 1);
    EQUAL(nvmlDeviceGetHandleByUUID("GPU-none", &found), NVML_ERROR_NOT_FOUND);
    OK(nvmlDeviceGetCudaComputeCapability(gpu, &major, &minor));
    OK(cuDeviceGetAttribute(&expected, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0));
    EQUAL(minor, expected);

    nvmlMemory_t before;
    nvmlMemory_v2_t after = {0};
    size_t total;
    OK(nvmlDeviceGetMemoryInfo(gpu, &before) | cuDeviceTotalMem(&total, 0));
    upload(NULL, 8 << 20);
    EQUAL(nvmlDeviceGetMemoryInfo_v2(gpu, &after), NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
    after.version = nvmlMemory_v2;
    OK(nvmlDeviceGetMemoryInfo_v2(gpu, &after));
    TRUE(before.total == total && after.free + after.used + after.reserved == total);
    TRUE(after.used >= before.used + (8 << 20));

    EQUAL(nvmlDeviceGetFanSpeed(gpu, &index), NVML_ERROR_NOT_SUPPORTED);
    OK(nvmlShutdown());
    EQUAL(nvmlShutdown(), NVML_ERROR_UNINITIALIZED);
    setenv("HIP_VISIBLE_DEVICES", "0", 1);
    EQUAL(nvmlInit(), NVML_ERROR_DRIVER_NOT_LOADED);
}
