# The small libraries: from BAYESGPU_SOURCES if it has them, else from the system, else from pinned
# upstream releases.

set(BAYESGPU_SOURCES "$ENV{BAYESGPU_SOURCES}" CACHE PATH
  "For offline machines: a folder with the sources of nlohmann_json, libcsv, cli11 and googletest")

include(FetchContent)
FetchContent_Declare(nlohmann_json
  URL https://github.com/nlohmann/json/releases/download/v3.11.3/json.tar.xz
  URL_HASH SHA256=d6c65aca6b1ed68e7a182f4757257b107ae403032760ed6ef121c9d55e81757d
  SOURCE_SUBDIR no-cmake)
FetchContent_Declare(libcsv
  URL https://downloads.sourceforge.net/project/libcsv/libcsv/libcsv-3.0.3/libcsv-3.0.3.tar.gz
  URL_HASH SHA256=d9c0431cb803ceb9896ce74f683e6e5a0954e96ae1d9e4028d6e0f967bebd7e4
  SOURCE_SUBDIR no-cmake)
FetchContent_Declare(cli11
  URL https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.1.2.tar.gz
  SOURCE_SUBDIR no-cmake)
FetchContent_Declare(googletest
  URL https://github.com/google/googletest/archive/refs/tags/v1.14.0.tar.gz
  SYSTEM)

foreach(name nlohmann_json libcsv cli11 googletest)
  if(BAYESGPU_SOURCES AND EXISTS "${BAYESGPU_SOURCES}/${name}")
    string(TOUPPER ${name} key)
    set(FETCHCONTENT_SOURCE_DIR_${key} "${BAYESGPU_SOURCES}/${name}")
  endif()
endforeach()

if(NOT FETCHCONTENT_SOURCE_DIR_NLOHMANN_JSON)
  find_package(nlohmann_json 3.10 QUIET)
endif()
if(NOT TARGET nlohmann_json::nlohmann_json)
  FetchContent_MakeAvailable(nlohmann_json)
  add_library(nlohmann_json::nlohmann_json INTERFACE IMPORTED)
  target_include_directories(nlohmann_json::nlohmann_json INTERFACE
    "${nlohmann_json_SOURCE_DIR}/include")
endif()

find_path(LIBCSV_INCLUDE_DIR csv.h)
find_library(LIBCSV_LIBRARY csv)
if(LIBCSV_INCLUDE_DIR AND LIBCSV_LIBRARY AND NOT FETCHCONTENT_SOURCE_DIR_LIBCSV)
  add_library(libcsv INTERFACE IMPORTED)
  target_include_directories(libcsv INTERFACE "${LIBCSV_INCLUDE_DIR}")
  target_link_libraries(libcsv INTERFACE "${LIBCSV_LIBRARY}")
else()
  FetchContent_MakeAvailable(libcsv)
  # Shared, so that users can replace it as its licence, the LGPL, asks.
  add_library(libcsv SHARED "${libcsv_SOURCE_DIR}/libcsv.c")
  set_target_properties(libcsv PROPERTIES OUTPUT_NAME csv)
  target_include_directories(libcsv SYSTEM PUBLIC "${libcsv_SOURCE_DIR}")
endif()

if(BAYESGPU_PROGRAM)
  if(NOT FETCHCONTENT_SOURCE_DIR_CLI11)
    find_package(CLI11 2.1 CONFIG QUIET)
  endif()
  if(NOT TARGET CLI11::CLI11)
    FetchContent_MakeAvailable(cli11)
    add_library(CLI11::CLI11 INTERFACE IMPORTED)
    target_include_directories(CLI11::CLI11 INTERFACE "${cli11_SOURCE_DIR}/include")
  endif()
endif()

if(BAYESGPU_TESTS)
  if(NOT FETCHCONTENT_SOURCE_DIR_GOOGLETEST)
    find_package(GTest CONFIG QUIET)
  endif()
  if(NOT TARGET GTest::gmock)
    set(INSTALL_GTEST OFF)
    FetchContent_MakeAvailable(googletest)
  endif()
endif()
