if(APPLE)
  set(system darwin)
else()
  set(system linux)
endif()

option(WEFT_NUMA "Place weights and threads on NUMA nodes, if hwloc is installed" ON)
set(numa absent)
if(WEFT_NUMA AND NOT APPLE)
  pkg_check_modules(HWLOC IMPORTED_TARGET GLOBAL hwloc>=2.1)
  if(HWLOC_FOUND)
    set(numa hwloc)
    set(numa_library PkgConfig::HWLOC)
  endif()
endif()

weft_layer(base SOURCES counter.c cpu.c crew.c elementary.c error.c float_mode.c memory.c numa_${numa}.c
                        os_${system}.c pool.c topology.c
           USES Threads::Threads ${numa_library} m)
