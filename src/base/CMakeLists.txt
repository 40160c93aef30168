weft_layer(base SOURCES elementary.c error.c float_mode.c memory.c pool.c topology.c
           USES Threads::Threads m)
