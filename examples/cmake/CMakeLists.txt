cmake_minimum_required(VERSION 3.19)
project(app CXX)

set(MEMPROF "" CACHE STRING "record, use, or empty for an ordinary build")
set(MEMPROF_PROFILE "${CMAKE_SOURCE_DIR}/app.memprofdata" CACHE FILEPATH "The exported profile")

add_executable(app app.cpp)
target_compile_features(app PRIVATE cxx_std_17)

# Gives the target what `memprof-db flags ARGUMENTS...` prints.
function(add_memprof_flags target)
  execute_process(
    COMMAND memprof-db flags ${ARGN} --cmake --clang "${CMAKE_CXX_COMPILER}"
    OUTPUT_VARIABLE flags OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  # The flags ask for line tables only, so full debug info must be asked for again.
  target_compile_options(${target} PRIVATE ${flags} $<$<CONFIG:Debug,RelWithDebInfo>:-g>)
  target_link_options(${target} PRIVATE ${flags})
endfunction()

if(MEMPROF STREQUAL "record")
  add_memprof_flags(app record)
elseif(MEMPROF STREQUAL "use")
  add_memprof_flags(app use --lto --profile "${MEMPROF_PROFILE}")
  # A new profile must fit the thresholds and compile the sources again.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${MEMPROF_PROFILE}")
  get_target_property(sources app SOURCES)
  set_source_files_properties(${sources} PROPERTIES OBJECT_DEPENDS "${MEMPROF_PROFILE}")

  add_custom_command(OUTPUT shim.cpp COMMAND memprof-db shim --allocator jemalloc -o shim.cpp)
  target_sources(app PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/shim.cpp")
  target_link_libraries(app PRIVATE jemalloc)
endif()
