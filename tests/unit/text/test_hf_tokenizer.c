// Made-up Hugging Face folders. JSON is written here with ' for ".
#include "expect.h"

#include "base/size.h"
#include "format/file.h"
#include "format/hf/tokenizer/tokenizer.h"
#include "format/tokens.h"

#include <unistd.h>

#define KEY WF_TOKENIZER_KEY
#define MARK WF_SPACE_MARK
#define BYTE_LEVEL(use_regex) "{'type':'ByteLevel','add_prefix_space':false,'use_regex':" #use_regex "}"
#define STEPS(steps) "{'pre_tokenizer':{'type':'Sequence','pretokenizers':[" steps "]}}"
#define SPLIT(pattern, how) "{'type':'Split','pattern':{'Regex':'" pattern "'}," how "},"
#define ISOLATED "'behavior':'Isolated','invert':false"
#define LLAMA3_PATTERN                                                                                       \
    "(?i:\\u0027s|\\u0027t|\\u0027re|\\u0027ve|\\u0027m|\\u0027ll|\\u0027d)|[^\\r\\n\\\\p{L}\\\\p{N}]?"      \
    "\\\\p{L}+|\\\\p{N}{1,3}| "                                                                              \
    "?[^\\\\s\\\\p{L}\\\\p{N}]+[\\\\r\\\\n]*|\\\\s*[\\\\r\\\\n]+|\\\\s+(?!\\\\S)|\\\\s+"
#define METASPACE(fields)                                                                                    \
    "{'normalizer':null,'pre_tokenizer':{'type':'Metaspace','replacement':'" MARK "'," fields "}}"
#define TEMPLATE(items)                                                                                      \
    "{'post_processor':{'type':'TemplateProcessing','single':[" items                                        \
    "],'special_tokens':{'<s>':{'ids':[5]},'</s>':{'ids':[6]}}}}"
#define SPECIAL(name) "{'SpecialToken':{'id':'" name "'}}"
#define TEXT "{'Sequence':{'id':'A'}}"

enum { N_VOCAB = 12, JSON_BYTES = 2048, BOTH = WEFT_ADD_SPECIAL | WEFT_PARSE_SPECIAL };

static const char bpe[] = "{'pre_tokenizer':" BYTE_LEVEL(
    true) ","
          "'model':{'type':'BPE','vocab':{'a':0,'b':1,'c':2,'bc':3,'ab':4},'merges':['b c',['a','b']]},"
          "'added_tokens':[{'id':5,'content':'<s>','special':true},{'id':6,'content':'</s>','special':true},"
          "{'id':7,'content':'<|x|>'},{'id':9,'content':'c c'},{'id':12,'content':'<no row>'}]}";
static const char sentencepiece[] =
    "{'normalizer':{'type':'Sequence','normalizers':[{'type':'Prepend','prepend':'" MARK "'},"
    "{'type':'Replace','pattern':{'String':' '},'content':'" MARK "'}]},"
    "'model':{'type':'BPE','byte_fallback':true,'unk_token':'<unk>','merges':['a b','" MARK " a'],"
    "'vocab':{'<unk>':0,'<0x21>':1,'" MARK "':2,'a':3,'b':4,'" MARK "a':7,'ab':8}},"
    "'added_tokens':[{'id':0,'content':'<unk>','special':true}]}";

static const char wordpiece[] =
    "{'normalizer':{'type':'BertNormalizer','lowercase':true,'strip_accents':null},"
    "'pre_tokenizer':{'type':'BertPreTokenizer'},"
    "'post_processor':{'type':'BertProcessing','cls':['[CLS]',1],'sep':['[SEP]',2]},"
    "'model':{'unk_token':'[UNK]','continuing_subword_prefix':'##','max_input_chars_per_word':100,"
    "'vocab':{'[UNK]':0,'[CLS]':1,'[SEP]':2,'a':3,'##b':4}},"
    "'added_tokens':[{'id':0,'content':'[UNK]','special':true},{'id':9,'content':'c-c'}]}";
