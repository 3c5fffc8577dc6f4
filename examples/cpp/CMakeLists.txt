cmake_minimum_required(VERSION 3.24)
project(examples LANGUAGES CXX)

find_package(stretto 0.1 REQUIRED)
foreach(name ask_tell sweep trial)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE stretto::stretto)
endforeach()
