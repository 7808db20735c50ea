# Completion for optpipe. Its words come from the command's own --help and listings.
# shellcheck shell=bash

_optpipe() {
    local word=$2 previous=$3 subcommands words
    subcommands=$("$1" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p')
    case $previous in
    --pipeline) words="minimal exact default aggressive" ;;
    --target) words="onnx onnxruntime embedded" ;;
    --external-data) words="auto always never reuse" ;;
    --passes | --skip | --explain) words=$("$1" passes | sed -n 's/^\([a-z0-9-]*\), version.*/\1/p') ;;
    ops) words=$("$1" ops | cut -d' ' -f1) ;;
    *)
        if [[ $word == -* ]]; then
            # shellcheck disable=SC2046 # there may be no subcommand
            words=$("$1" $(grep -xF -- "${COMP_WORDS[1]}" <<<"$subcommands") --help | grep -o -- '--[a-z-]*')
        elif ((COMP_CWORD == 1)); then
            words=$subcommands
        fi
        ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _optpipe optpipe
