#include "hub/choose.h"

#include "base/size.h"
#include "hub/fetch.h"
#include "tools/quantize/quantize.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

// For a request without a tag, best first. weft runs them all. A * stands for any ending.
static const char *const DEFAULT_TAGS[] = {
    "Q4_K_M", "Q8_0",    "Q4_K*", "MXFP4*", "Q5_K_M",  "Q5_K*",  "Q6_K*",   "IQ4_XS", "IQ4_NL",
    "Q4_0",   "Q4_1",    "Q5_0",  "Q5_1",   "Q8_K_XL", "Q3_K_M", "Q3_K*",   "IQ3_M",  "IQ3_S",
    "IQ3_XS", "IQ3_XXS", "Q2_K*", "IQ2_M",  "IQ2_S",   "IQ2_XS", "IQ2_XXS", "IQ1_M",  "IQ1_S",
    "F16",    "FP16",    "BF16",  "F32",    "FP32",    NULL};
// A file that starts with one of these, or lies in a folder of that name, drafts tokens for a model.
// They are in the order of the bits of hub_options' `heads`.
static const char *const HEADS[] = {"mtp", "eagle3", "dflash", "dspark", NULL};
// One of those elsewhere in a name, or one of these, may mark either a side file or a whole model that has
// it.
static const char *const OTHER_MARKS[] = {"eagle", "medusa",  "draft",   "drafter", "assistant",
                                          "lora",  "adapter", "vocoder", NULL};

static const char SPLIT_SUFFIX[] = "-#####-of-#####.gguf";
enum { PART_AT = 1, COUNT_AT = 10 };

// NULL if `path` is not a part of a split model.
static const char *split_suffix(const char *path) {
    if (strlen(path) < strlen(SPLIT_SUFFIX)) return NULL;
    const char *suffix = path + strlen(path) - strlen(SPLIT_SUFFIX);
    for (size_t i = 0; suffix[i]; i++)
        if (SPLIT_SUFFIX[i] == '#' ? !isdigit((unsigned char)suffix[i]) : suffix[i] != SPLIT_SUFFIX[i])
            return NULL;
    return suffix;
}

unsigned hub_part_count(const char *path) {
    const char *suffix = split_suffix(path);
    return suffix ? (unsigned)strtoul(suffix + COUNT_AT, NULL, 10) : 1;
}

weft_status hub_part_name(char out[PATH_MAX], const char *first_path, unsigned part, weft_error *err) {
    const int n_stem = (int)(strlen(first_path) - strlen(SPLIT_SUFFIX));
    return hub_format(out, err, "%.*s-%05u-of-%05u.gguf", n_stem, first_path, part,
                      hub_part_count(first_path));
}

static bool starts_word(const char *path, const char *at) { return at == path || strchr("-._/", at[-1]); }

// An underscore may precede a word but not follow it: Q4_K is not in Q4_K_M.
static bool has_word(const char *path, const char *word) {
    const size_t length = strcspn(word, "*");
    for (const char *at = path; *at; at++)
        if (starts_word(path, at) && strncasecmp(at, word, length) == 0 &&
            (word[length] || strchr("-./", at[length])))
            return true;
    return false;
}

static const char *name_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

// The last word of `path` that looks like a weight type, which runs to the next of "-./". NULL if there is
// none.
static const char *find_type(const char *path) {
    static const char *const PREFIXES[] = {"Q", "IQ", "TQ", "F", "FP", "BF", "MXFP"};
    const char *type = NULL;
    for (const char *at = path; *at; at++)
        for (size_t i = 0; i < WF_COUNT(PREFIXES) && starts_word(path, at); i++) {
            const size_t length = strlen(PREFIXES[i]);
            if (strncasecmp(at, PREFIXES[i], length) == 0 && isdigit((unsigned char)at[length])) type = at;
        }
    return type;
}

// Extra words mark a variant, so the shortest name is the plain model.
static bool is_plainer(const char *a, const char *b) {
    return strlen(a) != strlen(b) ? strlen(a) < strlen(b) : strcmp(a, b) < 0;
}

// What a file is

typedef enum { NO_MODEL, DRAFT_HEAD, MARKED, PLAIN } file_role;

static bool is_one_of(const char *const *words, const char *at) {
    for (; *words; words++)
        if (strncasecmp(at, *words, strlen(*words)) == 0 && strchr("-._/", at[strlen(*words)])) return true;
    return false;
}

