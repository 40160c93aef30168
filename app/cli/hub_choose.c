#include "hub_choose.h"

#include "tools/tools.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

// For a request without a tag, best first. weft runs them all.
static const char *const DEFAULT_TAGS[] = {"Q4_K_M", "Q8_0", "F16", "FP16", "BF16", "F32", "FP32"};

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
    const size_t length = strlen(word);
    for (const char *at = path; *at; at++)
        if (starts_word(path, at) && strncasecmp(at, word, length) == 0 && strchr("-./", at[length]))
            return true;
    return false;
}

// Whether this is the file to open for a model, and not a later part, a vision projector or an importance
// matrix.
static bool is_model(const char *path) {
    const char *suffix = split_suffix(path);
    if (suffix && strtoul(suffix + PART_AT, NULL, 10) != 1) return false;
    for (const char *at = path; *at; at++)
        if (strncasecmp(at, "mmproj", strlen("mmproj")) == 0) return false;
    return hub_ends_with(path, ".gguf") && !hub_ends_with(path, "imatrix.gguf");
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

static const hub_file *find_tagged(const hub_listing *listing, const char *tag) {
    const hub_file *best = NULL;
    for (size_t i = 0; i < listing->n_files; i++) {
        const hub_file *file = &listing->files[i];
        if (is_model(file->path) && has_word(file->path, tag) &&
            (!best || is_plainer(file->path, best->path)))
            best = file;
    }
    return best;
}

bool hub_tag_of(char tag[PATH_MAX], const hub_listing *listing, const hub_file *file) {
    char first[PATH_MAX];
    const char *suffix = split_suffix(file->path);
    if ((suffix ? hub_part_name(first, file->path, 1, NULL) : hub_format(first, NULL, "%s", file->path)) !=
            WEFT_OK ||
        !is_model(first))
        return false;
    const char *type = find_type(first), *slash = strrchr(first, '/'), *name = slash ? slash + 1 : first;
    if (type) {
        snprintf(tag, PATH_MAX, "%.*s", (int)strcspn(type, "-./"), type);
        if (find_tagged(listing, tag) == hub_listing_find(listing, first)) return true;
    }
    snprintf(tag, PATH_MAX, "%.*s", (int)(strlen(name) - strlen(suffix ? SPLIT_SUFFIX : ".gguf")), name);
    return true;
}

static const hub_file *find_only_model(const hub_listing *listing) {
    const hub_file *only = NULL;
    for (size_t i = 0; i < listing->n_files; i++) {
        if (!is_model(listing->files[i].path)) continue;
        if (only) return NULL;
        only = &listing->files[i];
    }
    // In a partial listing, a file that names its type is likely one of many.
    return only && listing->is_partial && find_type(only->path) ? NULL : only;
}

static bool lists(const char *list, const char *tag) {
    const size_t length = strlen(tag);
    for (const char *at = list; *at; at += strspn(at, ", ")) {
        if (strncasecmp(at, tag, length) == 0 && strchr(",", at[length])) return true;
        at += strcspn(at, ",");
    }
    return false;
}

// "Q4_0, Q8_0": each type once, and the names of the files that state none.
static void list_tags(char *list, size_t n_bytes, const hub_listing *listing) {
    list[0] = '\0';
    for (size_t i = 0; i < listing->n_files; i++) {
        const char *path = listing->files[i].path, *type = find_type(path), *slash = strrchr(path, '/');
        if (!is_model(path)) continue;
        char tag[128];
        snprintf(tag, sizeof tag, "%s", type ? type : slash ? slash + 1 : path);
        if (type) tag[strcspn(tag, "-./")] = '\0';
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
        return wf_fail(err, WEFT_UNSUPPORTED,
                       "no Q4_K_M, Q8_0, F16, BF16 or F32 file to choose by default; the repo has %s", tags);
    if (has_safetensors)
        return wf_fail(err, WEFT_UNSUPPORTED,
                       "the repo has only safetensors, and weft cannot quantise to %s; try Q4_K_M or Q8_0",
                       tag);
    return wf_fail(err, WEFT_BAD_MODEL, "the repo has no GGUF model and no model.safetensors");
}

weft_status hub_choose(const hub_file **gguf, const hub_listing *listing, const char *tag, weft_error *err) {
    *gguf = tag[0] ? find_tagged(listing, tag) : NULL;
    for (size_t i = 0; !tag[0] && !*gguf && i < WF_COUNT(DEFAULT_TAGS); i++)
        *gguf = find_tagged(listing, DEFAULT_TAGS[i]);
    const bool has_safetensors = hub_listing_find(listing, "model.safetensors") ||
                                 hub_listing_find(listing, "model.safetensors.index.json");
    if (*gguf || (has_safetensors && (!tag[0] || wf_quantize_knows(tag)))) return WEFT_OK;
    if (!tag[0]) *gguf = find_only_model(listing);
    return *gguf ? WEFT_OK : explain_no_match(listing, tag, has_safetensors, err);
}

weft_status hub_choose_file(const hub_file **gguf, const hub_listing *listing, const char *path,
                            weft_error *err) {
    *gguf = hub_listing_find(listing, path);
    if (*gguf && is_model(path)) return WEFT_OK;
    if (*gguf) return wf_fail(err, WEFT_BAD_MODEL, "%s is not a GGUF model, or the first part of one", path);
    char tags[640];
    list_tags(tags, sizeof tags, listing);
    return wf_fail(err, WEFT_BAD_MODEL, "the repo has no file %s%s%s", path,
                   tags[0] ? "; its quants are " : "", tags);
}
