# The libraries' headers, from a toolkit or from wheels. The product needs none of them.
set(libraries "${GPUPROOF_DEPS}/libraries")
find_path(CUBLAS_INCLUDE_DIR cublas_v2.h HINTS ${libraries}/include ${libraries}/nvidia/cu13/include
          REQUIRED)
find_path(CUDNN_INCLUDE_DIR cudnn.h HINTS ${libraries}/include ${libraries}/nvidia/cudnn/include
          REQUIRED)
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${libraries}/include ${libraries}/nvidia/nccl/include REQUIRED)
add_library(gpuproof_library_headers INTERFACE)
target_include_directories(gpuproof_library_headers SYSTEM INTERFACE ${CUBLAS_INCLUDE_DIR}
                                                                     ${CUDNN_INCLUDE_DIR} ${NCCL_INCLUDE_DIR})

# Never built: it gives clang-tidy and editors a plain command for each of the target's files.
function(list_files_apart target)
  get_target_property(sources ${target} SOURCES)
  add_library(${target}_files OBJECT EXCLUDE_FROM_ALL ${sources})
  foreach(property LINK_LIBRARIES INCLUDE_DIRECTORIES COMPILE_DEFINITIONS COMPILE_OPTIONS)
    get_property(value TARGET ${target} PROPERTY ${property})
    set_property(TARGET ${target}_files PROPERTY ${property} ${value})
  endforeach()
  set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

# As in the product, a name in an anonymous namespace must then be unique among the target's files.
function(compile_as_one target)
  list_files_apart(${target})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16)
  target_compile_options(${target} PRIVATE -Wno-subobject-linkage)
endfunction()

add_custom_target(tests)
if(CMAKE_CROSSCOMPILING)
  # The unit tests run only on the machine that builds.
  add_subdirectory(sim)
  add_subdirectory(windows)
  add_dependencies(tests simulator)
  return()
endif()

find_package(GTest REQUIRED)
file(GLOB unit_tests CONFIGURE_DEPENDS */*_test.cpp)
add_executable(unit_tests ${unit_tests})
target_include_directories(unit_tests PRIVATE support)
target_link_libraries(unit_tests PRIVATE gpuproof_core gpuproof_library_headers GTest::gmock_main)
target_compile_definitions(unit_tests PRIVATE GPUPROOF_DEPS="${GPUPROOF_DEPS}")
# Optimising tests costs more time than it saves.
target_compile_options(unit_tests PRIVATE -O0)
compile_as_one(unit_tests)
set_target_properties(unit_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder IN LISTS folders)
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
add_dependencies(tests simulator unit_tests)
