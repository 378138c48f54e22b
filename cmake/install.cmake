# What `cmake --install` gives a C user: the libraries, their headers, and files for
# find_package(wherry) and pkg-config. The installed tree can be moved.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/wherry)

install(TARGETS wherry wherry_static EXPORT wherry INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/wherry TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

install(EXPORT wherry NAMESPACE wherry:: FILE wherryConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(wherryConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/wherryConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH headers_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
function(wherry_install_pkgconfig name libs)
  configure_file(cmake/wherry.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
# With the rpath, a program finds the library in a prefix that the loader does not search.
wherry_install_pkgconfig(wherry [[-L${libdir} -Wl,-rpath,${libdir} -lwherry]])
wherry_install_pkgconfig(wherry-static [[${libdir}/libwherry.a -lpthread -lm -ldl]])
