weft_unit_test(test_check USES wf_tools)
weft_unit_test(test_digest USES wf_tools)

set(cli ${PROJECT_SOURCE_DIR}/app/cli)
weft_unit_test(test_bench_compare SOURCES ${cli}/bench_compare.c ${cli}/statistics.c USES wf_base)
target_include_directories(test_bench_compare PRIVATE ${cli})

set(bench ${PROJECT_SOURCE_DIR}/bench)
weft_unit_test(test_replay SOURCES ${bench}/recording.c ${bench}/replay.c USES wf_text)
target_include_directories(test_replay PRIVATE ${bench})
