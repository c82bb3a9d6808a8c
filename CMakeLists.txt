cmake_minimum_required(VERSION 3.22)
# Only the reference's loops gain from -O3, and they ask for it themselves.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Flags of a release build")
project(collbench VERSION 0.2.0 LANGUAGES C CXX
        DESCRIPTION "Checks and times collective communication on NCCL, MPI and Gloo")

option(COLLBENCH_MPI "Build the MPI backend when MPI is found" ON)
option(COLLBENCH_GLOO "Build the Gloo backend when Gloo is found" ON)
option(COLLBENCH_NCCL "Build the NCCL backend when the CUDA and NCCL headers are found" ON)
option(COLLBENCH_PORTABLE "Do without the shared library of fmt, and without an RPATH" OFF)
option(COLLBENCH_TESTS "Build the tests and benchmarks" OFF)
option(COLLBENCH_STRICT "Treat strict warnings as errors" OFF)
# Most of a file's compile time goes to the standard templates that all files use.
option(CMAKE_UNITY_BUILD "Compile each target's sources together, which is much faster" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With relative paths, the presets' folders share their objects.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE_PROGRAM})
endif()

include(cmake/dependencies.cmake)
include(cmake/parts.cmake)

add_subdirectory(collectives)
add_subdirectory(reporters)
add_subdirectory(tool)
include(cmake/nccl_tests_links.cmake)
include(cmake/install.cmake)
if(SKBUILD)
  include(cmake/wheel.cmake)
endif()

if(COLLBENCH_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
