collbench_part(tool options io commands commands/run commands/nccl_tests commands/health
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

add_executable(collbench main.cpp)
target_link_libraries(collbench PRIVATE collbench_tool)
set_target_properties(collbench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
collbench_warnings(collbench)

if(COLLBENCH_PORTABLE)
  # Conda's compiler always adds an RPATH, by which its NCCL would be tested in place of the node's.
  file(GENERATE OUTPUT remove_rpath.cmake CONTENT "file(RPATH_REMOVE FILE [[$<TARGET_FILE:collbench>]])")
  add_custom_command(TARGET collbench POST_BUILD COMMAND ${CMAKE_COMMAND} -P remove_rpath.cmake)
endif()
