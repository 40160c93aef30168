# The wheel's library: libweft and the binding's callbacks. A wheel holds no links, so the file has one name.
add_library(weft_callbacks OBJECT callbacks.c)
target_sources(weft_shared PRIVATE $<TARGET_OBJECTS:weft_callbacks>)
install(FILES $<TARGET_FILE:weft_shared> DESTINATION weft RENAME libweft.so COMPONENT python)
