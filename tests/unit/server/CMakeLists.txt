weft_unit_test(test_store USES wf_server)
