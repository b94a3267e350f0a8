cmake_minimum_required(VERSION 3.20)
project(hello LANGUAGES CUDA)
add_executable(hello ../../../examples/hello.cu)
