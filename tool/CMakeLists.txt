collbench_part(tool options help io commands commands/run commands/nccl_tests commands/health
  PUBLIC collbench_diagnose collbench_health collbench_job collbench_reporters
  PRIVATE CLI11::CLI11 ZLIB::ZLIB)

# The presets are built in, so that one file is the whole program.
set(presets "")
foreach(name smoke bringup dashboard soak)
  set(path ${PROJECT_SOURCE_DIR}/configs/${name}.json)
  file(READ ${path} text)
  string(APPEND presets "{R\"preset(${text})preset\", \"${name}\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endforeach()
file(GENERATE OUTPUT generated/presets.inc CONTENT "${presets}")
target_include_directories(collbench_tool PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

# This runs in every build, and touches commit.inc only when the commit has changed.
set(commit_file ${CMAKE_CURRENT_BINARY_DIR}/generated/commit.inc)
set(write_commit ${CMAKE_COMMAND} -DOUTPUT=${commit_file} -P ${PROJECT_SOURCE_DIR}/cmake/commit.cmake)
execute_process(COMMAND ${write_commit} COMMAND_ERROR_IS_FATAL ANY)
add_custom_target(commit COMMAND ${write_commit} BYPRODUCTS ${commit_file} VERBATIM)
add_dependencies(collbench_tool commit)

add_executable(collbench main.cpp)
target_link_libraries(collbench PRIVATE collbench_tool)
set_target_properties(collbench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
collbench_warnings(collbench)

# The program writes its own man page, so a cross-build has none.
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(TARGET collbench POST_BUILD WORKING_DIRECTORY ${PROJECT_BINARY_DIR}
    COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:collbench>
            -P ${PROJECT_SOURCE_DIR}/cmake/man_page.cmake VERBATIM)
endif()

if(COLLBENCH_PORTABLE)
  # Conda's compiler always adds an RPATH, by which its NCCL would be tested in place of the node's.
  file(GENERATE OUTPUT remove_rpath.cmake CONTENT "file(RPATH_REMOVE FILE [[$<TARGET_FILE:collbench>]])")
  add_custom_command(TARGET collbench POST_BUILD COMMAND ${CMAKE_COMMAND} -P remove_rpath.cmake)
endif()
