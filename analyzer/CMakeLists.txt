find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Boost REQUIRED COMPONENTS program_options)
find_package(HDF5 REQUIRED COMPONENTS C)

mpianalyze_module(analyzer
    analysis.cpp
    clocks/alignment.cpp
    clocks/clocks.cpp
    clocks/domains.cpp
    clocks/evidence.cpp
    clocks/export.cpp
    clocks/links.cpp
    clocks/tcp.cpp
    compare/compare.cpp
    compare/digest.cpp
    compare/law.cpp
    compare/scaling.cpp
    delay/activity.cpp
    delay/comparison.cpp
    delay/costs.cpp
    delay/delay.cpp
    delay/wait_states.cpp
    efficiency/efficiency.cpp
    endings/blockages.cpp
    endings/deadlock.cpp
    endings/endings.cpp
    findings/catalogue.cpp
    findings/inquiry.cpp
    findings/kernel_stall.cpp
    findings/patterns/deadlock.cpp
    findings/patterns/kernel_work.cpp
    findings/patterns/late_receivers.cpp
    findings/patterns/load_imbalance.cpp
    findings/patterns/openmp.cpp
    findings/patterns/polling.cpp
    findings/patterns/preemption.cpp
    findings/patterns/serialization.cpp
    findings/patterns/slow_calls.cpp
    findings/patterns/slow_node.cpp
    findings/patterns/tiny_messages.cpp
    findings/patterns/unexpected_queue.cpp
    findings/patterns/wrong_order.cpp
    findings/samples.cpp
    kernel/kernel.cpp
    kernel/path_causes.cpp
    kernel/report.cpp
    kernel/states.cpp
    match/collectives.cpp
    match/messages.cpp
    match/teams.cpp
    model/anomalies.cpp
    model/definitions.cpp
    model/trace.cpp
    mpit/held_sends.cpp
    mpit/library.cpp
    mpit/queue_growth.cpp
    mpit/report.cpp
    mpit/route.cpp
    mpit/settings.cpp
    path/critical_path.cpp
    plugins/collector.cpp
    plugins/host.cpp
    plugins/plugins.cpp
    plugins/reader.cpp
    plugins/records.cpp
    plugins/report.cpp
    predict/dependencies.cpp
    predict/pace.cpp
    predict/predict.cpp
    probes/probes.cpp
    profile/counter_samples.cpp
    profile/profile.cpp
    profile/summary.cpp
    read/archive.cpp
    read/declarations.cpp
    read/limits.cpp
    read/location.cpp
    read/operations.cpp
    read/read.cpp
    read/record_file.cpp
    read/team_reader.cpp
    read/thread_reader.cpp
    read/timeline_builder.cpp
    report/clocks.cpp
    report/assessment.cpp
    report/forecasts.cpp
    report/json.cpp
    report/json_writer.cpp
    report/text.cpp
    report/wording.cpp
    store/column.cpp
    store/store.cpp
    symbols/module.cpp
    symbols/symbols.cpp
    team/mail.cpp
    team/team.cpp
    team/transport.cpp
    threads/report.cpp
    threads/threads.cpp
    traffic/traffic.cpp
    waits/rules.cpp
    waits/settle.cpp
    waits/thread_rules.cpp
    waits/waits.cpp
    watch/diagnosis.cpp
    watch/follower.cpp
    watch/job.cpp
    watch/json.cpp
    watch/screen.cpp
    watch/terminal.cpp
    watch/whereabouts.cpp)
target_link_libraries(analyzer
    PUBLIC clocksync otf2writer support fmt::fmt Threads::Threads
    PRIVATE public_headers Boost::headers DW::DW nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
# The times of a damaged trace can be anything. Their sums may be nonsense, but must not be undefined.
target_compile_options(analyzer PUBLIC -fwrapv)

target_include_directories(public_headers INTERFACE include)
install(DIRECTORY include/ DESTINATION include)

include(Otf2Records)
mpianalyze_list_otf2_records("${CMAKE_CURRENT_BINARY_DIR}/generated/otf2_records.hpp")
set_source_files_properties(clocks/export.cpp PROPERTIES INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}/generated")

add_subdirectory(html)

add_executable(mpianalyze
    cli/command.cpp
    cli/export_command.cpp
    cli/forecast_commands.cpp
    cli/main.cpp
    cli/outputs.cpp
    cli/page_options.cpp
    cli/probe_command.cpp
    cli/report_command.cpp
    cli/session.cpp
    cli/temporary_directory.cpp
    cli/watch_command.cpp
    report/hdf5.cpp
    report/perfetto.cpp)
mpianalyze_compile_by_folder(mpianalyze)
target_link_libraries(mpianalyze PRIVATE analyzer analyzer-html probes Boost::program_options HDF5::HDF5)
set_source_files_properties(cli/main.cpp PROPERTIES COMPILE_DEFINITIONS "MPIANALYZE_VERSION=\"${PROJECT_VERSION}\"")
if(TARGET mpirecord-probe-helper)
    add_dependencies(mpianalyze mpirecord-probe-helper)
endif()
install(TARGETS mpianalyze RUNTIME DESTINATION bin)

foreach(mpi IN LISTS MPI_LIBRARIES_FOUND)
    add_library(mpianalyze-${mpi} MODULE team/mpi_transport.cpp)
    mpianalyze_expose_headers(mpianalyze-${mpi} PRIVATE)
    target_link_libraries(mpianalyze-${mpi} PRIVATE mpi::${mpi})
    add_dependencies(mpianalyze mpianalyze-${mpi})
    install(TARGETS mpianalyze-${mpi} LIBRARY DESTINATION lib)
endforeach()
