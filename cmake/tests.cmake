# Each C test and each example is one source file that sees the public headers alone.
function(wherry_add_program target source folder)
  cmake_path(GET source STEM name)
  add_executable(${target} ${source})
  target_link_libraries(${target} PRIVATE wherry::wherry Threads::Threads m)
  target_compile_options(${target} PRIVATE -UNDEBUG)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${folder})
endfunction()

file(GLOB test_sources CONFIGURE_DEPENDS tests/c/test_*.c)
foreach(source IN LISTS test_sources)
  cmake_path(GET source STEM name)
  wherry_add_program(${name} ${source} tests)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120)
endforeach()

# These see the private headers too, and hold their own copy of the library.
file(GLOB private_sources CONFIGURE_DEPENDS tests/c/private/test_*.c)
foreach(source IN LISTS private_sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source} ${wherry_objects})
  target_link_libraries(${name} PRIVATE wherry_options)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120)
endforeach()

# tools/run_tests.sh chooses by label. A test without one runs on each instruction set.
#   device   runs once, on the device under test
#   once     runs on the best instruction set only; QEMU is too slow for it, or cannot fork threads
#   threads  runs under TSan too
set_tests_properties(test_devices PROPERTIES LABELS device)
set_tests_properties(test_fork test_no_memory PROPERTIES LABELS once)
set_tests_properties(test_program test_races test_threads PROPERTIES LABELS threads)

file(GLOB example_sources CONFIGURE_DEPENDS examples/*.c)
foreach(source IN LISTS example_sources)
  cmake_path(GET source STEM name)
  wherry_add_program(example_${name} ${source} examples)
endforeach()
