weft_unit_test(test_histories USES wf_engine)
weft_unit_test(test_reference USES wf_tools m)
weft_unit_test(test_sampler USES wf_engine)
weft_unit_test(test_sequences USES weft_shared Threads::Threads m)
