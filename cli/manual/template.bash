# bash completion for {{version}}, made from each command's --help.
# shellcheck shell=bash

_tripline_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "$word")
}

_tripline_value() {
    case $1 in
    choice*) _tripline_offer -W "${1#choice }" ;;
    file) compopt -o default ;;
    folder) compopt -o dirnames ;;
    pid) _tripline_offer -W "$(cd /proc && echo [0-9]*)" ;;
    esac
}

# The command to run, which starts at word $1. The bash-completion package knows its arguments too.
_tripline_command() {
    if declare -F _command_offset >/dev/null; then
        _command_offset "$1"
    else
        compopt -o default
        ((COMP_CWORD > $1)) || [[ $word == */* ]] || _tripline_offer -c
    fi
}

_tripline() {
    local -A options values
{{commands}}
    local word=$2 previous=$3 command=${COMP_WORDS[1]} i
    COMPREPLY=()
    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        _tripline_offer -W "${!options[*]} help --help --version"
        return
    fi
    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- && ${options[$command]-} == *' --' ]]; then
            _tripline_command $((i + 1))
            return
        fi
    done
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    if [[ ${values["$command $previous"]-} ]]; then
        _tripline_value "${values["$command $previous"]}"
    elif [[ $word == -* ]]; then
        _tripline_offer -W "${options[$command]-}"
    else
        compopt -o default
    fi
}

complete -F _tripline tripline
