#compdef tripline
# zsh completion for {{version}}, made from each command's --help.

local -a subcommands specifications
local -i runs_command dashes=$words[(i)--]
{{commands}}

if (( CURRENT == 2 )) || [[ $words[2] == help ]]; then
    subcommands+=('help:explain a command' '--help:list the commands' '--version:print the version')
    _describe command subcommands
elif (( runs_command && dashes < CURRENT )); then
    shift $dashes words
    (( CURRENT -= dashes ))
    _normal
else
    shift words
    (( CURRENT-- ))
    _arguments $specifications '*:file:_files'
fi
