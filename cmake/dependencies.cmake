# The small libraries come from the system when it has them, and are fetched otherwise.
include(FetchContent)
find_package(Threads REQUIRED)

# It is part of glibc, but in a conda environment GNU libiconv's header comes first.
if(COLLBENCH_PORTABLE)
  find_library(Iconv_LIBRARY libiconv.a)
endif()
find_package(Iconv REQUIRED)

if(COLLBENCH_PORTABLE)
  find_library(ZLIB_LIBRARY libz.a)
endif()
find_package(ZLIB REQUIRED)

# Their headers are all that is used, so their own builds are left out.
function(fetch_headers target repository commit include_folder)
  string(MAKE_C_IDENTIFIER ${repository} name)
  string(TOLOWER ${name} name)
  message(STATUS "Fetching ${repository}, which is not installed")
  FetchContent_Declare(${name}
    GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${commit} GIT_SUBMODULES ""
    SOURCE_SUBDIR no-build)
  FetchContent_MakeAvailable(${name})
  add_library(${target} INTERFACE IMPORTED GLOBAL)
  target_include_directories(${target} INTERFACE ${${name}_SOURCE_DIR}/${include_folder})
endfunction()

find_package(fmt 9 QUIET)
if(NOT fmt_FOUND)
  fetch_headers(fmt::fmt-header-only fmtlib/fmt
                407c905e45ad75fc29bf0f9bb7c5c2fd3475976f include) # 12.1.0
  target_compile_definitions(fmt::fmt-header-only INTERFACE FMT_HEADER_ONLY=1)
endif()
add_library(formatting INTERFACE)
if(fmt_FOUND AND NOT COLLBENCH_PORTABLE)
  target_link_libraries(formatting INTERFACE fmt::fmt)
else()
  target_link_libraries(formatting INTERFACE fmt::fmt-header-only)
endif()

find_package(nlohmann_json 3.11 QUIET)
if(NOT nlohmann_json_FOUND)
  fetch_headers(nlohmann_json::nlohmann_json nlohmann/json
                9cca280a4d0ccf0c08f47a99aa71d1b0e52f8d03 include) # 3.11.3
endif()

find_package(CLI11 2.1 QUIET)
if(NOT CLI11_FOUND)
  fetch_headers(CLI11::CLI11 CLIUtils/CLI11 37bb6edc5317e99af72ef48405e65d9ca5218861 include) # 2.6.2
endif()

find_path(ASIO_INCLUDE_DIR asio.hpp)
if(ASIO_INCLUDE_DIR)
  add_library(asio INTERFACE IMPORTED)
  target_include_directories(asio INTERFACE ${ASIO_INCLUDE_DIR})
else()
  fetch_headers(asio chriskohlhoff/asio
                231cb29bab30f82712fcd54faaea42424cc6e710 asio/include) # 1.36.0
endif()