static const char unigram[] =
    "{'normalizer':{'type':'Precompiled','precompiled_charsmap':'AAAAAAA='},"
    "'pre_tokenizer':{'type':'Metaspace','replacement':'" MARK "'},"
    "'post_processor':{'type':'RobertaProcessing','cls':['<s>',5],'sep':['</s>',6]},"
    "'model':{'unk_id':0,'vocab':[['<unk>',0],['" MARK "',-1],['a',-1.5],['" MARK "a',-2]]}}";

static weft_error err;
static const char *model_config;
static char folder[WF_PATH_BYTES];
static wf_metadata *m;

static const char *with_double_quotes(char out[JSON_BYTES], const char *text) {
    snprintf(out, JSON_BYTES, "%s", text);
    for (char *quote; (quote = strchr(out, '\''));) *quote = '"';
    return out;
}

static json_t *parse(const char *text) {
    char quoted[JSON_BYTES];
    json_error_t problem;
    json_t *value = json_loads(with_double_quotes(quoted, text), 0, &problem);
    if (!value) fail_msg("%s", problem.text);
    return value;
}

static void write_file(const char *name, const char *text) {
    char path[WF_PATH_BYTES], quoted[JSON_BYTES];
    assert_ok(wf_path_join(path, folder, name, &err));
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(with_double_quotes(quoted, text), file);
    assert_int_equal(fclose(file), 0);
}

// Reads `base`, with `changes` laid over it, into `m`.
static weft_status import(const char *base, const char *changes) {
    json_t *tokenizer = parse(base), *patch = parse(changes), *config = parse(model_config);
    char path[WF_PATH_BYTES];
    assert_ok(wf_path_join(path, folder, "tokenizer.json", &err));
    assert_int_equal(json_object_update_recursive(tokenizer, patch), 0);
    assert_int_equal(json_dump_file(tokenizer, path, 0), 0);
    wf_metadata_free(m);
    m = wf_metadata_new();
    const weft_status status = wf_hf_read_tokenizer(m, folder, config, N_VOCAB, &err);
    json_decref(tokenizer);
    json_decref(patch);
    json_decref(config);
    return status;
}

static void expect_ids(const char *base, const char *changes, const char *text, const char *ids) {
    assert_ok(import(base, changes));
    expect_tokens(m, text, BOTH, ids);
}

static void assert_text(const char *key, const char *expected) {
    const char *text;
    assert_ok(wf_metadata_text(m, key, &text, &err));
    assert_string_equal(text, expected);
}

static void assert_id(const char *key, int64_t expected) {
    int64_t id;
    assert_ok(wf_metadata_int(m, key, &id, &err));
    assert_int_equal(id, expected);
}

static void assert_types(const int32_t expected[N_VOCAB]) {
    const int32_t *types;
    size_t n;
    assert_ok(wf_metadata_ints(m, KEY("token_type"), &types, &n, &err));
    assert_int_equal(n, N_VOCAB);
    assert_memory_equal(types, expected, n * sizeof *types);
}

static void expect_name(const char *changes, const char *name) {
    assert_ok(import(bpe, changes));
    assert_text(KEY("pre"), name);
}

static void byte_bpe_is_read(void **state) {
    (void)state;
    expect_ids(bpe, "{}", "abcab<|x|>c c", "0 3 4 7 9");
    assert_text(KEY("model"), "gpt2");
    assert_types((const int32_t[]){1, 1, 1, 1, 1, 3, 3, 3, 5, 4, 5, 5});
    assert_id(KEY("bos_token_id"), 5);
}

static void pretokenizers_are_recognised(void **state) {
    (void)state;
    expect_name("{}", "gpt-2");
    expect_name(STEPS("{'type':'Digits','individual_digits':true}," BYTE_LEVEL(true)), "smollm");
    expect_name(STEPS(SPLIT(LLAMA3_PATTERN, ISOLATED) BYTE_LEVEL(false)), "smaug-bpe");
    expect_name(STEPS(SPLIT(LLAMA3_PATTERN, "'behavior':'Removed','invert':true") BYTE_LEVEL(false)),
                "smaug-bpe");
    expect_name("{'model':{'ignore_merges':true},'pre_tokenizer':{'type':'Sequence','pretokenizers':[" SPLIT(
                    LLAMA3_PATTERN, ISOLATED) BYTE_LEVEL(false) "]}}",
                "llama-bpe");
}

