# Completes mpianalyze, mpirecord and mpirecordd, in bash, and in zsh after bashcompinit.
# Commands and options are read from the program's --help. Where nothing is offered, the shell offers files.

# usage: _mpianalyze_offer WORD CHOICE...   Completes the last item of a comma-separated word.
_mpianalyze_offer() {
    local word=$1 choice before=''
    shift
    [[ $word == *,* ]] && before=${word%,*},
    for choice; do
        [[ $before$choice == "$word"* ]] && COMPREPLY+=("$before$choice")
    done
    return 0
}

# usage: _mpianalyze_offer_lines WORD LINES
_mpianalyze_offer_lines() {
    local line
    while IFS= read -r line; do
        [[ -z $line ]] || _mpianalyze_offer "$1" "$line"
    done <<<"$2"
}

# usage: _mpianalyze_takes_value HELP OPTION
_mpianalyze_takes_value() {
    [[ $2 == -* ]] && [[ $2 == -[oj] || $1 == *"  $2 "[A-Z]* || $1 == *"[ $2 ] "[A-Z]* ]]
}

_mpianalyze() {
    local program=${COMP_WORDS[0]} word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]}
    local name=${program##*/} help verbs index
    COMPREPLY=()
    [[ $program == \~/* ]] && program=$HOME/${program#*/}
    help=$("$program" --help 2>/dev/null) || return 0
    verbs=$(sed -n 's/^  mpianalyze \([a-z][a-z]*\) .*/\1/p' <<<"$help")
    if ((COMP_CWORD > 1)) && [[ -n $verbs && $'\n'$verbs$'\n' == *$'\n'"${COMP_WORDS[1]}"$'\n'* ]]; then
        help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null)
    fi

    # The words after the recorded program are that program's own.
    if [[ $name == mpirecord ]]; then
        for ((index = 1; index < COMP_CWORD; ++index)); do
            [[ ${COMP_WORDS[index]} == [-=:]* || ${COMP_WORDS[index - 1]} == [=:] ]] ||
                _mpianalyze_takes_value "$help" "${COMP_WORDS[index - 1]}" || return 0
        done
    fi

    # Bash splits --option=value into three words.
    [[ $word == = ]] && word=''
    [[ $option == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}
    if _mpianalyze_takes_value "$help" "$option"; then
        case $option in
        --kernel) _mpianalyze_offer "$word" default all none sched faults samples wakeups irq syscalls block tcp ;;
        --allow) _mpianalyze_offer "$word" all wakeups irq syscalls block tcp ;;
        --action) _mpianalyze_offer "$word" count time counters ;;
        --format) _mpianalyze_offer "$word" table csv json arrays ;;
        --sync) _mpianalyze_offer "$word" auto hull regression recorded none ;;
        --sync-from) _mpianalyze_offer "$word" messages collectives exchange tcp ;;
        --exclude | --include)
            _mpianalyze_offer_lines "$word" "$(sed -n 's/^Classes of MPI calls: //p' <<<"$help" | tr ' ' '\n')"
            ;;
        esac
    elif [[ $word == -* ]]; then
        _mpianalyze_offer_lines "$word" "$(grep -oE '^  (-. \[ )?--[a-z0-9-]+(, --[a-z0-9-]+)*' <<<"$help" |
            grep -oE -e '--[a-z0-9-]+')"
    elif [[ $name == mpirecord && -n $word && $word != */* ]]; then
        _mpianalyze_offer_lines "$word" "$(compgen -c -- "$word")"
    elif ((COMP_CWORD == 1)) && [[ -n $verbs ]]; then
        _mpianalyze_offer_lines "$word" "$verbs"
        # A trace may begin as a command does.
        ((${#COMPREPLY[@]} == 0)) || compopt -o plusdirs 2>/dev/null
    elif ((COMP_CWORD == 3)) && [[ ${COMP_WORDS[1]} == probe ]]; then
        _mpianalyze_offer "$word" add remove list status
    fi
    return 0
}

complete -o default -F _mpianalyze mpianalyze mpirecord mpirecordd
