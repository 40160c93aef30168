#include "hub/folder.h"

#include "base/size.h"
#include "format/hf/config.h"
#include "hub/fetch.h"

static weft_status name_shards(const char *folder, hub_name_fn each, void *user, weft_error *err) {
    json_t *index;
    WF_TRY(wf_hf_load_object(&index, folder, HUB_INDEX, err));
    json_t *shards = json_object_get(index, "weight_map");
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
    static const char *const OPTIONAL[] = {"generation_config.json",
                                           "tokenizer_config.json",
                                           "special_tokens_map.json",
                                           "added_tokens.json",
                                           "chat_template.jinja",
                                           "chat_template.json",
                                           "modules.json",
                                           "embedding_config.json",
                                           "1_Pooling/config.json",
                                           "sentence_bert_config.json",
                                           "config_sentence_transformers.json"};
    WF_TRY(each(user, "config.json", err));
    WF_TRY(each(user, "tokenizer.json", err));
    for (size_t i = 0; i < WF_COUNT(OPTIONAL); i++)
        if (hub_listing_find(listing, OPTIONAL[i])) WF_TRY(each(user, OPTIONAL[i], err));
    if (hub_listing_find(listing, HUB_WEIGHTS)) return each(user, HUB_WEIGHTS, err);
    char path[PATH_MAX];
    WF_TRY(each(user, HUB_INDEX, err));
    WF_TRY(hub_snapshot_path(path, repo, listing->commit, "", err));
    return name_shards(path, each, user, err);
}