static void sentencepiece_is_read(void **state) {
    (void)state;
    expect_ids(sentencepiece, "{}", "ab a!", "2 8 7 1");
    assert_text(KEY("model"), "llama");
    assert_types((const int32_t[]){2, 6, 1, 1, 1, 5, 5, 1, 1, 5, 5, 5});
    expect_ids(sentencepiece, "{'model':{'merges':['" MARK " a','a b']}}", "ab", "7 4");
    expect_ids(sentencepiece, METASPACE("'prepend_scheme':'first','split':false"), "a", "7");
    expect_ids(sentencepiece, METASPACE("'prepend_scheme':'never'"), "a a", "3 7");
}

static void families_get_the_names_that_llama_cpp_gives(void **state) {
    (void)state;
    model_config = "{'model_type':'lfm2_moe'}";
    expect_name(STEPS(SPLIT(LLAMA3_PATTERN, ISOLATED) BYTE_LEVEL(false)), "lfm2");
    model_config = "{'model_type':'gemma4_text'}";
    expect_ids(sentencepiece,
               "{'normalizer':{'type':'Replace','pattern':{'String':' '},'content':'" MARK "'},"
               "'pre_tokenizer':{'type':'Split','pattern':{'String':' '}}}",
               "ab a!", "8 7 1");
    assert_text(KEY("model"), "gemma4");
}

static void what_gguf_has_no_key_for_is_kept(void **state) {
    (void)state;
    expect_ids(bpe, "{'model':{'ignore_merges':true,'vocab':{'abc':8}}}", "abc", "8");
    expect_ids(bpe, "{'normalizer':{'type':'Sequence','normalizers':[{'type':'NFC'},{'type':'Lowercase'}]}}",
               "AB"
               "c\u0301",
               "4");
    expect_ids(sentencepiece, METASPACE("'prepend_scheme':'first'"), " a<unk>a", "7 0 3");
    expect_ids(sentencepiece, METASPACE("'prepend_scheme':'always'"), " a<unk>a", "7 0 7");
    // By the scores, " " and "ab" would join too.
    expect_ids(sentencepiece, "{'model':{'vocab':{'" MARK "ab':9},'merges':['a b','" MARK "a b']}}", "ab",
               "2 8");
    expect_ids(
        sentencepiece,
        "{'added_tokens':[{'id':9,'content':'<l>','lstrip':true},{'id':10,'content':'<r>','rstrip':true}]}",
        "a \u3000<l> <r>\n a", "7 9 2 2 10 7");
    expect_ids(bpe, "{'added_tokens':[{'id':9,'content':'cc','single_word':true}]}", "acc<cc", "0 2 2 9");
}

static void expect_between(size_t n_between, int32_t second_type) {
    wf_tokenizer *t = new_tokenizer(m);
    assert_int_equal(wf_tokenizer_pair_layout(t).n_between, n_between);
    assert_int_equal(wf_tokenizer_pair_layout(t).second_type, second_type);
    wf_tokenizer_free(t);
}

static void wordpiece_is_read(void **state) {
    (void)state;
    expect_ids(wordpiece, "{}",
               "\u00C1"
               "b b c-c",
               "1 3 4 0 9 2");
    assert_text(KEY("model"), "bert");
    assert_id(WF_SEPARATOR_KEY, 2);
    expect_between(1, 1);
    expect_ids(wordpiece, "{'normalizer':{'lowercase':false}}", "A a", "1 0 3 2");
    expect_ids(wordpiece, "{'model':{'max_input_chars_per_word':1}}", "ab", "1 0 2");
}

static void a_vocab_txt_will_do(void **state) {
    (void)state;
    write_file("vocab.txt", "\uFEFF[UNK]\r\n[CLS]\r\n[SEP]\r\nA\r\n##b");
    write_file("tokenizer_config.json",
               "{'do_lower_case':false,'added_tokens_decoder':{'9':{'content':'c-c'}}}");
    m = wf_metadata_new();
    assert_ok(wf_hf_read_tokenizer(m, folder, NULL, N_VOCAB, &err));
    expect_tokens(m, "Ab[SEP]a c-c", BOTH, "1 3 4 2 0 9 2");
    write_file("vocab.txt", "[UNK]\n[CLS]\n");
    assert_fails(wf_hf_read_tokenizer(m, folder, NULL, N_VOCAB, &err), WEFT_BAD_MODEL, "vocab.txt: it lacks");
    write_file("vocab.txt", "[UNK]\n\xE9\n");
    assert_fails(wf_hf_read_tokenizer(m, folder, NULL, N_VOCAB, &err), WEFT_BAD_MODEL, "line 2");
}

