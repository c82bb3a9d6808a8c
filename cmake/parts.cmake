function(collbench_warnings target)
  if(COLLBENCH_STRICT)
    # Designated initialisers leave out fields on purpose, to take their defaults.
    target_compile_options(${target} PRIVATE
      -Wall -Wextra -Wconversion -Wno-missing-field-initializers -Werror)
    # GCC 12 warns of an impossible overlap inside std::string's own operator+ (GCC bug 105651).
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
      target_compile_options(${target} PRIVATE -Wno-restrict)
    endif()
  endif()
endfunction()

# Reading the same standard headers again is most of the time that a small file takes to compile.
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/precompiled.cpp CONTENT "")
add_library(precompiled STATIC ${PROJECT_BINARY_DIR}/precompiled.cpp)
target_link_libraries(precompiled PRIVATE formatting Threads::Threads)
target_precompile_headers(precompiled PRIVATE <fmt/format.h> <algorithm> <chrono> <cmath>
  <filesystem> <functional> <map> <memory> <mutex> <optional> <set> <span> <string> <vector>)

# collbench_part(NAME FOLDER [PUBLIC libraries...] [PRIVATE libraries...])
#
# Makes the library collbench_NAME from the sources directly in FOLDER. Its include path shows that
# folder alone, so including a part that is not a declared dependency does not compile.
function(collbench_part name folder)
  cmake_parse_arguments(PARSE_ARGV 2 uses "" "" "PUBLIC;PRIVATE")
  cmake_path(ABSOLUTE_PATH folder NORMALIZE)
  string(REGEX REPLACE "/$" "" folder ${folder})
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE include_as)
  set(view ${PROJECT_BINARY_DIR}/include/${name})
  cmake_path(GET include_as PARENT_PATH parent)
  file(MAKE_DIRECTORY ${view}/${parent})
  file(CREATE_LINK ${folder} ${view}/${include_as} SYMBOLIC)

  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(collbench_${name} STATIC ${sources})
  target_include_directories(collbench_${name} PUBLIC ${view})
  target_link_libraries(collbench_${name} PUBLIC ${uses_PUBLIC} PRIVATE ${uses_PRIVATE})
  collbench_warnings(collbench_${name})
  target_precompile_headers(collbench_${name} REUSE_FROM precompiled)
endfunction()
