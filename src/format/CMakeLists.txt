weft_layer(format USES wf_base PkgConfig::JANSSON PkgConfig::UTF8PROC)
# Lets gcc turn selects between floats into vector code. It changes no value.
set_source_files_properties(weights/fit.c weights/search.c PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
