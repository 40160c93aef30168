// Which of a repo's cached files belong to which model. `weft list` shows this, and `weft rm` removes it.
#pragma once

#include "hub/repo.h"

#include <jansson.h>

// In place of a tag, for the downloads that were cut short. No tag that a user gives has a space.
#define HUB_UNFINISHED " (unfinished downloads)"

typedef struct {
    hub_repo repo;
    json_t *models; // for each tag, which is empty for safetensors, an object whose keys are its files' paths
} hub_survey;

// Release `models` after a failure too.
weft_status hub_find_models(hub_survey *s, const char *spec, weft_error *err);
// As the user sees it.
weft_status hub_model_name(char out[PATH_MAX], const hub_survey *s, const char *tag, weft_error *err);
// Each blob counts once, however many revisions share it.
uint64_t hub_model_size(json_t *files);
