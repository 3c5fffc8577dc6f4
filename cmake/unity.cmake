# Most of a file's compile time goes to the headers and templates that its neighbours use too. So
# the files of one folder are compiled as one unit, and must not give two local things the same name.
# It also keeps the searchers and schedulers, which nothing names, from being dropped by the linker.
# The folders on each of these lines share a unit too. The engine, which changes most, is kept apart.
set(shared_units
    core+data
    space+schedule+place+journal+wire+state+resize
    diagnose+view+report
    worker+program+agent
    results+fleet+control)

function(compile_by_folder target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    foreach(unit IN LISTS shared_units)
      if("+${unit}+" MATCHES "\\+${group}\\+")
        string(REPLACE "+" "_" group ${unit})
      endif()
    endforeach()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()

# For code whose speed no run depends on. It compiles in about two thirds of the time.
function(optimise_lightly target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endfunction()
