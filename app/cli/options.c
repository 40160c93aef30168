#include "options.h"

const char *const CACHE_TYPES[] = {"f16", "f32", NULL};
// In the order of output_format.
static const char *const BENCH_FORMATS[] = {"md", "json", "jsonl", "csv", NULL};
static const char *const PERPLEXITY_FORMATS[] = {"text", "json", NULL};

enum {
    EVALUATES = COMPLETE | PERPLEXITY | IMATRIX,
    TIMES = BENCH | AGAINST,
    READS_TEXT = EVALUATES | TOKENIZE,
    NAMES_MODEL = READS_TEXT | TIMES | INFO,
    EVERY_COMMAND = READS_TEXT | BENCH | QUANTIZE | CHECK | PULL | INFO,
    MAX_THREADS = 1024,
};

#define FIELD(name) .offset = offsetof(settings, name)
#define FROM(least) .min = (least), .max = INT32_MAX

// clang-format off
const option OPTIONS[] = {
    {{"-m", "--model"}, "MODEL", NAMES_MODEL, MODEL, FIELD(models), .variable = "WEFT_MODEL",
     .help = "a GGUF file, a Hugging Face folder, or owner/repo[:quant]"},
    {{"-hf", "-hfr", "--hf-repo"}, "REPO", NAMES_MODEL | PULL, HUB_MODEL, FIELD(models),
     .help = "owner/repo[:quant] on Hugging Face, downloaded unless it is cached"},

    {{"-p", "--prompt"}, "TEXT", READS_TEXT, TEXT, FIELD(prompt),
     .help = "the text"},
    {{"-f", "--file"}, "FILE", READS_TEXT, TEXT, FIELD(file),
     .help = "read the text from a file"},
    {{"--stdin"}, NULL, READS_TEXT, SWITCH_ON, FIELD(from_stdin),
     .help = "read the text from standard input"},
    {{"-e", "--escape"}, NULL, COMPLETE | TOKENIZE, SWITCH_OFF, FIELD(no_escape),
     .help = "expand \\n \\r \\t \\' \\\" \\\\ and \\xHH in -p (the default)"},
    {{"--no-escape"}, NULL, COMPLETE | TOKENIZE, SWITCH_ON, FIELD(no_escape),
     .help = "take -p as it is"},

    {{"-n", "--predict", "--n-predict"}, "N", COMPLETE, LIMIT, FIELD(n_predict), FROM(-2), .preset = "-1",
     .help = "the most tokens to generate; -1 is no limit"},
    {{"--ignore-eos"}, NULL, COMPLETE, SWITCH_ON, FIELD(ignore_eos),
     .help = "never pick a token that ends the text"},
    {{"--temp", "--temperature"}, "T", COMPLETE, REAL, FIELD(temperature), .min = -1000, .max = 1000,
     .preset = "0.8", .help = "the temperature; 0 always picks the likeliest token"},
    {{"--top-k"}, "N", COMPLETE, COUNT, FIELD(top_k), FROM(-1), .preset = "40",
     .help = "keep the N likeliest tokens; 0 keeps all"},
    {{"--top-p"}, "P", COMPLETE, REAL, FIELD(top_p), .max = 1, .preset = "0.95",
     .help = "keep the likeliest tokens that add up to P; 1 keeps all"},
    {{"--min-p"}, "P", COMPLETE, REAL, FIELD(min_p), .max = 1, .preset = "0.05",
     .help = "keep tokens at least P times as likely as the first; 0 keeps all"},
    {{"-s", "--seed"}, "N", COMPLETE | CHECK, SEED, FIELD(seed), .preset = "-1",
     .help = "the random seed; -1 picks one and prints it"},
    {{"-c", "--ctx-size"}, "N", COMPLETE, COUNT, FIELD(n_context), FROM(0), .variable = "WEFT_CTX_SIZE",
     .help = "the context, in tokens (default: the model's)"},

    {{"-c", "--ctx-size"}, "N", PERPLEXITY, COUNT, FIELD(n_context), FROM(WF_PERPLEXITY_MIN_CONTEXT),
     .help = "tokens in a chunk (default: 512, or the base file's)"},
    {{"--chunks"}, "N", PERPLEXITY, LIMIT, FIELD(max_chunks), FROM(-1), .preset = "-1",
     .help = "the most chunks to score; -1 is all"},
    {{"--kl-divergence-base", "--save-all-logits"}, "FILE", PERPLEXITY, TEXT, FIELD(kl_base),
     .help = "write this model's probabilities to FILE; with --kl-divergence, read them"},
    {{"--kl-divergence"}, NULL, PERPLEXITY, SWITCH_ON, FIELD(kl_divergence),
     .help = "compare this model with the base file, on the base file's text"},
    {{"-o", "--output"}, "FORMAT", PERPLEXITY, CHOICE, FIELD(format), .choices = PERPLEXITY_FORMATS,
     .preset = "text", .help = "the output's format"},

    {{"--ids"}, NULL, TOKENIZE, SWITCH_ON, FIELD(ids),
     .help = "print only the ids, as a JSON array"},
    {{"--decode"}, NULL, TOKENIZE, SWITCH_ON, FIELD(decode),
     .help = "read a JSON array of ids, and print their text"},
    {{"--no-bos"}, NULL, TOKENIZE, SWITCH_ON, FIELD(no_bos),
     .help = "do not add the BOS and EOS tokens that the model asks for"},
    {{"--no-parse-special"}, NULL, TOKENIZE, SWITCH_ON, FIELD(no_parse_special),
     .help = "treat a control token's spelling as plain text"},

    {{"--allow-requantize"}, NULL, QUANTIZE, SWITCH_ON, FIELD(allow_requantize),
     .help = "accept weights that are already quantised"},
    {{"--imatrix"}, "FILE", QUANTIZE, TEXT, FIELD(imatrix),
     .help = "an importance matrix from `weft imatrix` or llama-imatrix, to guide the rounding"},

    {{"-o", "--output", "--output-file"}, "FILE", IMATRIX, TEXT, FIELD(imatrix), .preset = "imatrix.gguf",
     .help = "the file to write"},
    {{"-c", "--ctx-size"}, "N", IMATRIX, COUNT, FIELD(n_context), FROM(1), .preset = "512",
     .help = "tokens in a chunk, up to the model's context"},
    {{"--chunks"}, "N", IMATRIX, LIMIT, FIELD(max_chunks), FROM(-1), .preset = "-1",
     .help = "the most chunks to run; -1 is all"},

    {{"--isa"}, "LEVEL", CHECK, TEXT, FIELD(isa),
     .help = "check only this level"},
    {{"--bench"}, NULL, CHECK, SWITCH_ON, FIELD(time_kernels),
     .help = "also time each kernel"},

    {{"-p", "--n-prompt"}, "N,...", BENCH, COUNT_LIST, FIELD(bench.prompts), FROM(0), .preset = "512",
     .help = "prompt tests of N tokens; 0 is none"},
    {{"-n", "--n-gen"}, "N,...", BENCH, COUNT_LIST, FIELD(bench.gens), FROM(0), .preset = "128",
     .help = "generation tests of N tokens; 0 is none"},
    {{"-pg"}, "P,G", BENCH, COUNT_PAIR, FIELD(bench.prompt_gens), FROM(0),
     .help = "a test of P prompt tokens followed by G generated ones"},
    {{"-d", "--n-depth"}, "N,...", TIMES, COUNT_LIST, FIELD(bench.depths), FROM(0), .preset = "0",
     .help = "tokens already in the cache when a test starts"},
    {{"-r", "--repetitions"}, "N", BENCH, COUNT, FIELD(bench.n_repetitions), .min = 1, .max = 100000,
     .help = "runs of each test (default: 5; with --against, enough to see a difference of 5%)"},
    {{"--no-warmup"}, NULL, BENCH, SWITCH_ON, FIELD(bench.no_warmup),
     .help = "skip the untimed run before each test"},
    {{"--against"}, "\"FLAGS\"", BENCH, TEXT, FIELD(bench.against),
     .help = "alternate with the same settings changed by FLAGS, and print the ratio of the speeds"},
    {{"--profile"}, NULL, BENCH, SWITCH_ON, FIELD(bench.profile),
     .help = "show each op's kernel, calls, share of the time and rate"},
    {{"-o", "--output"}, "FORMAT", BENCH, CHOICE, FIELD(format), .choices = BENCH_FORMATS, .preset = "md",
     .help = "the output's format"},
    {{"-t", "--threads"}, "N,...", TIMES, COUNT_LIST, FIELD(bench.threads), .max = MAX_THREADS, .preset = "0",
     .variable = "WEFT_THREADS", .help = "threads; 0 is one for each usable core"},
    {{"-b", "--batch-size"}, "N,...", TIMES, COUNT_LIST, FIELD(bench.batches), FROM(1), .preset = "512",
     .variable = "WEFT_BATCH_SIZE", .help = "the most tokens in one pass"},
    {{"-ctk", "--cache-type-k"}, "TYPE,...", TIMES, CHOICE_LIST, FIELD(bench.key_types), .choices = CACHE_TYPES,
     .preset = "f16", .variable = "WEFT_CACHE_TYPE_K", .help = "the type of cached keys"},
    {{"-ctv", "--cache-type-v"}, "TYPE,...", TIMES, CHOICE_LIST, FIELD(bench.value_types),
     .choices = CACHE_TYPES, .preset = "f16", .variable = "WEFT_CACHE_TYPE_V",
     .help = "the type of cached values"},

    {{"-t", "--threads"}, "N", EVALUATES | QUANTIZE | PULL, COUNT, FIELD(n_threads), .min = -1,
     .max = MAX_THREADS, .preset = "0", .variable = "WEFT_THREADS",
     .help = "threads; 0 is one for each usable core"},
    {{"-b", "--batch-size"}, "N", EVALUATES, COUNT, FIELD(n_batch), FROM(1), .preset = "512",
     .variable = "WEFT_BATCH_SIZE", .help = "the most tokens in one pass"},
    {{"-ctk", "--cache-type-k"}, "TYPE", EVALUATES, CHOICE, FIELD(key_type), .choices = CACHE_TYPES,
     .preset = "f16", .variable = "WEFT_CACHE_TYPE_K", .help = "the type of cached keys"},
    {{"-ctv", "--cache-type-v"}, "TYPE", EVALUATES, CHOICE, FIELD(value_type), .choices = CACHE_TYPES,
     .preset = "f16", .variable = "WEFT_CACHE_TYPE_V", .help = "the type of cached values"},
    {{"--isa"}, "LEVEL", EVALUATES | TIMES | INFO, TEXT, FIELD(isa), .variable = "WEFT_ISA",
     .help = "use a lower instruction set; `weft info` lists this CPU's"},
    {{"--repack"}, NULL, EVALUATES | TIMES, SWITCH_OFF, FIELD(no_repack),
     .help = "pack the weights for this CPU while loading (the default)"},
    {{"-nr", "--no-repack"}, NULL, EVALUATES | TIMES, SWITCH_ON, FIELD(no_repack),
     .help = "leave the weights in the file: an instant start, and slower passes"},
    {{"-h", "--help"}, NULL, EVERY_COMMAND, SWITCH_ON, FIELD(help),
     .help = "show this help"},
};
// clang-format on

const size_t N_OPTIONS = WF_COUNT(OPTIONS);