// Only the first part of a split model is one to open.
static file_role role_of(const char *path) {
    const char *suffix = split_suffix(path), *name = name_of(path);
    if (!hub_ends_with(path, ".gguf") || (suffix && strtoul(suffix + PART_AT, NULL, 10) != 1))
        return NO_MODEL;
    file_role role = PLAIN;
    for (const char *at = path; *at; at++) {
        if (strncasecmp(at, "mmproj", strlen("mmproj")) == 0) return NO_MODEL;
        if (at >= name && strncasecmp(at, "imatrix", strlen("imatrix")) == 0 &&
            (at == name || !find_type(path)))
            return NO_MODEL;
        if (role == DRAFT_HEAD || !starts_word(path, at)) continue;
        const bool is_folder = (at == path || at[-1] == '/') && at[strcspn(at, "-._/")] == '/';
        if (is_one_of(HEADS, at) && (at == name || is_folder))
            role = DRAFT_HEAD;
        else if (is_one_of(HEADS, at) || is_one_of(OTHER_MARKS, at))
            role = MARKED;
    }
    return role;
}

// Parts are about equal, but the first may hold only keys. 0 if the listing lacks the second.
static uint64_t rough_size(const hub_listing *listing, const hub_file *file) {
    const unsigned n_parts = hub_part_count(file->path);
    char second[PATH_MAX];
    if (n_parts <= 1 || hub_part_name(second, file->path, 2, NULL) != WEFT_OK) return file->size;
    const hub_file *part = hub_listing_find(listing, second);
    return part ? file->size + part->size * (n_parts - 1) : 0;
}

static bool is_floats(const char *path) {
    const char *type = find_type(path);
    return type && strchr("FfBb", *type);
}

// A marked file is a side file if it is far smaller than a plain model of the same repo. This is that size.
static uint64_t least_whole_size(const hub_listing *listing) {
    const hub_file *smallest = NULL;
    for (const hub_file *file = listing->files; file && file < listing->files + listing->n_files; file++)
        if (role_of(file->path) == PLAIN && (!smallest || file->size < smallest->size)) smallest = file;
    return smallest ? rough_size(listing, smallest) / (is_floats(smallest->path) ? 8 : 2) : 0;
}

// Choosing

static const hub_file *find_in_role(const hub_listing *listing, const char *tag, file_role role) {
    const hub_file *best = NULL;
    for (const hub_file *file = listing->files; file && file < listing->files + listing->n_files; file++)
        if (has_word(file->path, tag) && role_of(file->path) == role &&
            (!best || is_plainer(file->path, best->path)))
            best = file;
    return best;
}

// A side file is chosen only by a tag that has its mark.
static const hub_file *find_tagged(const hub_listing *listing, const char *tag) {
    char name[PATH_MAX];
    const bool has_mark = hub_format(name, NULL, "%s.gguf", tag) == WEFT_OK && role_of(name) != PLAIN;
    const hub_file *found = find_in_role(listing, tag, PLAIN);
    if (found) return found;
    found = find_in_role(listing, tag, MARKED);
    if (found && (has_mark || rough_size(listing, found) >= least_whole_size(listing))) return found;
    return has_mark ? find_in_role(listing, tag, DRAFT_HEAD) : NULL;
}

bool hub_tag_of(char tag[PATH_MAX], const hub_listing *listing, const hub_file *file) {
    char first[PATH_MAX];
    const char *suffix = split_suffix(file->path);
    if ((suffix ? hub_part_name(first, file->path, 1, NULL) : hub_format(first, NULL, "%s", file->path)) !=
            WEFT_OK ||
        role_of(first) == NO_MODEL)
        return false;
    const char *type = find_type(first), *name = name_of(first);
    if (type) {
        snprintf(tag, PATH_MAX, "%.*s", (int)strcspn(type, "-./"), type);
        if (find_tagged(listing, tag) == hub_listing_find(listing, first)) return true;
    }
    snprintf(tag, PATH_MAX, "%.*s", (int)(strlen(name) - strlen(suffix ? SPLIT_SUFFIX : ".gguf")), name);
    return true;
}

static size_t count_role(const hub_listing *listing, file_role role) {
    size_t n = 0;
    for (size_t i = 0; i < listing->n_files; i++) n += role_of(listing->files[i].path) == role;
    return n;
}

static const hub_file *find_preferred(const hub_listing *listing, file_role role) {
    const hub_file *found = NULL;
    for (const char *const *tag = DEFAULT_TAGS; *tag && !found; tag++)
        found = find_in_role(listing, *tag, role);
    return found;
}

