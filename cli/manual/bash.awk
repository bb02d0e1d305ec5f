# The tables of bash's completion.

function print_command(c,    o, flags, offer) {
    for (o = 1; o <= options[c]; o++) {
        flags = flags " " flag[c, o]
        offer = value_kind(c, o)
        if (offer != "none" && offer != "optional")
            printf "    values['%s %s']='%s'\n", name[c], flag[c, o], offer (offer == "choice" ? " " choices[c, o] : "")
    }
    printf "    options[%s]='%s'\n", name[c], trim(flags) (runs_command[c] ? " --" : "")
}

function print_commands(    c) {
    for (c = 1; c <= commands; c++)
        print_command(c)
}
