# The library `gpuproof_core`: all host code but main().
#
# Each folder is compiled as one file, since most of a file's time goes on the templates that all
# files use. So a name in an anonymous namespace must be unique in its folder.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp validate/*.cpp bench/*.cpp)
list(FILTER sources EXCLUDE REGEX "/src/(cli/main\\.cpp|platform/[a-z]+/)")
file(GLOB platform_sources CONFIGURE_DEPENDS src/platform/${gpuproof_platform}/*.cpp)
list(APPEND sources ${platform_sources})

include(cmake/References.cmake)

add_library(gpuproof_core STATIC ${sources})
target_link_libraries(gpuproof_core PUBLIC gpuproof_headers gpuproof_images gpuproof_system
                                           gpuproof_references ZLIB::ZLIB benchmark::benchmark)
set_target_properties(gpuproof_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP
                                               EXPORT_COMPILE_COMMANDS OFF)
# GCC takes every file of a group for a header.
target_compile_options(gpuproof_core PRIVATE -Wno-subobject-linkage)
# GCC compiles quickest at -Og, quicker even than at -O0.
target_compile_options(gpuproof_core PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Og>)
target_precompile_headers(gpuproof_core PRIVATE cmake/precompiled.h)
target_compile_definitions(gpuproof_core PRIVATE GPUPROOF_VERSION="${PROJECT_VERSION}")

foreach(source IN LISTS sources)
  cmake_path(RELATIVE_PATH source BASE_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE folder)
  cmake_path(GET folder PARENT_PATH folder)
  string(MAKE_C_IDENTIFIER ${folder} group)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  # Time is spent only in these. GCC 12 crashes on a header that was precompiled at another level.
  if(CMAKE_BUILD_TYPE STREQUAL Release AND folder MATCHES "^(bench|validate|src/(step|binary|record|util))")
    set_source_files_properties(
      "${PROJECT_BINARY_DIR}/CMakeFiles/gpuproof_core.dir/Unity/unity_${group}_cxx.cxx"
      PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
  endif()
endforeach()
# GCC 14 raises false alarms in fmt 9's big integers.
set_source_files_properties(src/util/fmt_library.cpp PROPERTIES COMPILE_OPTIONS "-w;-O2"
                                                                SKIP_PRECOMPILE_HEADERS ON)

# Never built: it gives clang-tidy and editors a command for each file.
add_library(gpuproof_files OBJECT EXCLUDE_FROM_ALL ${sources})
target_link_libraries(gpuproof_files PRIVATE gpuproof_headers benchmark::benchmark)
target_compile_definitions(gpuproof_files PRIVATE GPUPROOF_VERSION="${PROJECT_VERSION}")
