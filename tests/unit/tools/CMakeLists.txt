weft_unit_test(test_check USES wf_tools)
weft_unit_test(test_digest USES wf_tools)

set(command ${PROJECT_SOURCE_DIR}/app/cli/commands/bench)
weft_unit_test(test_bench_compare SOURCES ${command}/compare.c ${command}/statistics.c USES wf_base)

set(bench ${PROJECT_SOURCE_DIR}/bench)
weft_unit_test(test_replay SOURCES ${bench}/recording.c ${bench}/replay.c USES wf_text)
target_include_directories(test_replay PRIVATE ${bench})
