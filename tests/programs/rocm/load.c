// Usage: load FILE KERNEL [FILE KERNEL]...
// Gives each code object to the HSA library's loader, and names those that it does not take.
#include <fcntl.h>
#include <hsa/hsa.h>
#include <unistd.h>

#include "../check.h"

static hsa_status_t find_gpu(hsa_agent_t agent, void *gpu) {
    hsa_device_type_t type;
    OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    if (type == HSA_DEVICE_TYPE_GPU) *(hsa_agent_t *)gpu = agent;
    return HSA_STATUS_SUCCESS;
}

static int loads(hsa_agent_t gpu, const char *path, const char *kernel) {
    int file = open(path, O_RDONLY);
    hsa_code_object_reader_t reader;
    hsa_executable_t executable;
    hsa_executable_symbol_t symbol;
    uint64_t descriptor = 0;
    uint32_t invalid = 1;
    char name[512];
    snprintf(name, sizeof name, "%s.kd", kernel);
    OK(hsa_code_object_reader_create_from_file(file, &reader));
    OK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL,
                                 &executable));
    int failed =
        hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL) ||
        hsa_executable_freeze(executable, NULL) || hsa_executable_validate(executable, &invalid) ||
        hsa_executable_get_symbol_by_name(executable, name, &gpu, &symbol) ||
        hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &descriptor);
    OK(hsa_executable_destroy(executable));
    OK(hsa_code_object_reader_destroy(reader));
    close(file);
    return !failed && !invalid && descriptor;
}

int main(int count, char **arguments) {
    hsa_agent_t gpu = {0};
    OK(hsa_init());
    OK(hsa_iterate_agents(find_gpu, &gpu));
    TRUE(gpu.handle);
    for (int at = 1; at + 1 < count; at += 2)
        if (!loads(gpu, arguments[at], arguments[at + 1])) printf("refused %s\n", arguments[at]);
    OK(hsa_shut_down());
}