static const hub_file *find_default(const hub_listing *listing, bool has_safetensors) {
    // A partial listing may lack the plain model that a marked file goes with.
    const bool may_be_marked = !has_safetensors && !listing->is_partial && count_role(listing, PLAIN) == 0;
    const file_role role = may_be_marked ? MARKED : PLAIN;
    const hub_file *found = find_preferred(listing, role);
    // A whole model that keeps its MTP layers says so in capitals, and its source may lie beside it.
    const hub_file *marked = found && is_floats(found->path) ? find_preferred(listing, MARKED) : NULL;
    if (marked && strstr(marked->path, "-MTP-") && !is_floats(marked->path) &&
        rough_size(listing, marked) >= least_whole_size(listing))
        return marked;
    if (found) return found;
    if (has_safetensors || count_role(listing, role) != 1) return NULL;
    const hub_file *only = find_in_role(listing, "gguf", role);
    // In a partial listing, a file that names its type is likely one of many.
    return listing->is_partial && find_type(only->path) ? NULL : only;
}

static bool lists(const char *list, const char *tag) {
    const size_t length = strlen(tag);
    for (const char *at = list; *at; at += strspn(at, ", ")) {
        if (strncasecmp(at, tag, length) == 0 && strchr(",", at[length])) return true;
        at += strcspn(at, ",");
    }
    return false;
}

// "Q4_0, Q8_0": each type once, and the names of the files that state none or are marked.
static void list_tags(char *list, size_t n_bytes, const hub_listing *listing) {
    list[0] = '\0';
    for (size_t i = 0; i < listing->n_files; i++) {
        const char *path = listing->files[i].path, *type = find_type(path);
        if (role_of(path) < MARKED) continue;
        char tag[128];
        const bool is_plain = role_of(path) == PLAIN;
        snprintf(tag, sizeof tag, "%s", type && is_plain ? type : name_of(path));
        if (type && is_plain) tag[strcspn(tag, "-./")] = '\0';
        if (lists(list, tag)) continue;
        const size_t used = strlen(list);
        snprintf(list + used, n_bytes - used, "%s%s", used ? ", " : "", tag);
    }
}

static weft_status explain_no_match(const hub_listing *listing, const char *tag, bool has_safetensors,
                                    weft_error *err) {
    char tags[640];
    list_tags(tags, sizeof tags, listing);
    if (tags[0] && tag[0])
        return wf_fail(err, WEFT_BAD_MODEL, "no file is tagged %s; the repo has %s", tag, tags);
    if (tags[0])
        return wf_fail(err, WEFT_UNSUPPORTED, "no file to choose by default; add one of the repo's tags: %s",
                       tags);
    if (has_safetensors)
        return wf_fail(err, WEFT_UNSUPPORTED,
                       "the repo has only safetensors, and weft cannot quantise to %s; try Q4_K_M or Q8_0",
                       tag);
    if (count_role(listing, DRAFT_HEAD))
        return wf_fail(err, WEFT_BAD_MODEL, "the repo has only draft heads, which are no whole model");
    return wf_fail(err, WEFT_BAD_MODEL, "the repo has no GGUF model and no model.safetensors");
}

weft_status hub_choose(const hub_file **gguf, const hub_listing *listing, const char *tag, weft_error *err) {
    const bool has_safetensors =
        hub_listing_find(listing, HUB_WEIGHTS) || hub_listing_find(listing, HUB_INDEX);
    *gguf = tag[0] ? find_tagged(listing, tag) : find_default(listing, has_safetensors);
    if (*gguf || (has_safetensors && (!tag[0] || wf_quantize_knows(tag)))) return WEFT_OK;
    return explain_no_match(listing, tag, has_safetensors, err);
}

weft_status hub_choose_file(const hub_file **gguf, const hub_listing *listing, const char *path,
                            weft_error *err) {
    *gguf = hub_listing_find(listing, path);
    if (*gguf && role_of(path) != NO_MODEL) return WEFT_OK;
    if (*gguf) return wf_fail(err, WEFT_BAD_MODEL, "%s is not a GGUF model, or the first part of one", path);
    char tags[640];
    list_tags(tags, sizeof tags, listing);
    return wf_fail(err, WEFT_BAD_MODEL, "the repo has no file %s%s%s", path,
                   tags[0] ? "; its quants are " : "", tags);
}

// Side files

