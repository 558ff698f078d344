cmake_minimum_required(VERSION 3.16)
project(heat LANGUAGES Fortran)

find_package(halocline REQUIRED)
find_package(MPI REQUIRED)
add_executable(heat heat.f90)
target_link_libraries(heat halocline::fortran MPI::MPI_Fortran)
