# Compiles each kernel family with each toolkit into two fatbins, one of cubins and one of PTX, and
# embeds them. The two are kept apart so that a native load can never fall back on the JIT.

set(GPUPROOF_NVCC "" CACHE STRING "The nvcc of each toolkit to embed, most preferred first")
set(GPUPROOF_NVRTC "" CACHE FILEPATH "CUDA 10.1's libnvrtc.so, to compile the base families' PTX")
set(GPUPROOF_IMAGE_DIR "${PROJECT_SOURCE_DIR}/build/images" CACHE PATH
    "Where the fatbins go; the presets share them")
set(GPUPROOF_PREBUILT_IMAGES "" CACHE PATH "Another build's GPUPROOF_IMAGE_DIR, to embed as it is")

set(fallback_architecture 35)
set(toolkits ${GPUPROOF_NVCC})
if(GPUPROOF_PREBUILT_IMAGES)
  set(toolkits "") # GPUPROOF_NVRTC may still add the fallback PTX, beside them
  set(GPUPROOF_IMAGE_DIR "${GPUPROOF_PREBUILT_IMAGES}")
elseif(NOT toolkits)
  find_program(nvcc_at_hand nvcc HINTS "$ENV{CUDA_HOME}/bin" /usr/local/cuda/bin REQUIRED)
  set(toolkits ${nvcc_at_hand})
