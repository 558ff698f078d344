# Builds the C library with cargo, and installs it with its header, the Fortran module's source, and files for
# pkg-config and CMake.
cmake_minimum_required(VERSION 3.16)
file(STRINGS Cargo.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(halocline VERSION ${version} LANGUAGES C)
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

option(HALOCLINE_MPI "Build for the MPI whose mpicc is on the path. It needs libclang." OFF)
set(HALOCLINE_BUILT "" CACHE PATH "A folder that has the libraries and system-libraries.txt already")

set(built "${HALOCLINE_BUILT}")
if(NOT built)
    find_program(CARGO cargo)
    if(NOT CARGO)
        message(FATAL_ERROR "halocline needs Rust's cargo to build")
    endif()
    set(HALOCLINE_TARGET_DIR "${PROJECT_BINARY_DIR}/target" CACHE PATH "Where cargo builds")
    set(built "${HALOCLINE_TARGET_DIR}/release")
    add_custom_target(cargo_build ALL
        COMMAND "${CARGO}" rustc --locked --release --lib --target-dir "${HALOCLINE_TARGET_DIR}"
            "--features=$<$<BOOL:${HALOCLINE_MPI}>:mpi>" -- "--print=native-static-libs=${built}/system-libraries.txt"
        WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" USES_TERMINAL VERBATIM)
endif()

set(static ${CMAKE_STATIC_LIBRARY_PREFIX}halocline_c${CMAKE_STATIC_LIBRARY_SUFFIX})
if(WIN32)
    set(shared ${CMAKE_INSTALL_BINDIR}/halocline_c.dll)
    set(imports halocline_c.dll${CMAKE_STATIC_LIBRARY_SUFFIX})
    string(PREPEND imports "${CMAKE_STATIC_LIBRARY_PREFIX}")
    install(FILES "${built}/halocline_c.dll" TYPE BIN)
    install(FILES "${built}/${imports}" TYPE LIB)
else()
    set(shared ${CMAKE_INSTALL_LIBDIR}/libhalocline_c${CMAKE_SHARED_LIBRARY_SUFFIX})
    install(FILES "${built}/libhalocline_c${CMAKE_SHARED_LIBRARY_SUFFIX}" TYPE LIB)
endif()
install(FILES "${built}/${static}" TYPE LIB)
install(FILES include/halocline.h TYPE INCLUDE)
file(GLOB fortran ../fortran/*.F90 ../fortran/*.inc)
install(FILES ${fortran} DESTINATION ${CMAKE_INSTALL_DATADIR}/halocline)

# Both files find the prefix from where they lie, so an installation can be moved.
set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/halocline)
configure_package_config_file(halocline-config.cmake.in halocline-config.cmake INSTALL_DESTINATION ${config_folder}
    PATH_VARS shared CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_DATADIR)
write_basic_package_version_file(halocline-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/halocline-config.cmake" "${PROJECT_BINARY_DIR}/halocline-config-version.cmake"
    "${built}/system-libraries.txt" DESTINATION ${config_folder})

foreach(folder LIBDIR INCLUDEDIR DATADIR)
    file(RELATIVE_PATH to_${folder} "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_${folder}}")
endforeach()
configure_file(halocline.pc.in halocline.pc.start @ONLY)
# rustc tells which of the system's libraries it needs only once it has built ours.
install(CODE "
    file(READ \"${PROJECT_BINARY_DIR}/halocline.pc.start\" start)
    file(READ \"${built}/system-libraries.txt\" libraries)
    file(WRITE \"${PROJECT_BINARY_DIR}/halocline.pc\" \"\${start}Libs.private: \${libraries}\\n\")")
install(FILES "${PROJECT_BINARY_DIR}/halocline.pc" DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
