# The simulated stack. simulator.py links these libraries under the names that a scenario asks for.

# Each exported function must have a prototype in NVIDIA's headers, and must match it.
add_library(sim_options INTERFACE)
target_include_directories(sim_options INTERFACE device .)
target_link_libraries(sim_options INTERFACE gpuproof_headers gpuproof_library_headers)
target_compile_options(sim_options INTERFACE -fPIC -fno-semantic-interposition)
set(exports_checked -Wmissing-declarations)

set(GPUPROOF_SIM_TUNING -march=native CACHE STRING "How the simulator's kernels are tuned")
# Optimised under the sanitizers too, or the kernels would take minutes.
set(optimised -O3 ${GPUPROOF_SIM_TUNING})
if(GPUPROOF_SANITIZE)
  list(APPEND optimised $<$<CXX_COMPILER_ID:GNU>:--param=asan-instrumentation-with-call-threshold=7000>)
endif()
set(library_optimised ${optimised})

if(WIN32)
  target_compile_definitions(sim_options INTERFACE BOOST_USE_WINFIB BOOST_CONTEXT_STATIC_LINK)
  # Stripped, as NVIDIA's DLLs are: `doctor` would take "cudnn_graph.cpp" for a part of cuDNN.
  target_link_options(sim_options INTERFACE -static -s)
  # GCC bug 54412: on Windows it does not align the stack for its own wide moves.
  set(optimised -O1 ${GPUPROOF_SIM_TUNING} -Wa,-muse-unaligned-vector-move)
  set(library_optimised "")
  set(driver_file nvcuda.dll)
  set(nvml_file nvml.dll)
  set(library_file @.dll)
  set(driver_binding -Wl,--exclude-libs,ALL)
else()
  find_library(BOOST_CONTEXT boost_context REQUIRED)
  set(driver_file libcuda.so.1)
  set(nvml_file libnvidia-ml.so.1)
  set(library_file lib@.so.simulated)
  set(driver_binding -Wl,-Bsymbolic)
endif()

file(GLOB machine CONFIGURE_DEPENDS machine/*.cpp)
list(FILTER machine EXCLUDE REGEX "/os_[a-z]+.cpp$")
add_library(sim_machine OBJECT ${machine} machine/os_${gpuproof_platform}.cpp)
# GCC 12 takes MinGW's GetCurrentFiber, which reads through a segment register, for a bad index.
set_source_files_properties(machine/os_windows.cpp PROPERTIES COMPILE_OPTIONS -Wno-array-bounds)
target_link_libraries(sim_machine PUBLIC sim_options)

file(GLOB kernels CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/kernels/*.cu")
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS
                            "-xc++;-include;device/prelude.h;-Wno-unknown-pragmas")
add_library(sim_kernels OBJECT ${kernels} device/executor.cpp)
target_precompile_headers(sim_kernels PRIVATE device/executor.h device/numbers.h)
file(GLOB driver CONFIGURE_DEPENDS driver/*.cpp)
add_library(sim_driver_objects OBJECT ${driver})
# The files that come before the first to include it must not read cuda.h without its macro.
target_compile_options(sim_driver_objects PRIVATE "SHELL:-include driver/api.h")
foreach(target sim_kernels sim_driver_objects)
  target_link_libraries(${target} PUBLIC sim_options)
  target_compile_options(${target} PRIVATE ${exports_checked} ${optimised})
endforeach()
list_files_apart(sim_kernels)

function(add_simulated_library target folder file)
  add_library(${target} SHARED ${ARGN})
  target_link_libraries(${target} PRIVATE sim_options)
  target_compile_options(${target} PRIVATE ${exports_checked} ${library_optimised})
  set(place "${PROJECT_BINARY_DIR}/sim/${folder}")
  set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${file}
                        LIBRARY_OUTPUT_DIRECTORY ${place} RUNTIME_OUTPUT_DIRECTORY ${place}
                        ARCHIVE_OUTPUT_DIRECTORY ${place})
  add_dependencies(simulator ${target})
endfunction()

add_custom_target(simulator)
foreach(folder driver old-driver)
  add_simulated_library(sim_${folder} ${folder} ${driver_file})
  target_link_libraries(sim_${folder} PRIVATE sim_driver_objects sim_kernels sim_machine
                                              ${BOOST_CONTEXT})
  target_link_options(sim_${folder} PRIVATE ${driver_binding})
endforeach()
target_link_options(sim_old-driver PRIVATE
                    -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/driver/before_r450.map)

file(GLOB nvml CONFIGURE_DEPENDS libraries/nvml*.cpp)
add_simulated_library(sim_nvml . ${nvml_file} ${nvml})
target_link_libraries(sim_nvml PRIVATE sim_machine)
foreach(library cudart cublas cudnn nccl)
  if(WIN32 AND library STREQUAL nccl)
    continue() # it has no build for Windows
  endif()
  string(REPLACE @ ${library} file ${library_file})
  add_simulated_library(sim_${library} . ${file} libraries/${library}.cpp)
  target_link_libraries(sim_${library} PRIVATE sim_driver)
endforeach()
file(GLOB others CONFIGURE_DEPENDS libraries/others_*.cpp)
string(REPLACE @ others file ${library_file})
add_simulated_library(sim_others . ${file} ${others})
target_link_libraries(sim_others PRIVATE sim_driver)
# No time is spent in it.
set_source_files_properties(libraries/others_nvrtc.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_sources(sim_cublas PRIVATE libraries/cublas_lt.cpp)
target_sources(sim_cudnn PRIVATE libraries/cudnn_graph.cpp libraries/cudnn_problem.cpp)
if(NOT WIN32)
  target_sources(sim_nccl PRIVATE libraries/nccl_exchange.cpp libraries/nccl_network.cpp)
  # It is nearly all a JSON reader, which is slow to optimise.
  set_source_files_properties(libraries/nccl_network.cpp PROPERTIES COMPILE_OPTIONS -O0)
endif()

foreach(target machine driver_objects nvml cublas cudnn nccl others)
  if(TARGET sim_${target})
    compile_as_one(sim_${target})
  endif()
endforeach()

if(WIN32)
  add_executable(sim_process windows_process.cpp)
  target_link_options(sim_process PRIVATE -static)
  set_target_properties(sim_process PROPERTIES OUTPUT_NAME process
                        RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/sim")
  add_dependencies(simulator sim_process)
else()
  add_library(sim_fast_calendar MODULE fast_calendar.cpp)
  target_compile_options(sim_fast_calendar PRIVATE -fno-sanitize=all)
  set_target_properties(sim_fast_calendar PROPERTIES PREFIX "" OUTPUT_NAME fast_calendar
                        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/sim")
  add_dependencies(simulator sim_fast_calendar)
endif()
