// llama.cpp's options for what goes into a model, and what comes out.
#include "cli/options/llama/options.h"

// clang-format off
const llama_group LLAMA_ANSWERS[] = {
    {REFUSED("this command lacks it"), ROWS(
     {"-p --prompt", SCORES | CHAT | COMPLETE, .arity = ONE_VALUE},
     {"-f --file", SCORES | CHAT | COMPLETE, .arity = ONE_VALUE},
     {"-e --escape / --no-escape", COMMON, .arity = NO_VALUE},
     {"-st --single-turn", CHAT | COMPLETE, .arity = NO_VALUE},
     {"-cnv --conversation", CHAT | COMPLETE, .arity = NO_VALUE},
     {"-no-cnv --no-conversation", CHAT | COMPLETE, .arity = NO_VALUE},
     {"--chunks", PERPLEXITY, .arity = ONE_VALUE},
     {"--kl-divergence", PERPLEXITY, .arity = NO_VALUE},
     {"--save-all-logits --kl-divergence-base", PERPLEXITY, .arity = ONE_VALUE},
     {"--pooling", SERVE | EMBED, ONE_VALUE, .variables = "LLAMA_ARG_POOLING"},
     {"--embd-normalize", SERVE | EMBED, ONE_VALUE, .neutral = "2"},
     {"--embd-output-format", EMBED, .arity = ONE_VALUE},
     {"--embd-separator", EMBED, .arity = ONE_VALUE},
     {"--cls-separator", EMBED, .arity = ONE_VALUE})},

    {.idle_in = SCORES, .why_idle = "nothing is generated",
     REFUSED("this command lacks it"), ROWS(
     {"-n --predict --n-predict", COMMON, ONE_VALUE, .variables = "LLAMA_ARG_N_PREDICT"},
     {"-r --reverse-prompt", TALKS, .arity = ONE_VALUE},
     {"-s --seed", COMMON, .arity = ONE_VALUE},
     {"--ignore-eos", COMMON, .arity = NO_VALUE},
     {"--temp --temperature", COMMON, ONE_VALUE, .variables = "LLAMA_ARG_TEMPERATURE"},
     {"--top-k", COMMON, ONE_VALUE, .variables = "LLAMA_ARG_TOP_K"},
     {"--top-p", COMMON, ONE_VALUE, .variables = "LLAMA_ARG_TOP_P"},
     {"--min-p", COMMON, ONE_VALUE, .variables = "LLAMA_ARG_MIN_P"},
     {"--typical --typical-p", COMMON, .arity = ONE_VALUE},
     {"--repeat-last-n", COMMON, .arity = ONE_VALUE},
     {"--repeat-penalty", COMMON, ONE_VALUE, .variables = "LLAMA_ARG_REPEAT_PENALTY"},
     {"--presence-penalty", COMMON, ONE_VALUE, .variables = "LLAMA_ARG_PRESENCE_PENALTY"},
     {"--frequency-penalty", COMMON, ONE_VALUE, .variables = "LLAMA_ARG_FREQUENCY_PENALTY"},
     {"--dry-multiplier", COMMON, .arity = ONE_VALUE},
     {"--dry-base", COMMON, .arity = ONE_VALUE},
     {"--dry-allowed-length", COMMON, .arity = ONE_VALUE},
     {"--dry-penalty-last-n", COMMON, .arity = ONE_VALUE},
     {"--dry-sequence-breaker", COMMON, .arity = ONE_VALUE},
     {"-l --logit-bias", COMMON, .arity = ONE_VALUE},
     {"--grammar", COMMON, .arity = ONE_VALUE},
     {"--grammar-file", COMMON, .arity = ONE_VALUE},
     {"-j --json-schema", COMMON, .arity = ONE_VALUE},
     {"-jf --json-schema-file", COMMON, .arity = ONE_VALUE})},

    {.idle_in = SCORES, .why_idle = "nothing is sampled",
     REFUSED("weft has the usual samplers, in the usual order"), ROWS(
     {"--samplers", COMMON, ONE_VALUE,
      .neutral = "penalties;dry;top_n_sigma;top_k;typ_p;top_p;min_p;xtc;temperature"},
     {"--sampler-seq --sampling-seq", COMMON, ONE_VALUE, .neutral = "edskypmxt"},
     {"--top-nsigma --top-n-sigma", COMMON, ONE_VALUE, .neutral = "-1 0"},
     {"--xtc-probability", COMMON, ONE_VALUE, .neutral = "0"},
     {"--adaptive-target", COMMON, ONE_VALUE, .neutral = "-1"},
     {"--dynatemp-range", COMMON, ONE_VALUE, .neutral = "0"},
     {"--mirostat", COMMON, ONE_VALUE, .neutral = "0"})},

    {IDLE("it only tunes something that weft refuses"), ROWS(
     {"--xtc-threshold", COMMON, .arity = ONE_VALUE},
     {"--adaptive-decay", COMMON, .arity = ONE_VALUE},
     {"--dynatemp-exp", COMMON, .arity = ONE_VALUE},
     {"--mirostat-lr", COMMON, .arity = ONE_VALUE},
     {"--mirostat-ent", COMMON, .arity = ONE_VALUE},
     {"--keep", COMMON, .arity = ONE_VALUE},
     {"-gaw --grp-attn-w", COMPLETE, ONE_VALUE, .variables = "LLAMA_ARG_GRP_ATTN_W"},
     {"--control-vector-layer-range", COMMON, .arity = TWO_VALUES},
     {"--lora-init-without-apply", SERVE, .arity = NO_VALUE},
     {"--mmproj-offload / --no-mmproj-offload", SERVE | CHAT, NO_VALUE,
      .variables = "LLAMA_ARG_MMPROJ_OFFLOAD"},
     {"-mmdev --mmproj-device", SERVE | CHAT, ONE_VALUE, .variables = "MTMD_BACKEND_DEVICE"},
     {"--image-min-tokens", SERVE | CHAT, ONE_VALUE, .variables = "LLAMA_ARG_IMAGE_MIN_TOKENS"},
     {"--image-max-tokens", SERVE | CHAT, ONE_VALUE, .variables = "LLAMA_ARG_IMAGE_MAX_TOKENS"},
     {"--mtmd-batch-max-tokens", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_MTMD_BATCH_MAX_TOKENS"},
     {"--video-fps", SERVE | CHAT, ONE_VALUE, .variables = "LLAMA_ARG_VIDEO_FPS"},
     {"--video-timestamp-interval", SERVE | CHAT, ONE_VALUE,
      .variables = "LLAMA_ARG_VIDEO_TIMESTAMP_INTERVAL"},
     {"--video-ffmpeg-dir", SERVE | CHAT, ONE_VALUE, .variables = "LLAMA_ARG_VIDEO_FFMPEG_DIR"},
     {"--hellaswag-tasks", PERPLEXITY, .arity = ONE_VALUE},
     {"--winogrande-tasks", PERPLEXITY, .arity = ONE_VALUE},
     {"--multiple-choice-tasks", PERPLEXITY, .arity = ONE_VALUE})},

    {REFUSED("it needs a chat template; add -cnv"), ROWS(
     {"-sys --system-prompt", CHAT | COMPLETE, .arity = ONE_VALUE},
     {"-sysf --system-prompt-file", CHAT | COMPLETE, .arity = ONE_VALUE},
     {"--chat-template", TALKS, ONE_VALUE, .variables = "LLAMA_ARG_CHAT_TEMPLATE"},
     {"--chat-template-file", TALKS, ONE_VALUE, .variables = "LLAMA_ARG_CHAT_TEMPLATE_FILE"},
     {"--chat-template-kwargs", SERVE | CHAT, ONE_VALUE,
      .variables = "LLAMA_ARG_CHAT_TEMPLATE_KWARGS LLAMA_CHAT_TEMPLATE_KWARGS"},
     {"-rea --reasoning", TALKS, ONE_VALUE, .variables = "LLAMA_ARG_REASONING", .neutral = "auto"},
     {"--reasoning-budget", TALKS, ONE_VALUE, .variables = "LLAMA_ARG_THINK_BUDGET", .neutral = "-1"})},

    {REFUSED("weft renders Jinja templates, and reads replies as they ask"), ROWS(
     {"--jinja / --no-jinja", TALKS, NO_VALUE, .variables = "LLAMA_ARG_JINJA", .neutral = "on"},
     {"--skip-chat-parsing / --no-skip-chat-parsing", TALKS, NO_VALUE,
      .variables = "LLAMA_ARG_SKIP_CHAT_PARSING", .neutral = "off"},
     {"--prefill-assistant / --no-prefill-assistant", SERVE, NO_VALUE,
      .variables = "LLAMA_ARG_PREFILL_ASSISTANT", .neutral = "on"},
     {"--reasoning-format", TALKS, ONE_VALUE, .variables = "LLAMA_ARG_THINK", .neutral = "auto deepseek"},
     {"--reasoning-budget-message", TALKS, ONE_VALUE, .variables = "LLAMA_ARG_THINK_BUDGET_MESSAGE"},
     {"--spm-infill", SERVE, .arity = NO_VALUE})},

    {REFUSED("set the template's variable with --chat-template-kwargs"), ROWS(
     {"--reasoning-effort", TALKS, ONE_VALUE, .variables = "LLAMA_ARG_REASONING_EFFORT",
      .neutral = "default"},
     {"--reasoning-preserve / --no-reasoning-preserve", TALKS, NO_VALUE,
      .variables = "LLAMA_ARG_REASONING_PRESERVE"})},

    {REFUSED("weft never shifts its cache"), ROWS(
     {"--context-shift / --no-context-shift", TALKS | PERPLEXITY, NO_VALUE,
      .variables = "LLAMA_ARG_CONTEXT_SHIFT", .neutral = "off"})},

    {REFUSED("weft chat holds conversations, through a template"), ROWS(
     {"-i --interactive", COMPLETE, .arity = NO_VALUE},
     {"-if --interactive-first", COMPLETE, .arity = NO_VALUE},
     {"--in-prefix", COMPLETE, .arity = ONE_VALUE},
     {"--in-prefix-bos", COMPLETE, .arity = NO_VALUE},
     {"--in-suffix", COMPLETE, .arity = ONE_VALUE},
     {"--server-base", CHAT, .arity = ONE_VALUE})},

    {REFUSED("weft reads text, and prints only the generated text, to stdout"), ROWS(
     {"-bf --binary-file", SCORES | CHAT | COMPLETE, .arity = ONE_VALUE},
     {"-sp --special", TALKS, .arity = NO_VALUE},
     {"--display-prompt / --no-display-prompt", CHAT | COMPLETE, NO_VALUE, .neutral = "off"},
     {"-o --output --output-file", CHAT, .arity = ONE_VALUE})},

    {IDLE("weft suits itself to the terminal"), ROWS(
     {"-co --color", CHAT | COMPLETE, .arity = MAYBE_VALUE},
     {"-mli --multiline-input", CHAT | COMPLETE, .arity = NO_VALUE},
     {"--simple-io", CHAT | COMPLETE, .arity = NO_VALUE})},

    {REFUSED("weft perplexity scores whole chunks of a text"), ROWS(
     {"--hellaswag", PERPLEXITY, .arity = NO_VALUE},
     {"--winogrande", PERPLEXITY, .arity = NO_VALUE},
     {"--multiple-choice", PERPLEXITY, .arity = NO_VALUE},
     {"--ppl-stride", PERPLEXITY, ONE_VALUE, .neutral = "0"},
     {"--ppl-output-type", PERPLEXITY, ONE_VALUE, .neutral = "0"})},

    {0},
};
// clang-format on