static void unigram_is_read(void **state) {
    (void)state;
    expect_ids(unigram, "{}", "aa  z ", "5 3 2 1 1 0 1 6");
    assert_text(KEY("model"), "t5");
    expect_between(2, 0);
    expect_ids(unigram, "{'normalizer':{'type':'Replace','pattern':{'Regex':' {2,}'},'content':' '}}",
               "a  a ", "5 3 3 1 6");
    expect_ids(unigram, STEPS("{'type':'WhitespaceSplit'},{'type':'Metaspace','replacement':'" MARK "'}"),
               "a\ta ", "5 3 3 6");
}

static void the_post_processor_decides_what_is_added(void **state) {
    (void)state;
    expect_ids(bpe, TEMPLATE(SPECIAL("<s>") "," TEXT), "a", "5 0");
    expect_ids(bpe, TEMPLATE(TEXT "," SPECIAL("</s>")), "a", "0 6");
    write_file("tokenizer_config.json", "{'add_bos_token':true,'bos_token':{'content':'<|x|>'}}");
    expect_ids(bpe, "{}", "a", "7 0");
    expect_ids(bpe, TEMPLATE(TEXT), "a", "0");
}

static void every_listed_token_ends_a_generation(void **state) {
    (void)state;
    write_file("special_tokens_map.json", "{'eos_token':'</s>'}");
    write_file("generation_config.json", "{'eos_token_id':[7,6,9,1]}");
    assert_ok(import(bpe, "{}"));
    assert_id(KEY("eos_token_id"), 6);
    assert_id(KEY("eot_token_id"), 7);
    assert_id(KEY("eom_token_id"), 9);
    wf_tokenizer *t = new_tokenizer(m);
    for (weft_token id = 0; id < N_VOCAB; id++)
        assert_int_equal(wf_token_is_end(t, id), id == 1 || id == 6 || id == 7 || id == 9);
    wf_tokenizer_free(t);
}

static void chat_templates_are_kept(void **state) {
    (void)state;
    static const char *const sources[][3] = {
        {"tokenizer_config.json", "{'chat_template':'one'}", "one"},
        {"chat_template.json",
         "{'chat_template':[{'name':'default','template':'two'},{'name':'rag','template':'R'}]}", "two"},
        {"chat_template.jinja", "{{ three }}\n", "{{ three }}\n"},
    };
    for (size_t i = 0; i < WF_COUNT(sources); i++) {
        write_file(sources[i][0], sources[i][1]);
        assert_ok(import(bpe, "{}"));
        assert_text("tokenizer.chat_template", sources[i][2]);
        if (i == 1) assert_text("tokenizer.chat_template.rag", "R");
    }
}

static void other_tokenizers_are_refused(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {bpe, "{'model':{'type':'WordLevel'}}", "'WordLevel'"},
        {bpe, "{'model':{'dropout':0.1}}", "dropout"},
        {wordpiece, "{'normalizer':{'clean_text':false}}", "clean_text"},
        {wordpiece, "{'pre_tokenizer':{'type':'Whitespace'}}", "Whitespace"},
        {wordpiece, "{'model':{'continuing_subword_prefix':'@@'}}", "@@"},
        {wordpiece, "{'post_processor':null}", "[CLS]"},
        {unigram, "{'normalizer':{'type':'NFKD'}}", "NFKD"},
        {unigram, "{'pre_tokenizer':{'split':false}}", "split"},
        {bpe, "{'model':{'end_of_word_suffix':'</w>'}}", "word suffix"},
        {sentencepiece, "{'model':{'ignore_merges':true}}", "ignore_merges"},
        {bpe, "{'normalizer':{'type':'NFD'}}", "NFD"},
        {bpe, "{'pre_tokenizer':null}", "pre-tokenizer"},
        {bpe, "{'pre_tokenizer':{'add_prefix_space':true}}", "add_prefix_space"},
        {bpe, STEPS(SPLIT("xyz+", ISOLATED) BYTE_LEVEL(true)), "xyz+"},
        {bpe, STEPS(SPLIT("\\\\p{N}", "'behavior':'Removed','invert':true") BYTE_LEVEL(true)), "Removed"},
        {bpe, STEPS(BYTE_LEVEL(true) ",{'type':'Digits'}"), "Digits"},
        {bpe, "{'post_processor':{'type':'Other'}}", "'Other'"},
        {bpe, TEMPLATE(SPECIAL("<s>") "," SPECIAL("</s>") "," TEXT), "several tokens"},
        {sentencepiece, "{'normalizer':{'type':'NFKC'}}", "NFKC"},
        {sentencepiece, "{'pre_tokenizer':{'type':'Digits'}}", "Digits"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++)
        assert_fails(import(cases[i][0], cases[i][1]), WEFT_UNSUPPORTED, cases[i][2]);
}

