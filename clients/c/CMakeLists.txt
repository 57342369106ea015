cmake_minimum_required(VERSION 3.16)
project(tickdelta VERSION 1.1.0 LANGUAGES C)

option(TICKDELTA_EXAMPLES "Build the examples, which need POSIX sockets and libenet" OFF)

file(GLOB sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/src/*.c")
add_library(tickdelta STATIC ${sources})
add_library(tickdelta::tickdelta ALIAS tickdelta)
target_include_directories(tickdelta PUBLIC
    "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
    "$<INSTALL_INTERFACE:include>")
target_compile_features(tickdelta PUBLIC c_std_99)
# An engine may link it into a plugin.
set_target_properties(tickdelta PROPERTIES POSITION_INDEPENDENT_CODE ON)

include(GNUInstallDirs)
install(TARGETS tickdelta EXPORT tickdelta)
install(FILES include/tickdelta.h TYPE INCLUDE)
install(EXPORT tickdelta NAMESPACE tickdelta:: FILE tickdeltaConfig.cmake DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/tickdelta")

if(TICKDELTA_EXAMPLES)
    find_library(ENET enet REQUIRED)
    add_executable(tickdelta-tcp examples/tcp.c)
    target_link_libraries(tickdelta-tcp PRIVATE tickdelta)
    add_executable(tickdelta-enet examples/enet.c)
    target_link_libraries(tickdelta-enet PRIVATE tickdelta "${ENET}")
endif()
