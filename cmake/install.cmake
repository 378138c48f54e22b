# What `cmake --install` gives a C user: the library, its headers, and files for
# find_package(wherry) and pkg-config. The installed tree can be moved.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/wherry)

install(TARGETS wherry EXPORT wherry INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/wherry TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

install(EXPORT wherry NAMESPACE wherry:: FILE wherryConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(wherryConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/wherryConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH headers_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/wherry.pc.in wherry.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/wherry.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
