// Objects made with new in one kernel, and called through their vtables in another.
#include "../check.h"

struct Shape {
    __device__ virtual int area() const = 0;
    __device__ virtual ~Shape() {}
};

struct Square : Shape {
    int side;
    __device__ Square(int side) : side(side) {}
    __device__ int area() const override { return side * side; }
};

struct Strip : Shape {
    int length;
    __device__ Strip(int length) : length(length) {}
    __device__ int area() const override { return 2 * length; }
};

__global__ void make(Shape **shapes) {
    int i = threadIdx.x;
    shapes[i] = i % 3 ? (Shape *)new Square(i) : new Strip(i);
}

__global__ void measure(Shape **shapes, int *areas) {
    areas[threadIdx.x] = shapes[threadIdx.x]->area();
    delete shapes[threadIdx.x];
}

int main() {
    Shape **shapes = managed<Shape *>(40);
    int *areas = managed<int>(40);
    make<<<1, 40>>>(shapes);
    measure<<<1, 40>>>(shapes, areas);
    FINISH();
    EACH(i, 40) EQUAL(areas[i], i % 3 ? i * i : 2 * i);
}
