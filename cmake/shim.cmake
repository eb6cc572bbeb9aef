# hutch-shim, which the library carries for the embedded engine.
sources_in(shim programs/shim)
foreach(name base/buf overlay/format wire/fields wire/frame)
  list(APPEND shim "${PROJECT_SOURCE_DIR}/src/${name}.c")
endforeach()
hutch_embedded_program(hutch-shim ${host_cpu} hutch__program_shim ${shim})
