weft_unit_test(test_requests USES wf_request)
