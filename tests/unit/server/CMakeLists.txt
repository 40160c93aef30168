weft_unit_test(test_store USES wf_server)
weft_unit_test(test_short_of_memory SOURCES in_process.c USES wf_server)
