# Writes OUTPUT, a C file that holds the program INPUT as the variable SYMBOL. The bytes are one
# string, which a compiler reads many times faster than a list of numbers.
file(READ "${INPUT}" hex HEX)
file(SIZE "${INPUT}" size)
file(SHA256 "${INPUT}" hash)
string(SUBSTRING "${hash}" 0 16 hash)
get_filename_component(name "${INPUT}" NAME)
string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${hex}")
file(WRITE "${OUTPUT}"
  "#include \"state/programs.h\"\n"
  "static const unsigned char bytes[] = \"${bytes}\";\n"
  "const struct hutch__program ${SYMBOL} = {\"${name}\", \"${CPU}\", \"${hash}\", bytes, ${size}};\n")
