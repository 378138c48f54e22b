# cmake -DOUTPUT=FILE.c -DFILES=a,b -P embed.cmake
# Writes each file's text as the C string wh_text_<its stem>.
string(REPLACE "," ";" files "${FILES}")
set(code "")
foreach(file IN LISTS files)
  cmake_path(GET file STEM stem)
  file(READ ${file} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(APPEND code "const char wh_text_${stem}[] = {${bytes}0};\n")
endforeach()
file(WRITE ${OUTPUT} "${code}")
