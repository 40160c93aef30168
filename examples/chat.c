// Chats with a model through libweft, a message a line: chat MODEL
#include <weft.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_MESSAGES = 200, MAX_BYTES = 1 << 16 };

static weft_error err;
static weft_message messages[MAX_MESSAGES];
static char texts[MAX_MESSAGES][MAX_BYTES];
static weft_token *seen; // the last prompt

static void check(weft_status status) {
    if (status == WEFT_OK) return;
    fprintf(stderr, "%s\n", err.message);
    exit(1);
}

static void show(void *answer, weft_text_kind kind, const char *text, size_t n_bytes) {
    fwrite(text, 1, n_bytes, kind == WEFT_TEXT_ANSWER ? stdout : stderr);
    fflush(stdout);
    if (kind == WEFT_TEXT_ANSWER && strlen(answer) + n_bytes < MAX_BYTES) strncat(answer, text, n_bytes);
}

int main(int argc, char **argv) {
    if (argc != 2) return fputs("usage: chat MODEL\n", stderr), 2;
    weft_model *model;
    weft_template *chat_template;
    weft_engine *engine;
    weft_sequence *sequence;
    weft_sampling sampling = {.size = sizeof sampling};
    check(weft_model_open(&model, argv[1], NULL, &err));
    check(weft_template_new(&chat_template, model, NULL, &err));
    check(weft_engine_new(&engine, model, NULL, &err));
    check(weft_sequence_new(&sequence, engine, &err));
    check(weft_model_sampling(model, &sampling, &err));

    for (size_t n = 0, n_seen = 0; n < MAX_MESSAGES && fgets(texts[n], MAX_BYTES, stdin); n += 2) {
        texts[n][strcspn(texts[n], "\r\n")] = '\0';
        messages[n] = (weft_message){"user", texts[n]};
        messages[n + 1] = (weft_message){"assistant", texts[n + 1]};
        const weft_conversation chat = {.size = sizeof chat, .messages = messages, .n_messages = n + 1};
        char *prompt;
        weft_token *tokens, token;
        size_t n_bytes, n_tokens, n_same = 0;
        check(weft_template_render(chat_template, &chat, &prompt, &n_bytes, &tokens, &n_tokens, &err));

        // What this prompt shares with the last is not evaluated again.
        while (n_same < n_seen && n_same < n_tokens && seen[n_same] == tokens[n_same]) n_same++;
        weft_sequence_truncate(sequence, n_same);
        check(weft_sequence_append(sequence, tokens + n_same, n_tokens - n_same, &err));
        weft_free(seen);
        seen = tokens, n_seen = n_tokens;

        weft_stream *stream;
        const weft_stream_options options = {.size = sizeof options, .chat_prompt = prompt};
        check(weft_stream_new(&stream, model, &options, show, texts[n + 1], &err));
        for (;;) {
            check(weft_sequence_sample(sequence, &sampling, &token, &err));
            if (weft_token_is_end(model, token)) break;
            check(weft_stream_push(stream, token, &err));
            check(weft_sequence_append(sequence, &token, 1, &err));
        }
        check(weft_stream_finish(stream, &err));
        putchar('\n');
        weft_stream_free(stream);
        weft_free(prompt);
    }
    weft_free(seen);
    weft_engine_free(engine);
    weft_template_free(chat_template);
    weft_model_free(model);
    return 0;
}
