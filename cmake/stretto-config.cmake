# For find_package(stretto). Its paths are relative, since pip moves it when it installs a wheel.

if(NOT TARGET stretto::stretto)
  get_filename_component(_stretto_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(stretto::stretto SHARED IMPORTED)
  set_target_properties(stretto::stretto PROPERTIES
    IMPORTED_LOCATION "${_stretto_prefix}/lib/libstretto.so"
    IMPORTED_SONAME libstretto.so
    INTERFACE_INCLUDE_DIRECTORIES "${_stretto_prefix}/include"
    INTERFACE_COMPILE_FEATURES cxx_std_20)
  unset(_stretto_prefix)
endif()
