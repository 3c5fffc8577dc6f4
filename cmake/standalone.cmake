# Joins python/stretto/_standalone into the file that src/program/standalone_files.cpp embeds. The
# command runs those modules in the user's own Python, which need not have Stretto.

file(GLOB modules CONFIGURE_DEPENDS python/stretto/_standalone/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${modules})
string(ASCII 12 form_feed)
set(joined "")
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(READ ${module} source)
  string(APPEND joined "${form_feed}${name}\n${source}")
endforeach()
set(standalone ${PROJECT_BINARY_DIR}/standalone.txt)
file(WRITE ${standalone} "${joined}")

# The digest is for compiler caches, which do not look into what the assembler includes.
file(SHA256 ${standalone} digest)
set_source_files_properties(
  src/program/standalone_files.cpp PROPERTIES COMPILE_DEFINITIONS
  "STRETTO_STANDALONE=\"${standalone}\";STRETTO_STANDALONE_DIGEST=\"${digest}\"")
