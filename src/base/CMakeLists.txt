if(APPLE)
  set(system darwin)
else()
  set(system linux)
endif()
weft_layer(base SOURCES cpu.c elementary.c error.c float_mode.c memory.c os_${system}.c pool.c topology.c
           USES Threads::Threads m)
