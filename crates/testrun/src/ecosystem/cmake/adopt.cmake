# Adds a test file that no target lists to the target of a test beside it, once the project has been read.
# BUGJURY_ADOPT is empty, or lists that target, the file, and the sources whose main function the file replaces.

cmake_policy(PUSH)
cmake_policy(SET CMP0057 NEW)
# Changes the sources of the target.
function(bugjury_adopt target file)
  get_target_property(folder "${target}" SOURCE_DIR)
  get_target_property(sources "${target}" SOURCES)
  set(kept "${file}")
  foreach(source IN LISTS sources)
    get_filename_component(path "${source}" ABSOLUTE BASE_DIR "${folder}")
    if(NOT path IN_LIST ARGN)
      list(APPEND kept "${source}")
    endif()
  endforeach()
  set_property(TARGET "${target}" PROPERTY SOURCES "${kept}")
endfunction()
cmake_policy(POP)

if(BUGJURY_ADOPT AND CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
  cmake_language(DEFER CALL bugjury_adopt ${BUGJURY_ADOPT})
endif()
