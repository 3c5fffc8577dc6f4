# The stretto command and the C++ library. In a wheel they go to the environment's bin, lib and
# include, where the shell and find_package(stretto) look.

include(CMakePackageConfigHelpers)

if(SKBUILD)
  set(bin ${SKBUILD_SCRIPTS_DIR})
  set(prefix ${SKBUILD_DATA_DIR})
else()
  set(bin bin)
  set(prefix .)
endif()

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(stretto ${cli_sources})
compile_by_folder(stretto)
optimise_lightly(stretto)
target_link_libraries(stretto PRIVATE stretto_core Boost::program_options yaml-cpp::yaml-cpp)
# The second is where the libraries lie inside a wheel, in which auditwheel looks for them.
set_target_properties(stretto PROPERTIES INSTALL_RPATH
                      "$ORIGIN/../lib/stretto;$ORIGIN/../data/lib/stretto")
install(TARGETS stretto DESTINATION ${bin} COMPONENT native)

# Shared libraries go along, so that nothing of the build environment is needed at run time.
foreach(library Boost::container Boost::program_options yaml-cpp::yaml-cpp)
  if(TARGET ${library})
    get_target_property(type ${library} TYPE)
    if(type STREQUAL "SHARED_LIBRARY")
      install(FILES $<TARGET_FILE:${library}> DESTINATION ${prefix}/lib/stretto
              RENAME $<TARGET_SONAME_FILE_NAME:${library}> COMPONENT native)
    endif()
  endif()
endforeach()

file(GLOB api_sources CONFIGURE_DEPENDS src/api/*.cpp)
add_library(stretto_api SHARED ${api_sources})
compile_by_folder(stretto_api)
target_include_directories(stretto_api PUBLIC include)
target_link_libraries(stretto_api PRIVATE stretto_core)
target_link_options(stretto_api PRIVATE -Wl,--exclude-libs,ALL)
set_target_properties(stretto_api PROPERTIES OUTPUT_NAME stretto)
install(TARGETS stretto_api DESTINATION ${prefix}/lib COMPONENT native)
install(DIRECTORY include/stretto DESTINATION ${prefix}/include COMPONENT native)

write_basic_package_version_file(stretto-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/stretto-config.cmake ${PROJECT_BINARY_DIR}/stretto-config-version.cmake
        DESTINATION ${prefix}/lib/cmake/stretto COMPONENT native)
