cmake_minimum_required(VERSION 3.24...4.5)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(stretto VERSION ${version} LANGUAGES CXX)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "Stretto runs only on Linux. On Windows, use WSL 2.")
endif()

option(STRETTO_PYTHON "Build the Python module" ON)
option(STRETTO_TESTS "Build the C++ tests and the simulator" OFF)
option(STRETTO_FUZZ "Build the libFuzzer targets; needs Clang" OFF)
option(STRETTO_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(STRETTO_STRICT "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

include(cmake/dependencies.cmake)
include(cmake/unity.cmake)

# A compiler can take over 1 GB, so memory limits their number as well as the cores do.
cmake_host_system_information(RESULT mebibytes QUERY TOTAL_PHYSICAL_MEMORY)
math(EXPR compilers "${mebibytes} / 2000 + 1")
set_property(GLOBAL APPEND PROPERTY JOB_POOLS compilers=${compilers})
set(CMAKE_JOB_POOL_COMPILE compilers)

add_compile_options(-ffunction-sections -fdata-sections)
add_link_options(-Wl,--gc-sections)
if(STRETTO_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()
if(STRETTO_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# Records are written as {first, second} with the other fields left to their defaults.
set(warnings -Wall -Wextra -Wconversion -Wno-missing-field-initializers)
if(STRETTO_STRICT)
  list(APPEND warnings -Werror)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC raises these falsely inside std::optional, std::variant and std::string.
  list(APPEND warnings -Wno-maybe-uninitialized -Wno-restrict)
else()
  # Clang blames us for what std::stable_sort uses inside libstdc++ 12.
  list(APPEND warnings -Wno-deprecated-declarations)
endif()

# Each layer may include only those before it; tools/check-layers reads this list.
set(layers core os data space place journal state search schedule wire resize diagnose engine results view
           report worker program agent fleet control)
list(TRANSFORM layers REPLACE ".+" "src/\\0/*.cpp" OUTPUT_VARIABLE patterns)
file(GLOB sources CONFIGURE_DEPENDS ${patterns})
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")

add_library(stretto_options INTERFACE)
target_include_directories(stretto_options INTERFACE src)
target_compile_definitions(stretto_options INTERFACE STRETTO_VERSION="${PROJECT_VERSION}")
target_compile_options(stretto_options INTERFACE ${warnings})
target_link_libraries(stretto_options INTERFACE stretto_dependencies)

# These layers mostly write text for people. Their objects go into stretto_core.
set(wording_layers "/src/(diagnose|view|report)/[^/]+$")
set(wording_sources ${sources})
list(FILTER wording_sources INCLUDE REGEX ${wording_layers})
list(FILTER sources EXCLUDE REGEX ${wording_layers})
add_library(stretto_wording OBJECT ${wording_sources})
compile_by_folder(stretto_wording)
optimise_lightly(stretto_wording)
target_link_libraries(stretto_wording PRIVATE stretto_options)

add_library(stretto_core STATIC ${sources})
compile_by_folder(stretto_core)
target_sources(stretto_core PRIVATE $<TARGET_OBJECTS:stretto_wording>)
target_link_libraries(stretto_core PUBLIC stretto_options PRIVATE Eigen3::Eigen)
# It compiles fmt itself, whose headers must come first.
set_source_files_properties(src/core/text.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# These let its loops vectorise, and keep their results the same for every instruction set.
set_source_files_properties(src/search/simd.cpp PROPERTIES COMPILE_OPTIONS
                            "-O3;-fno-math-errno;-fno-trapping-math;-ffp-contract=off")
if(STRETTO_SANITIZE)
  # The tests fit thousands of forecasts, which takes minutes without inlining.
  set_source_files_properties(src/search/curve_model.cpp src/search/linear_algebra.cpp
    src/search/forest.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O2)
endif()

include(cmake/page.cmake)
include(cmake/standalone.cmake)

add_executable(stretto-agent src/agent/main.cpp)
target_link_libraries(stretto-agent PRIVATE stretto_core)
install(TARGETS stretto-agent DESTINATION stretto COMPONENT python)

include(cmake/native.cmake)

if(STRETTO_PYTHON)
  file(GLOB binding_sources CONFIGURE_DEPENDS src/bindings/*.cpp)
  nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS ${binding_sources})
  compile_by_folder(_core)
  # The sources of nanobind's own library make one unit too.
  get_target_property(nanobind_library _core LINK_LIBRARIES)
  list(FILTER nanobind_library INCLUDE REGEX "^nanobind")
  set_target_properties(${nanobind_library} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(_core PRIVATE stretto_core)
  # Otherwise each forked worker would look the same symbols up again.
  target_link_options(_core PRIVATE -Wl,-z,now)
  nanobind_add_stub(_core_stub MODULE _core OUTPUT _core.pyi PYTHON_PATH $<TARGET_FILE_DIR:_core>
                    DEPENDS _core)
  install(TARGETS _core DESTINATION stretto COMPONENT python)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/_core.pyi DESTINATION stretto COMPONENT python)
endif()

if(STRETTO_TESTS OR STRETTO_FUZZ)
  add_subdirectory(tests/cpp)
endif()
