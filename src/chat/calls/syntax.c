#include "chat/calls/syntax.h"

#include "base/size.h"
#include "text/grammar/scan.h"
#include "text/reasoning_markers.h"

#define NAMED_OBJECT "{ \"name\": \"%n\"%? , \"arguments\": "
#define COMMENTARY WF_HARMONY_CHANNEL "commentary"
#define ANY_CHANNEL "%(" COMMENTARY "%)%(" WF_HARMONY_CHANNEL WF_HARMONY_ANALYSIS "%)"

static const wf_call_syntax SYNTAXES[] = {
    // Qwen and Hermes
    {.sign = "<tool_call> " NAMED_OBJECT,
     .open = "<tool_call>%! ",
     .head = NAMED_OBJECT,
     .tail = " } </tool_call>",
     .between = " <tool_call> ",
     .close = " ",
     .marker = "<tool_call>"},
    // Qwen3-Coder and Qwen3.5, which at times leave out the first tag
    {.sign = "<tool_call> <function=%n>\n",
     .open = "%(<tool_call>%! %)",
     .head = "<function=%!%n>%? ",
     .tail = "</function> </tool_call>",
     .between = " <tool_call> ",
     .close = " ",
     .style = WF_TAGGED_ARGUMENTS,
     .marker = "<tool_call>"},
    // Llama 3
    {.sign = "{\"name\": \"%n\", \"parameters\": {",
     .open = "%(<|python_tag|>%)",
     .head = "{ %(\"type\": \"function\", %)\"name\": \"%n\"%! , \"parameters\": ",
     .tail = " }",
     .close = ""},
    // Mistral up to Nemo
    {.sign = "[TOOL_CALLS] [ " NAMED_OBJECT,
     .open = "[TOOL_CALLS]%! [ ",
     .head = NAMED_OBJECT,
     .tail = "%( , \"id\": \"%i\"%) }",
     .between = " , ",
     .close = " ]",
     .is_list = true,
     .marker = "[TOOL_CALLS]",
     .has_short_ids = true},
    // Later Mistrals
    {.sign = "[TOOL_CALLS]%n%([CALL_ID]%i%)[ARGS]",
     .open = "[TOOL_CALLS]%!",
     .head = "%n%([CALL_ID]%i%)[ARGS] ",
     .tail = "",
     .between = " [TOOL_CALLS]",
     .close = "",
     .marker = "[TOOL_CALLS]",
     .has_short_ids = true},
    // LFM2, whose first templates leave calls out
    {.sign = "List of tools: %(<|tool_list_start|>%)[",
     .open = "<|tool_call_start|>%![",
     .head = "%n",
     .tail = "",
     .between = ", ",
     .close = "]<|tool_call_end|>",
     .is_list = true,
     .style = WF_PYTHON_ARGUMENTS,
     .marker = "<|tool_call_start|>"},
    // Gemma 4
    {.sign = "<|tool_call>call:%n{",
     .open = "<|tool_call>%!",
     .head = "call:%n",
     .tail = "<tool_call|>",
     .between = "<|tool_call>",
     .close = "",
     .style = WF_GEMMA_STYLE,
     .marker = "<|tool_call>"},
    // gpt-oss, which names the recipient before or after the channel, and at times calls from its reasoning
    {.sign = WF_HARMONY_RECIPIENT "%n" COMMENTARY,
     .open = "%(" COMMENTARY "%) " WF_HARMONY_RECIPIENT,
     .head = "%n" ANY_CHANNEL " %(<|constrain|> %)%(json%)%(code%)" WF_HARMONY_MESSAGE " ",
     .tail = "",
     .close = "",
     .is_addressed = true},
};

// Models like to wrap what they are asked for.
const wf_call_syntax WF_PLAIN_CALLS = {.open = "%(<tool_call> %)%(```json %)",
                                       .head = "{ \"name\": \"%n\"%! , \"arguments\": ",
                                       .tail = " }",
                                       .between = " %(</tool_call> <tool_call> %)",
                                       .close = " %(```%)%(</tool_call>%)"};

const wf_call_syntax *wf_call_syntax_in(const char *prompt, size_t n_bytes, const char *name) {
    wf_pattern_search search = {.names = &name, .n_names = 1, .end = prompt + n_bytes};
    for (const wf_call_syntax *s = SYNTAXES; s < SYNTAXES + WF_COUNT(SYNTAXES); s++)
        for (const char *at = prompt; at < search.end; at++)
            if (wf_pattern_match(&search, s->sign, "", at) == WF_MATCH) return s;
    return &WF_PLAIN_CALLS;
}

static wf_match better(wf_match a, wf_match b) { return a > b ? a : b; }

static wf_match match_name(wf_pattern_search *s, const char *rest, const char *sequel, const char *at) {
    wf_match best = WF_NO_MATCH;
    for (size_t i = 0; i < s->n_names && best != WF_MATCH; i++) {
        const size_t n = wf_min(strlen(s->names[i]), (size_t)(s->end - at));
        if (memcmp(s->names[i], at, n) != 0) continue;
        best = better(best, s->names[i][n] ? WF_MATCH_SO_FAR : wf_pattern_match(s, rest, sequel, at + n));
        if (best == WF_MATCH) s->name = i;
    }
    return best;
}

wf_match wf_pattern_match(wf_pattern_search *s, const char *pattern, const char *sequel, const char *at) {
    for (;;) {
        if (!*pattern && *sequel) pattern = sequel, sequel = "";
        if (!*pattern || (s->stops_at_commit && wf_scan(&pattern, "%!"))) break;
        if (wf_scan(&pattern, "%!") || wf_scan(&pattern, "%?") || wf_scan(&pattern, "%)")) continue;
        if (wf_scan(&pattern, "%n")) return match_name(s, pattern, sequel, at);
        if (wf_scan(&pattern, "%(")) {
            const wf_match with = wf_pattern_match(s, pattern, sequel, at);
            return with == WF_MATCH ? with
                                    : better(with, wf_pattern_match(s, strstr(pattern, "%)"), sequel, at));
        }
        if (at == s->end) return WF_MATCH_SO_FAR;
        if (wf_scan(&pattern, " ")) {
            for (size_t n = 0; n < WF_MAX_GAP && at < s->end && wf_is_gap(*at); n++) at++;
        } else if (wf_scan(&pattern, "%i")) {
            while (at < s->end && (wf_is_letter(*at) || wf_is_digit(*at))) at++;
        } else if (*pattern++ != *at++) {
            return WF_NO_MATCH;
        }
    }
    s->after = at;
    return WF_MATCH;
}
