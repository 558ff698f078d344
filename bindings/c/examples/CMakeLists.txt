cmake_minimum_required(VERSION 3.16)
project(wall LANGUAGES C)

find_package(halocline REQUIRED)
add_executable(wall wall.c)
target_link_libraries(wall halocline::shared $<$<BOOL:${UNIX}>:m>)

add_executable(wall_static wall.c)
target_link_libraries(wall_static halocline::static)
