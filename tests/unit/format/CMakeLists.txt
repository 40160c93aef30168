weft_unit_test(test_types USES wf_format)
weft_unit_test(test_gguf SOURCES scratch.c USES wf_format)
weft_unit_test(test_hf SOURCES scratch.c USES wf_format)
weft_unit_test(test_quantize SOURCES scratch.c USES wf_tools)
