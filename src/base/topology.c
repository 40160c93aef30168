#include "base/topology.h"

#include <unistd.h>

size_t wf_usable_cpu_count(void) { return (size_t)sysconf(_SC_NPROCESSORS_ONLN); }
size_t wf_default_thread_count(void) { return wf_usable_cpu_count(); }
