// Evaluated prompts on disk.
#pragma once

typedef struct wf_disk_cache wf_disk_cache;
