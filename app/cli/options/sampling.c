#include "cli/options/options.h"

#include "cli/options/llama/options.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

void spell_flag(char out[MAX_FLAG_BYTES], const char *field) {
    snprintf(out, MAX_FLAG_BYTES, "--%.*s", (int)strcspn(field, "[."), field);
    for (char *at = out; (at = strchr(at, '_'));) *at = '-';
}

option sampling_flag(size_t index, unsigned scope) {
    static struct { char names[MAX_SPELLINGS][MAX_FLAG_BYTES], help[256]; } texts[MAX_SAMPLING_OPTIONS];
    assert(index < MAX_SAMPLING_OPTIONS);
    const weft_sampling_option *from = weft_sampling_option_at(index);
    option o = {.names = {texts[index].names[0]},
                .value_name = "X",
                .scope = scope,
                .kind = from->is_whole ? WHOLE : REAL,
                .offset = offsetof(settings, sampling.numbers) + index * sizeof(optional_number),
                .help = texts[index].help,
                .min = from->min,
                .max = from->max};
    snprintf(texts[index].help, sizeof texts[index].help, "%s (default: %s%g)", from->help,
             from->is_suggested ? "the model's, or " : "", from->usual);
    spell_flag(texts[index].names[0], from->name);
    // The other aliases are fields of other servers, and nobody's flags.
    for (size_t i = 0, n = 1; from->aliases[i] && n < MAX_SPELLINGS; i++) {
        char *alias = texts[index].names[n];
        spell_flag(alias, from->aliases[i]);
        if (llama_find(scope, alias, strlen(alias)).row) o.names[n++] = alias;
    }
    return o;
}
