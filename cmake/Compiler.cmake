set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG -ffunction-sections -fdata-sections")

set(flags -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wold-style-cast)
# Host references round exactly where their source says so, as the kernels do.
list(APPEND flags -ffp-contract=off)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  list(APPEND flags -Wno-restrict) # GCC bug 105329: false alarms on std::string concatenation
endif()
if(GPUPROOF_WERROR)
  list(APPEND flags -Werror)
endif()
if(GPUPROOF_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  # These would guard every use of a pointer, which doubles the time to compile, and most of what
  # they find AddressSanitizer finds too.
  list(APPEND sanitizers -fno-sanitize=vptr,null,alignment,pointer-overflow,object-size,nonnull-attribute)
  list(APPEND flags ${sanitizers} -g1 -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  # A call for each check, not its code, takes a quarter off the time to compile.
  list(APPEND flags $<$<CXX_COMPILER_ID:GNU>:--param=asan-instrumentation-with-call-threshold=0>)
  add_link_options(${sanitizers})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${flags}>")


