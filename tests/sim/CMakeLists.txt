file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(sim_objects OBJECT ${sources})
target_link_libraries(sim_objects PUBLIC icefence_server)
add_executable(icefence-sim)
target_link_libraries(icefence-sim PRIVATE sim_objects)

# A sanitizer makes every seed several times slower, and every small allocation a step of its own.
if(ICEFENCE_SANITIZE)
  add_test(NAME simulation COMMAND icefence-sim seeds 1 300)
  add_test(NAME fault-sweeps COMMAND icefence-sim sweep 101)
else()
  add_test(NAME simulation COMMAND icefence-sim seeds 1 2000)
  # In this one, the journal cannot record that an attempt is over.
  add_test(NAME simulation-unrecorded-refusal COMMAND icefence-sim seeds 656158 1)
  add_test(NAME simulation-replays COMMAND icefence-sim replays 1 100)
  add_test(NAME fault-sweeps COMMAND icefence-sim sweep)
endif()
