# What the release's Linux tests need beside the simulator. scripts/release builds these.
add_library(respawn SHARED EXCLUDE_FROM_ALL tests/release/respawn.cpp)
target_link_libraries(respawn PRIVATE ${CMAKE_DL_LIBS})

add_executable(probe_libraries EXCLUDE_FROM_ALL tests/release/probe_libraries.cpp)
target_include_directories(probe_libraries SYSTEM BEFORE PRIVATE "${GPUPROOF_DEPS}/cuda-10.0/include")
target_include_directories(probe_libraries PRIVATE tests/support)
target_link_libraries(probe_libraries PRIVATE gpuproof_core gpuproof_library_headers)
gpuproof_link_standalone(probe_libraries)
