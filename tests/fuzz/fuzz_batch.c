// The input of `weft batch`, and the results that it reads back when it resumes.
#include "cli/commands/batch/result.h"
#include "fuzz.h"

#include <string.h>

static void try_line(const input_line *read) {
    result_head head;
    (void)result_read(&head, read->text.bytes, read->text.n_bytes);
    batch_line line;
    REQUIRE(line_parse(&line, read, false, NULL) == WEFT_OK);
    REQUIRE(!line.problem != !line.body);
    if (line.problem) {
        int status;
        char *result = line_answer(&status, &line, 1, &(call){0});
        REQUIRE(result && result_read(&head, result, strlen(result)));
        REQUIRE(head.has_failed && head.digest == line.digest && head.number == read->number);
        REQUIRE(strchr(result, '\n')[1] == '\0');
        free(result);
    }
    line_free(&line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    FILE *file = tmpfile();
    REQUIRE(file && fwrite(data, 1, size, file) == size && fflush(file) == 0);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", fileno(file));
    batch_input in;
    if (input_open(&in, path, (shard){1, 1}, NULL) == WEFT_OK) {
        input_line read;
        for (size_t i = 0; i < in.n_lines; i++) {
            REQUIRE(input_next(&in, &read, NULL) == WEFT_OK && read.number > i);
            try_line(&read);
            free(read.text.bytes);
        }
        REQUIRE(input_next(&in, &read, NULL) == WEFT_OK && read.number == 0);
    }
    input_close(&in);
    fclose(file);
    return 0;
}
