# shellcheck shell=bash
# Completion for icefence and icefence-catalog. The words come from the program's own --help.
_icefence() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local commands command='' word words help
    commands=$("$1" --help 2>/dev/null | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p')
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ -z $command && -n $word && $'\n'$commands$'\n' == *$'\n'"$word"$'\n'* ]]; then
            command=$word
        fi
    done
    help=$("$1" ${command:+"$command"} --help 2>/dev/null)

    COMPREPLY=()
    if [[ $previous == --config || $help == *$'\n'"  $previous "[A-Z]* ]]; then
        return # an option's value: leave it to file names
    elif [[ $current == -* ]]; then
        words="$(sed -n 's/^  \(--[a-z0-9-]*\).*/\1/p' <<<"$help" | grep -vx -e --help) --help"
    elif [[ -z $command ]]; then
        words=$commands
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _icefence icefence icefence-catalog
