# The simulator, and everything that is built on it. None of it goes into the wheel.

file(GLOB sim_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/sim/*.cpp)
list(FILTER sim_sources EXCLUDE REGEX "/main\\.cpp$")
add_library(stretto_sim STATIC ${sim_sources})
compile_by_folder(stretto_sim)
target_link_libraries(stretto_sim PUBLIC stretto_core)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(stretto-sim ${PROJECT_SOURCE_DIR}/src/sim/main.cpp)
target_link_libraries(stretto-sim PRIVATE stretto_sim)

if(STRETTO_TESTS)
  find_package(GTest QUIET)
  if(NOT GTest_FOUND)
    message(FATAL_ERROR "The C++ tests need GoogleTest. On Debian or Ubuntu, run:\n"
                        "  sudo apt-get install libgtest-dev")
  endif()
  file(GLOB test_sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(stretto-tests ${test_sources})
  compile_by_folder(stretto-tests)
  target_link_libraries(stretto-tests PRIVATE stretto_sim GTest::gtest_main)
  # Optimising the tests' own code would take far longer than running them.
  target_compile_options(stretto-tests PRIVATE -O0)

  # A test builds them against the installed package; here clang-tidy learns their flags.
  file(GLOB example_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/cpp/*.cpp)
  add_library(cpp-examples OBJECT EXCLUDE_FROM_ALL ${example_sources})
  target_link_libraries(cpp-examples PRIVATE stretto_api)

  # benchmarks/name.cpp becomes bench-name.
  file(GLOB_RECURSE benchmark_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/benchmarks/*.cpp)
  foreach(source IN LISTS benchmark_sources)
    cmake_path(GET source STEM name)
    string(REPLACE "_" "-" name "bench-${name}")
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE stretto_sim)
  endforeach()
endif()

add_executable(fuzz-corpus fuzz/corpus.cpp)
target_link_libraries(fuzz-corpus PRIVATE stretto_sim)

if(STRETTO_FUZZ)
  foreach(name journal wire)
    add_executable(fuzz-${name} fuzz/${name}.cpp)
    target_link_libraries(fuzz-${name} PRIVATE stretto_core)
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
else()
  # Compiled all the same, so that they keep up with the code and clang-tidy knows their flags.
  add_library(fuzz-targets OBJECT fuzz/journal.cpp fuzz/wire.cpp)
  target_link_libraries(fuzz-targets PRIVATE stretto_core)
endif()
