# Bash completion for topogate. It asks the binary's --help, so it is never out of date.
# In zsh: autoload bashcompinit && bashcompinit, then source this file.
# shellcheck shell=bash

_topogate() {
    local program=${COMP_WORDS[0]} command=${COMP_WORDS[1]} choices
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    if ((COMP_CWORD == 1)); then
        choices="--help --version $("$program" --help | sed -n 's/^  \([a-z]\{1,\}\) .*/\1/p')"
    elif [[ $word == -* ]]; then
        choices=$("$program" "$command" --help 2>/dev/null | sed -En 's/^ +(-., )?(--[a-z-]+).*/\2/p')
    elif [[ $previous == -o || $previous == --output ]]; then
        choices=$("$program" "$command" --help 2>/dev/null | sed -n 's/^  -o, .*: //p' | tr -d ,)
    else
        return 0 # file names, by -o default
    fi
    # shellcheck disable=SC2207 # the words hold no spaces, and zsh has no mapfile
    COMPREPLY=($(compgen -W "$choices" -- "$word"))
}

complete -o default -F _topogate topogate