endif()
file(GLOB kernel_headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/kernels/*.h")

# Sets `version` ("13.0.88") and `architectures` ("75;80;...;90a") for one nvcc.
function(gpuproof_describe_toolkit nvcc)
  execute_process(COMMAND ${nvcc} --version OUTPUT_VARIABLE banner COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "V([0-9]+\\.[0-9]+\\.[0-9]+)" unused "${banner}")
  set(version ${CMAKE_MATCH_1})
  execute_process(COMMAND ${nvcc} --list-gpu-code OUTPUT_VARIABLE codes COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[0-9]+" architectures "${codes}")
  if(version VERSION_GREATER_EQUAL 12.0)
    list(APPEND architectures 90a)
  endif()
  list(SORT architectures COMPARE NATURAL)
  return(PROPAGATE version architectures)
endfunction()

function(gpuproof_add_fatbin nvcc version family kind)
  set(fatbin "${GPUPROOF_IMAGE_DIR}/${version}/${family}.${kind}.fatbin")
  set(source "${PROJECT_SOURCE_DIR}/kernels/${family}.cu")
  set(strict $<$<BOOL:${GPUPROOF_WERROR}>:--Werror=all-warnings>)
  file(MAKE_DIRECTORY "${GPUPROOF_IMAGE_DIR}/${version}")
  # Uncompressed, because drivers before R550 cannot read CUDA 13's default compression.
  add_custom_command(
    OUTPUT ${fatbin}
    COMMAND ${nvcc} -fatbin -no-compress -std=c++14 -Wno-deprecated-gpu-targets ${strict} ${ARGN}
            -I${PROJECT_SOURCE_DIR} -o ${fatbin} ${source}
    DEPENDS ${source} ${kernel_headers}
    COMMENT "Compiling ${family}.cu to ${kind} with nvcc ${version}"
    COMMAND_EXPAND_LISTS)
  set_property(GLOBAL APPEND PROPERTY gpuproof_fatbins "${version}/${family}.${kind}")
endfunction()

# PTX that every driver from R418 compiles, for every GPU from Kepler on.
function(gpuproof_add_fallback_ptx family)
  find_program(GPUPROOF_PYTHON python3 NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  file(REAL_PATH "${GPUPROOF_NVRTC}" nvrtc)
  if(NOT nvrtc MATCHES "^(.+)/libnvrtc\\.so\\.([0-9]+\\.[0-9]+\\.[0-9]+)$")
    message(FATAL_ERROR "GPUPROOF_NVRTC must lead to a file such as libnvrtc.so.10.1.243, not to ${nvrtc}")
  endif()
  set(folder ${CMAKE_MATCH_1})
  set(version ${CMAKE_MATCH_2})
  set(fatbin "${GPUPROOF_IMAGE_DIR}/${version}/${family}.ptx.fatbin")
  set(source "${PROJECT_SOURCE_DIR}/kernels/${family}.cu")
  set(script "${PROJECT_SOURCE_DIR}/cmake/fallback_ptx.py")
  file(MAKE_DIRECTORY "${GPUPROOF_IMAGE_DIR}/${version}")
  # NVRTC loads its built-ins by bare name.
  add_custom_command(
    OUTPUT ${fatbin}
    COMMAND ${CMAKE_COMMAND} -E env --modify LD_LIBRARY_PATH=path_list_append:${folder}
            ${GPUPROOF_PYTHON} ${script} ${nvrtc} ${fallback_architecture} ${source} ${fatbin}
            -std=c++14 -I${PROJECT_SOURCE_DIR}
    DEPENDS ${source} ${kernel_headers} ${script}
    COMMENT "Compiling ${family}.cu to ptx with NVRTC ${version}")
  set_property(GLOBAL APPEND PROPERTY gpuproof_fatbins "${version}/${family}.ptx")
endfunction()

# gpuproof_kernel_family(NAME [FROM 70 | ONLY 100a 103a] [TOOLKIT 12.4]): kernels/NAME.cu, for that
# architecture and all later ones, or for those alone, by each toolkit that is new enough and knows
# any of them. Blackwell's `a` targets are built only where ONLY names them.
# One with neither FROM nor ONLY is a base family, whose PTX is the fallback if there is an NVRTC.
function(gpuproof_kernel_family family)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FROM;TOOLKIT" "ONLY")
  set(has_fallback FALSE)
  if(GPUPROOF_NVRTC AND NOT arg_FROM AND NOT arg_ONLY)
    set(has_fallback TRUE)
  endif()
  foreach(nvcc IN LISTS toolkits)
    gpuproof_describe_toolkit(${nvcc})
    set(targets "")
    foreach(architecture IN LISTS architectures)
      string(REGEX MATCH "[0-9]+" number ${architecture})
      if(NOT number LESS "0${arg_FROM}" AND (NOT arg_ONLY OR architecture IN_LIST arg_ONLY))
        list(APPEND targets ${architecture})
      elseif(number GREATER_EQUAL 100 AND "${number}a" IN_LIST arg_ONLY)
        list(APPEND targets ${number}a)
      endif()
    endforeach()
    if(NOT targets OR version VERSION_LESS "0${arg_TOOLKIT}")
      continue()
    endif()
    list(GET targets 0 oldest)
    list(TRANSFORM targets REPLACE "(.+)" "-gencode=arch=compute_\\1,code=sm_\\1")
    gpuproof_add_fatbin(${nvcc} ${version} ${family} cubin ${targets})
    if(NOT arg_ONLY AND NOT has_fallback) # such PTX would serve no further GPU
      gpuproof_add_fatbin(${nvcc} ${version} ${family} ptx
                          -gencode=arch=compute_${oldest},code=compute_${oldest})
    endif()
  endforeach()
  if(has_fallback)
    gpuproof_add_fallback_ptx(${family})
  endif()
endfunction()

# Sets `folder` and `fatbins` ("13.0.88/basic.cubin;..."), which an index passes on to other builds.
function(gpuproof_list_fatbins)
  set(folder "${GPUPROOF_IMAGE_DIR}")
  get_property(fatbins GLOBAL PROPERTY gpuproof_fatbins)
  if(GPUPROOF_PREBUILT_IMAGES)
    if(NOT EXISTS "${folder}/index.txt")
      message(FATAL_ERROR "${folder} holds no kernel images; `scripts/release images` builds them")
    endif()
    file(STRINGS "${folder}/index.txt" prebuilt)
    list(PREPEND fatbins ${prebuilt})
    list(REMOVE_DUPLICATES fatbins)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${folder}/index.txt")
  else()
    list(JOIN fatbins "\n" lines)
    file(CONFIGURE OUTPUT "${folder}/index.txt" CONTENT "${lines}\n")
  endif()
  return(PROPAGATE folder fatbins)
endfunction()

# Makes the library `gpuproof_images`, which defines `embedded_fatbins()`.
function(gpuproof_embed_kernels)
  gpuproof_list_fatbins()
  foreach(name IN LISTS fatbins)
    string(REGEX MATCH "(.+)/(.+)\\." unused ${name})
    string(MAKE_C_IDENTIFIER "gpuproof_fatbin_${name}" symbol)
    set(file "${folder}/${name}.fatbin")
    list(APPEND files ${file})
    string(APPEND blobs ".balign 8\n.globl ${symbol}, ${symbol}_end\n"
                        "${symbol}: .incbin \"${file}\"\n${symbol}_end:\n")
    string(APPEND declarations "extern \"C\" const std::byte ${symbol}[], ${symbol}_end[];\n")
    string(APPEND rows "      {\"${CMAKE_MATCH_1}\", \"${CMAKE_MATCH_2}\", "
                       "{&${symbol}[0], &${symbol}_end[0]}},\n")
  endforeach()
  foreach(template fatbins.S fatbin_table.cpp)
    configure_file("${PROJECT_SOURCE_DIR}/cmake/${template}.in" ${template} @ONLY)
  endforeach()
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/fatbins.S PROPERTIES
                              OBJECT_DEPENDS "${files}")
  add_library(gpuproof_images STATIC fatbins.S fatbin_table.cpp ${files})
  target_link_libraries(gpuproof_images PRIVATE gpuproof_headers)
endfunction()