static void damaged_files_are_refused(void **state) {
    (void)state;
    m = wf_metadata_new();
    assert_fails(wf_hf_read_tokenizer(m, folder, NULL, N_VOCAB, &err), WEFT_BAD_MODEL, "no tokenizer.json");
    static const char *const cases[][3] = {
        {bpe, "{'model':7}", "tokenizer.json: 'model' lacks"},
        {bpe, "{'model':{'vocab':{'z':12}}}", "'z' is outside"},
        {bpe, "{'model':{'vocab':{'z':-1}}}", "'z' is outside"},
        {bpe, "{'model':{'vocab':{'z':1}}}", "two tokens have the id 1"},
        {bpe, "{'model':{'merges':['a b','ab']}}", "merge 1"},
        {bpe, "{'model':{'merges':[['a',2]]}}", "merge 0"},
        {bpe, "{'added_tokens':[{'id':3}]}", "added token 0"},
        {bpe, TEMPLATE(SPECIAL("<x>") "," TEXT), "'<x>'"},
        {wordpiece, "{'post_processor':{'sep':['[SEP]',12]}}", "'sep'"},
        {unigram, "{'model':{'vocab':[['a']]}}", "token 0"},
        {unigram, "{'normalizer':{'precompiled_charsmap':'A!'}}", "base64"},
        {sentencepiece, "{'model':{'merges':['b b']}}", "'bb'"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++)
        assert_fails(import(cases[i][0], cases[i][1]), WEFT_BAD_MODEL, cases[i][2]);
    write_file("tokenizer_config.json", "{'bos_token':");
    assert_fails(import(bpe, "{}"), WEFT_BAD_MODEL, "tokenizer_config.json");
}

static int make_folder(void **state) {
    (void)state;
    model_config = "{'bos_token_id':5}";
    const char *parent = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/weft-tokenizer-XXXXXX", parent ? parent : "/tmp");
    return mkdtemp(folder) ? 0 : -1;
}

static int remove_folder(void **state) {
    (void)state;
    wf_metadata_free(m);
    m = NULL;
    char name[WF_PATH_BYTES], path[WF_PATH_BYTES];
    while (wf_folder_find(name, folder, ".json") || wf_folder_find(name, folder, ".jinja") ||
           wf_folder_find(name, folder, ".txt"))
        if (wf_path_join(path, folder, name, NULL) != WEFT_OK || unlink(path) != 0) return -1;
    return rmdir(folder);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(byte_bpe_is_read),
        IN_FOLDER(pretokenizers_are_recognised),
        IN_FOLDER(sentencepiece_is_read),
        IN_FOLDER(families_get_the_names_that_llama_cpp_gives),
        IN_FOLDER(what_gguf_has_no_key_for_is_kept),
        IN_FOLDER(wordpiece_is_read),
        IN_FOLDER(a_vocab_txt_will_do),
        IN_FOLDER(unigram_is_read),
        IN_FOLDER(the_post_processor_decides_what_is_added),
        IN_FOLDER(every_listed_token_ends_a_generation),
        IN_FOLDER(chat_templates_are_kept),
        IN_FOLDER(other_tokenizers_are_refused),
        IN_FOLDER(damaged_files_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
