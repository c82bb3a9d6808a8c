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

# collbench_part(NAME FOLDERS... [PUBLIC libraries...] [PRIVATE libraries...])
#
# Makes the library collbench_NAME from the sources directly in the folders. Its include path shows
# their headers alone, so including a part that is not a declared dependency does not compile.
function(collbench_part name)
  cmake_parse_arguments(PARSE_ARGV 1 part "" "" "PUBLIC;PRIVATE")
  list(TRANSFORM part_UNPARSED_ARGUMENTS APPEND /*.hpp OUTPUT_VARIABLE header_patterns)
  list(TRANSFORM part_UNPARSED_ARGUMENTS APPEND /*.cpp OUTPUT_VARIABLE source_patterns)
  file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${header_patterns})
  file(GLOB sources CONFIGURE_DEPENDS ${source_patterns})

  set(view ${PROJECT_BINARY_DIR}/include/${name})
  file(REMOVE_RECURSE ${view})
  foreach(header IN LISTS headers)
    cmake_path(GET header PARENT_PATH folder)
    file(MAKE_DIRECTORY ${view}/${folder})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${header} ${view}/${header} SYMBOLIC)
  endforeach()

  add_library(collbench_${name} STATIC ${sources})
  target_include_directories(collbench_${name} PUBLIC ${view})
  target_link_libraries(collbench_${name} PUBLIC ${part_PUBLIC} PRIVATE ${part_PRIVATE})
  collbench_warnings(collbench_${name})
endfunction()
