weft_unit_test(test_reference USES wf_tools m)
