# Writes OUTPUT, a C file that holds the program INPUT as the variable SYMBOL.
file(READ "${INPUT}" hex HEX)
file(SHA256 "${INPUT}" hash)
string(SUBSTRING "${hash}" 0 16 hash)
get_filename_component(name "${INPUT}" NAME)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
file(WRITE "${OUTPUT}"
  "#include \"state/programs.h\"\n"
  "static const unsigned char bytes[] = {${bytes}};\n"
  "const struct hutch__program ${SYMBOL} = {\"${name}\", \"${CPU}\", \"${hash}\", bytes, sizeof(bytes)};\n")
