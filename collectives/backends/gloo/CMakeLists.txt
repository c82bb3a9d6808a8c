if(NOT COLLBENCH_GLOO)
  return()
endif()
find_package(Gloo QUIET)
if(NOT Gloo_FOUND)
  message(STATUS "No Gloo backend: install libgloo-dev, or set Gloo_ROOT")
  return()
endif()

collbench_part(gloo . PUBLIC collbench_backends)
set(backend collbench_gloo)

# In a wheel the sources go in a module, and the part only loads it; module/loader.cpp says why.
if(SKBUILD)
  set(backend collbench_gloo_module)
  get_target_property(sources collbench_gloo SOURCES)
  set_target_properties(collbench_gloo PROPERTIES SOURCES ${CMAKE_CURRENT_SOURCE_DIR}/module/loader.cpp)
  add_library(${backend} MODULE ${sources})
  # It takes the other parts from the program that loads it, so it needs only their headers.
  target_include_directories(${backend} PRIVATE $<TARGET_PROPERTY:collbench_gloo,INCLUDE_DIRECTORIES>)
  target_link_libraries(${backend} PRIVATE formatting)
  collbench_warnings(${backend})
endif()

target_link_libraries(${backend} PRIVATE gloo)
target_include_directories(${backend} SYSTEM PRIVATE ${GLOO_INCLUDE_DIRS})
