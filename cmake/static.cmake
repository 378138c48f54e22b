# libwherry.a holds one object. A primitive registers itself in a constructor, so from an archive of
# many the linker would drop those that only a saved program names. Private names become local.
add_custom_command(OUTPUT wherry.o DEPENDS ${wherry_objects} wherry
                   COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o wherry.o ${wherry_objects}
                   COMMAND ${CMAKE_OBJCOPY} --localize-hidden wherry.o
                   COMMAND_EXPAND_LISTS VERBATIM)
add_library(wherry_static STATIC wherry.o)
add_library(wherry::static ALIAS wherry_static)
target_include_directories(wherry_static PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(wherry_static INTERFACE pthread m ${CMAKE_DL_LIBS})
set_target_properties(wherry_static PROPERTIES OUTPUT_NAME wherry EXPORT_NAME static
                      LINKER_LANGUAGE C)
