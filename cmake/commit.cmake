# Writes the source's commit to OUTPUT as a string literal, which is empty if it is not known.
cmake_minimum_required(VERSION 3.22)
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH source_folder)

# `git archive` puts the commit here; see .gitattributes.
set(commit "$Format:%H$")
# Git is not asked otherwise, as it would answer for a repository that an archive was unpacked in.
if(EXISTS ${source_folder}/.git)
  execute_process(COMMAND git describe --always --dirty --abbrev=40 --exclude=*
                  WORKING_DIRECTORY ${source_folder} OUTPUT_VARIABLE commit
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()

set(short_commit "")
if(commit MATCHES "^([0-9a-f]+)(-dirty)?$")
  string(SUBSTRING ${CMAKE_MATCH_1} 0 12 short_commit)
  string(APPEND short_commit ${CMAKE_MATCH_2})
endif()
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT "\"${short_commit}\"\n")
