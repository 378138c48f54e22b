# The CPython extension, which holds its own copy of the library. The install component
# "python" is what the package needs besides its sources; a plain install leaves it out.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB extension_sources CONFIGURE_DEPENDS python/ext/*.c)
Python_add_library(_C MODULE ${extension_sources} ${wherry_objects})
target_link_libraries(_C PRIVATE wherry_options)
target_compile_definitions(_C PRIVATE Py_LIMITED_API=0x030B0000)
set_target_properties(_C PROPERTIES SUFFIX .abi3.so)
install(TARGETS _C DESTINATION wherry COMPONENT python EXCLUDE_FROM_ALL)

# scipy-openblas32 may not be a run-time dependency, so the package carries its library, any
# Fortran run-time libraries beside it, and its licence. Other platforms have no such wheel.
if(WHERRY_VENDOR_BLAS AND CMAKE_SYSTEM_NAME STREQUAL "Linux"
   AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c [[
from importlib.metadata import files
paths = files("scipy-openblas32")
wanted = (path for path in paths if path.match("lib*.so*") or path.match("LICENSE*"))
print(";".join(str(path.locate()) for path in wanted), end="")]]
    OUTPUT_VARIABLE blas_files)
  if(NOT blas_files MATCHES "libscipy_openblas" OR NOT blas_files MATCHES "LICENSE")
    message(FATAL_ERROR "Install scipy-openblas32 for ${Python_EXECUTABLE}, "
                        "or pass -DWHERRY_VENDOR_BLAS=OFF")
  endif()
  install(FILES ${blas_files} DESTINATION wherry/_blas COMPONENT python EXCLUDE_FROM_ALL)
endif()
