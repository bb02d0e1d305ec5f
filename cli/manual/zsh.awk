# The tables of zsh's completion.

function quoted(words) {
    gsub(/'/, "'\"'\"'", words)
    return "'" words "'"
}

function escaped(words) {
    gsub(/\[|\]|:/, "\\\\&", words)
    return words
}

function specification(c, o,    offer, action) {
    offer = value_kind(c, o)
    action = offer == "choice" ? "(" choices[c, o] ")" : offer in ACTION ? ACTION[offer] : " "
    return "*" flag[c, o] (offer != "none" && flag[c, o] ~ /^--/ ? "=" : "") "[" escaped(meaning[c, o]) "]" \
        (offer == "none" ? "" : (offer == "optional" ? "::" : ":") escaped(value[c, o]) ":" action)
}

function print_commands(    c, o) {
    ACTION["file"] = "_files"; ACTION["folder"] = "_files -/"; ACTION["pid"] = "_pids"
    for (c = 1; c <= commands; c++) {
        print "subcommands+=(" quoted(name[c] ":" summary[c]) ")"
        print "[[ $words[2] == " name[c] " ]] && runs_command=" (runs_command[c] + 0) " specifications=("
        for (o = 1; o <= options[c]; o++)
            print "    " quoted(specification(c, o))
        print ")"
    }
}
