// weft batch: answers a file of requests as the server would.
#include "cli/commands/batch/batch.h"

const command batch_command = {
    .name = "batch",
    .scope = BATCH,
    .operands = "IN.jsonl",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Answer a file of requests, many at once",
    .details = "Each line is a request in the format of OpenAI's Batch API, or only its body: a chat, a "
               "completion, embeddings or a reranking. The answers are the server's, in the order of the "
               "input. After an interruption, the same command goes on where it was. The exit status is 3 if "
               "the output is complete but some lines failed.",
    .example = "weft batch -m model.gguf requests.jsonl -o answers.jsonl",
    .run = run_batch,
};
