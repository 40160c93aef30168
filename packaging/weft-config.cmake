# find_package(weft) gives weft::shared, weft::static, and weft::weft, which is the first.
include("${CMAKE_CURRENT_LIST_DIR}/weft-targets.cmake")
if(NOT TARGET weft::weft)
  add_library(weft::weft INTERFACE IMPORTED)
  set_target_properties(weft::weft PROPERTIES INTERFACE_LINK_LIBRARIES weft::shared)
endif()
