cmake_minimum_required(VERSION 3.20)

file(STRINGS include/wherry/base.h version REGEX "^#define WH_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
project(wherry VERSION ${version} LANGUAGES C
        DESCRIPTION "Sparse and gather/scatter tensors with gradients")

option(WHERRY_PYTHON "Build the CPython extension" OFF)
option(WHERRY_VENDOR_BLAS "Install Python's scipy-openblas32 beside the extension" OFF)
option(WHERRY_AVX512 "On x86-64, build the kernels for AVX-512 too" ON)
option(WHERRY_STAND_IN "With the tests, build a stand-in for AVX-512 that runs on AVX2" ON)
option(WHERRY_BASELINE_ONLY "Build only the baseline kernels, for a short build" OFF)
option(WHERRY_TESTS "Build the C tests and the examples" OFF)
option(WHERRY_FUZZ "Build the fuzzers, which need Clang" OFF)
set(WHERRY_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include(GNUInstallDirs)
find_package(Threads REQUIRED)

add_compile_options(-Wall -Wextra -Wshadow)
if(WHERRY_SANITIZE)
  add_compile_options(-fsanitize=${WHERRY_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${WHERRY_SANITIZE})
endif()

if(WHERRY_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

add_library(wherry_options INTERFACE)
target_include_directories(wherry_options INTERFACE include src)
target_compile_definitions(wherry_options INTERFACE _GNU_SOURCE)
target_compile_options(wherry_options INTERFACE -fno-math-errno -fno-semantic-interposition
                       -Werror=implicit-function-declaration)
target_link_libraries(wherry_options INTERFACE Threads::Threads m ${CMAKE_DL_LIBS})

include(cmake/kernels.cmake)

# The accelerators' kernels are compiled at run time, from text that the library carries.
file(GLOB_RECURSE device_texts CONFIGURE_DEPENDS src/accel/kernels/*)
foreach(header elementwise half scalars threefry)
  list(APPEND device_texts ${PROJECT_SOURCE_DIR}/src/tensor/${header}.h)
endforeach()
list(JOIN device_texts "," listed)
add_custom_command(OUTPUT device_texts.c DEPENDS ${device_texts} cmake/embed.cmake VERBATIM
                   COMMAND ${CMAKE_COMMAND} -DOUTPUT=device_texts.c -DFILES=${listed}
                           -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(REMOVE_ITEM sources ${kernel_sources})
add_library(wherry_common OBJECT ${sources} device_texts.c)
target_link_libraries(wherry_common PRIVATE wherry_options)
list(APPEND wherry_objects $<TARGET_OBJECTS:wherry_common>)

add_library(wherry SHARED ${wherry_objects})
add_library(wherry::wherry ALIAS wherry)
target_link_libraries(wherry PRIVATE wherry_options)
target_include_directories(wherry PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# Workers, and the clean-up of any thread that has called it, run its code after a dlclose.
target_link_options(wherry PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:-z,nodelete>)
# Before 1.0, each minor version may change the ABI.
set_target_properties(wherry PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
if(NOT WHERRY_SANITIZE)
  include(cmake/static.cmake)
  include(cmake/install.cmake)
endif()

if(WHERRY_PYTHON)
  include(cmake/python.cmake)
endif()
if(WHERRY_FUZZ)
  include(cmake/fuzz.cmake)
endif()
if(WHERRY_TESTS)
  enable_testing()
  include(cmake/tests.cmake)
endif()
