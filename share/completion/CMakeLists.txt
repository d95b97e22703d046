# bash-completion loads a file by the name of the command.
foreach(program mpianalyze mpirecord mpirecordd)
    install(FILES mpianalyze.bash DESTINATION share/bash-completion/completions RENAME ${program})
endforeach()
