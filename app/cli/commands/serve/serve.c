// weft serve: answers OpenAI's, Anthropic's and llama-server's APIs.
#include "cli/commands/serve/serve.h"

const command serve_command = {
    .name = "serve",
    .scope = SERVE,
    .operands = "",
    .summary = "Serve models over HTTP, with a chat page",
    .details = "Without -m it serves the downloaded models, and loads each when a request names it. It "
               "speaks OpenAI's, Anthropic's and llama-server's APIs. The sampling flags set the defaults "
               "of requests. SIGTERM or Ctrl+C lets the running requests end.",
    .example = "weft serve -hf HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0",
    .run = run_server,
};
