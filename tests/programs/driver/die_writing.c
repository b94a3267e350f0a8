// Preloaded: kills the process halfway through writing a code object into the cache.
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t write(int file, const void *bytes, size_t size) {
    char link[64], path[4096] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (size > 1000 && readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/v1/")) {
        syscall(SYS_write, file, bytes, size / 2);
        raise(SIGKILL);
    }
    return syscall(SYS_write, file, bytes, size);
}
