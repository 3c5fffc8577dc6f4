# Boost, Eigen and fmt are used as headers only, so nothing of them is needed at run time. They and
# yaml-cpp come from the cmeel packages of the build environment, or else from the system.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter OPTIONAL_COMPONENTS Development.Module)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import sys; print(*(f'{p};{p}/cmeel.prefix' for p in sys.path if p), sep=';', end='')"
  OUTPUT_VARIABLE python_prefixes)
list(PREPEND CMAKE_PREFIX_PATH ${python_prefixes})

# The bounds are those of pyproject.toml. They are checked here because the version files of some
# packages ignore the upper end of a range.
macro(find_library_between name least below wheel)
  find_package(${name} ${least} CONFIG QUIET ${ARGN})
  if(NOT ${name}_FOUND OR ${name}_VERSION VERSION_GREATER_EQUAL ${below})
    unset(${name}_DIR CACHE)
    message(FATAL_ERROR "Stretto needs ${name} ${least} or newer, and older than ${below}. Run:\n"
                        "  ${Python_EXECUTABLE} -m pip install '${wheel}>=${least},<${below}'")
  endif()
endmacro()

find_package(Threads REQUIRED)
find_library_between(Boost 1.88 1.91 cmeel-boost COMPONENTS program_options)
find_library_between(Eigen3 3.4 4 cmeel-eigen)
find_library_between(fmt 11 13 cmeel-fmt)
find_library_between(yaml-cpp 0.8 0.9 cmeel-yaml-cpp)

# Not fmt's own target, which would compile all of fmt in every file; see src/core/text.cpp.
add_library(stretto_dependencies INTERFACE)
get_target_property(fmt_headers fmt::fmt-header-only INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(stretto_dependencies SYSTEM INTERFACE ${fmt_headers})
target_link_libraries(stretto_dependencies INTERFACE Boost::headers Threads::Threads ${CMAKE_DL_LIBS})

# Only the headers are used here. The library is loaded when a run spans machines; see src/os/tls.cpp.
find_package(OpenSSL 1.1.1 QUIET)
if(NOT OPENSSL_FOUND)
  message(FATAL_ERROR "Stretto needs the headers of OpenSSL 1.1.1 or newer. On Debian or Ubuntu, run:\n"
                      "  sudo apt-get install libssl-dev")
endif()
target_include_directories(stretto_dependencies SYSTEM INTERFACE ${OPENSSL_INCLUDE_DIR})

if(STRETTO_PYTHON)
  if(NOT Python_Development.Module_FOUND)
    message(FATAL_ERROR "Stretto needs Python's headers. On Debian or Ubuntu, run:\n"
                        "  sudo apt-get install python3-dev")
  endif()
  find_library_between(nanobind 3.1 4 nanobind)
endif()
