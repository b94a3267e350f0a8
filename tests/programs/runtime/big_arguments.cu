// Structures by value, with odd alignments, up to CUDA's old limit of 4 KiB.
#include "../check.h"

struct Table { short entries[1900]; };
struct alignas(16) Pair { double scale; char offset; };

__global__ void look_up(char bias, Table table, Pair pair, bool negate, double *out) {
    double value = table.entries[threadIdx.x * 19] * pair.scale + pair.offset + bias;
    out[threadIdx.x] = negate ? -value : value;
}

int main() {
    Table table;
    double *out = managed<double>(100);
    EACH(i, 1900) table.entries[i] = i - 900;
    look_up<<<1, 100>>>(-3, table, {0.5, 7}, true, out);
    FINISH();
    EACH(i, 100) NEAR(out[i], -((i * 19 - 900) * 0.5 + 4), 0);
}