// The index in HEADS of the word that starts the file's name or names its folder.
static size_t kind_of_head(const char *path) {
    size_t kind = 0;
    while (HEADS[kind] && !is_one_of((const char *const[]){HEADS[kind], NULL}, name_of(path))) kind++;
    if (HEADS[kind]) return kind;
    for (kind = 0; HEADS[kind] && !has_word(path, HEADS[kind]);) kind++;
    return kind;
}

static long bits_of(const char *type) {
    return type ? strtol(type + strcspn(type, "0123456789"), NULL, 10) % 1000 : 8;
}

// Lower is better: by kind, by how much of the model's name it repeats, and by the nearness of its type.
static long rank_head(const char *head, const char *model, const char *tag) {
    const size_t kind = kind_of_head(head);
    const char *name = name_of(head), *stem = name_of(model), *stem_end = find_type(stem);
    if (is_one_of(HEADS, name)) name += strlen(HEADS[kind]) + 1;
    long n_missing = (long)wf_min(stem_end ? (size_t)(stem_end - stem) : strlen(stem), 999);
    for (; n_missing > 0 && tolower((unsigned char)*name) == tolower((unsigned char)*stem); name++, stem++)
        n_missing--;
    const char *type = find_type(*tag ? tag : model), *own = find_type(head);
    const bool is_same = type && own && strcspn(type, "-./") == strcspn(own, "-./") &&
                         strncasecmp(type, own, strcspn(own, "-./")) == 0;
    return ((long)kind * 1000 + n_missing) * 1000 + (is_same ? 0 : 1 + labs(bits_of(type) - bits_of(own)));
}

const hub_file *hub_choose_head(const hub_repo *repo, const hub_listing *listing, const hub_file *model,
                                bool only_cached) {
    const file_role role = model ? role_of(model->path) : PLAIN;
    if (role == DRAFT_HEAD || (role == MARKED && rough_size(listing, model) < least_whole_size(listing)))
        return NULL; // the tag names a side file itself
    const hub_file *best = NULL;
    long best_rank = LONG_MAX;
    for (const hub_file *file = listing->files; file && file < listing->files + listing->n_files; file++) {
        if (role_of(file->path) != DRAFT_HEAD || !(repo->options.heads >> kind_of_head(file->path) & 1) ||
            (only_cached && hub_fetch(NULL, repo, listing->commit, file, NULL) != WEFT_OK))
            continue;
        const long rank = rank_head(file->path, model ? model->path : "", repo->tag);
        if (best && (rank > best_rank || (rank == best_rank && !is_plainer(file->path, best->path))))
            continue;
        best = file;
        best_rank = rank;
    }
    return best;
}

// A Hugging Face folder

// clang-format off
static const char *const OPTIONAL[] = {
    "generation_config.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
    "chat_template.jinja", "chat_template.json", "modules.json", "embedding_config.json",
    "1_Pooling/config.json", "sentence_bert_config.json", "config_sentence_transformers.json"};
// clang-format on

static weft_status name_shards(const char *index_path, hub_name_fn each, void *user, weft_error *err) {
    json_t *index = hub_load_json(index_path), *shards = json_object_get(index, "weight_map");
    weft_status status =
        json_object_size(shards) ? WEFT_OK : wf_fail(err, WEFT_BAD_MODEL, HUB_INDEX " has no weight_map");
    for (void *at = json_object_iter(shards); at && status == WEFT_OK;
         at = json_object_iter_next(shards, at)) {
        const char *name = json_string_value(json_object_iter_value(at));
        status = name ? each(user, name, err)
                      : wf_fail(err, WEFT_BAD_MODEL, HUB_INDEX " names no file for a tensor");
    }
    json_decref(index);
    return status;
}

weft_status hub_folder_files(const hub_repo *repo, const hub_listing *listing, hub_name_fn each, void *user,
                             weft_error *err) {
    WF_TRY(each(user, "config.json", err));
    WF_TRY(each(user, "tokenizer.json", err));
    for (size_t i = 0; i < WF_COUNT(OPTIONAL); i++)
        if (hub_listing_find(listing, OPTIONAL[i])) WF_TRY(each(user, OPTIONAL[i], err));
    if (hub_listing_find(listing, HUB_WEIGHTS)) return each(user, HUB_WEIGHTS, err);
    char path[PATH_MAX];
    WF_TRY(each(user, HUB_INDEX, err));
    WF_TRY(hub_snapshot_path(path, repo, listing->commit, HUB_INDEX, err));
    return name_shards(path, each, user, err);
}
