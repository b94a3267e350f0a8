// printf from a kernel comes out before the host's next line.
#include "../check.h"

__global__ void speak(double x) {
    if (threadIdx.x == 33) printf("thread %d: %s %5.2f %#x %lld %c%%\n", threadIdx.x, "pi", x, 255, -1ll << 40, 'z');
}

int main() {
    speak<<<1, 64>>>(3.14159);
    FINISH();
    puts("done");
}
