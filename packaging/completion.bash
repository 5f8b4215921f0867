# Completion for hutch. Every word that it offers comes from the program's own help.
# shellcheck shell=bash

_hutch() {
    local program=${1/#\~\//$HOME/} word=$2 previous=$3 help words
    COMPREPLY=()

    if ((COMP_CWORD == 1)); then
        words="--help --version $("$program" --help | sed -n 's/^  \([a-z][a-z-]*\) .*/\1/p')"
    elif ! help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null); then
        return 0
    elif [[ $previous == = ]] || _hutch_takes_value "$help" "$previous"; then
        return 0
    elif [[ $word == -* ]]; then
        words="--help $(sed -En '/^Options:/,$s/^  (-., |    )(--[a-z0-9-]+).*/\2/p' <<<"$help")"
    elif _hutch_lacks_operand "$help"; then
        # In the line of usage, what is in lower case is typed as it stands.
        words=$(sed -n '1s/.*\[OPTION\]\.\.\.//p' <<<"$help" | grep -oE '\b[a-z][a-z-]*\b')
    fi
    mapfile -t COMPREPLY < <(compgen -W "${words-}" -- "$word")
}

_hutch_takes_value() {
    [[ $2 =~ ^--?[a-z0-9-]+$ ]] && grep -qE -- "^ +(-., )?$2(, --[a-z-]+)? (TEXT|N )" <<<"$1"
}

_hutch_lacks_operand() {
    local i
    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == = ]]; then
            ((i++))
        elif [[ ${COMP_WORDS[i]} != -* ]] && ! _hutch_takes_value "$1" "${COMP_WORDS[i - 1]}"; then
            return 1
        fi
    done
}

complete -o default -F _hutch hutch
