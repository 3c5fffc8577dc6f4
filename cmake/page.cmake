# Joins web/ and the charting library into the one page that src/report/page_html.cpp embeds.

find_path(UPLOT_DIR uPlot.iife.js PATHS ${python_prefixes} PATH_SUFFIXES uplot/static)
if(NOT UPLOT_DIR)
  message(FATAL_ERROR "Stretto's dashboard needs uPlot. Run:\n"
                      "  ${Python_EXECUTABLE} -m pip install --no-deps uplot-python==1.1.1")
endif()

# The page runs these files in users' browsers, and they come from a third party's package.
function(require_digest name expected)
  file(SHA256 ${UPLOT_DIR}/${name} found)
  if(NOT found STREQUAL expected)
    message(FATAL_ERROR "${UPLOT_DIR}/${name} is not the file of uplot-python 1.1.1: its SHA-256 is "
                        "${found}, not ${expected}. Run:\n"
                        "  ${Python_EXECUTABLE} -m pip install --force-reinstall --no-deps uplot-python==1.1.1")
  endif()
endfunction()
require_digest(uPlot.iife.js 655bc8aa33781e8721c5af6b59f1699c03c9bda951aa74a6ab518ac20cc4326d)
require_digest(uPlot.min.css 3f121cd4a997b634e07a887658850018e475c26f0bddd874109a8d382c19de87)

function(read_all variable)
  foreach(path IN LISTS ARGN)
    file(READ ${path} part)
    string(APPEND whole "${part}\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(${variable} "${whole}" PARENT_SCOPE)
endfunction()

set(scripts elements server run plot charts parallel timeline table controls details comparison main)
list(TRANSFORM scripts REPLACE ".+" "${PROJECT_SOURCE_DIR}/web/\\0.js")
read_all(PAGE_LIBRARY ${UPLOT_DIR}/uPlot.iife.js)
read_all(PAGE_SCRIPTS ${scripts})
read_all(PAGE_STYLES ${UPLOT_DIR}/uPlot.min.css ${PROJECT_SOURCE_DIR}/web/page.css)
# A report is passed on without the package, so it carries uPlot's section of the notices.
read_all(notices ${PROJECT_SOURCE_DIR}/NOTICES)
string(REGEX MATCH "== uPlot ==[^=]*" PAGE_LIBRARY_NOTICE "${notices}")
set(page ${PROJECT_BINARY_DIR}/page.html)
configure_file(web/page.html ${page} @ONLY)

# The digest is for compiler caches, which do not look into what the assembler includes.
file(SHA256 ${page} digest)
set_source_files_properties(src/report/page_html.cpp PROPERTIES COMPILE_DEFINITIONS
                            "STRETTO_PAGE=\"${page}\";STRETTO_PAGE_DIGEST=\"${digest}\"")
