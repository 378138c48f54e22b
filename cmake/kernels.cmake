# The CPU kernels are compiled once for each instruction set. On AArch64 the baseline is NEON.
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS src/cpu/kernels/*.c)

# A file of src/cpu/kernels/fused defines the kernel of its name.
file(GLOB_RECURSE fused CONFIGURE_DEPENDS src/cpu/kernels/fused/*.c)
list(TRANSFORM fused REPLACE ".*/(.*)\\.c$" "X(\\1)")
list(JOIN fused " " fused)
file(CONFIGURE OUTPUT generated/fused_kernels.h CONTENT "#define WH_FUSED_KERNELS(X) ${fused}\n")
target_include_directories(wherry_options INTERFACE ${PROJECT_BINARY_DIR}/generated)

function(wherry_add_isa isa sources)
  add_library(wherry_${isa} OBJECT ${sources})
  target_link_libraries(wherry_${isa} PRIVATE wherry_options)
  target_compile_definitions(wherry_${isa} PRIVATE WH_ISA=${isa})
  target_compile_options(wherry_${isa} PRIVATE -ffp-contract=fast -fno-trapping-math ${ARGN})
  string(TOUPPER ${isa} name)
  set_property(SOURCE src/cpu/cpu.c APPEND PROPERTY COMPILE_DEFINITIONS WH_HAS_${name})
  set(wherry_objects ${wherry_objects} $<TARGET_OBJECTS:wherry_${isa}> PARENT_SCOPE)
endfunction()

wherry_add_isa(baseline "${kernel_sources}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT WHERRY_BASELINE_ONLY)
  set(avx2 -mavx2 -mfma -mf16c -mbmi2)
  wherry_add_isa(avx2 "${kernel_sources}" ${avx2} -mtune=haswell)

  # Wider vectors serve the kernels that arithmetic limits; table.c borrows the rest from AVX2.
  set(hot
      aggregate
      argsort
      argtopk
      attend
      channel_norm
      convert
      copy
      dense_softmax
      formulas
      gate
      gemm
      generate
      join
      layer_norm
      map
      padded
      plane
      reduce
      reduce_terms
      sddmm
      site_conv
      special
      spmm
      spmm_bfloat16
      spmv
      streaming
      table
      top_items
  )
  list(JOIN hot "|" hot)
  set(hot_sources ${kernel_sources})
  list(FILTER hot_sources INCLUDE REGEX "/(${hot})\\.c$")
  if(WHERRY_AVX512)
    wherry_add_isa(avx512 "${hot_sources}" -DWH_VECTOR_BYTES=64 ${avx2} -mavx512f -mavx512bw
                   -mavx512dq -mavx512vl -mtune=skylake-avx512 -mprefer-vector-width=512)
  endif()
  # The same source on pairs of AVX2's registers, to test it on a processor without AVX-512.
  if(WHERRY_TESTS AND WHERRY_STAND_IN)
    wherry_add_isa(wide "${hot_sources}" -DWH_VECTOR_BYTES=64 ${avx2} -O1 -Wno-psabi)
  endif()
endif()
