# hutch-shim, which the library carries for the embedded engine.
sources_in(shim programs/shim programs/fence)
foreach(name base/buf base/net/address base/process/start_time overlay/format wire/fields wire/frame)
  list(APPEND shim "${PROJECT_SOURCE_DIR}/src/${name}.c")
endforeach()
hutch_embedded_program(hutch-shim ${host_cpu} hutch__program_shim ${shim})
