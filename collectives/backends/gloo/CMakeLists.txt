if(NOT COLLBENCH_GLOO)
  return()
endif()
find_package(Gloo QUIET)
if(NOT Gloo_FOUND)
  return()
endif()

collbench_part(gloo . PUBLIC collbench_backends PRIVATE gloo)
target_include_directories(collbench_gloo SYSTEM PRIVATE ${GLOO_INCLUDE_DIRS})
# The library may bring compiler flags that the precompiled header was not made with.
set_target_properties(collbench_gloo PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
