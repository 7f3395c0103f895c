add_library(icefence_shim OBJECT json_walk.cpp)
target_link_libraries(icefence_shim PUBLIC simdjson::simdjson)
