# The commands in tripline(1).

# Text that roff prints as it is, so that it can be copied into a shell.
function roff(words,    result, i, letter) {
    gsub(/…/, "...", words)
    for (i = 1; i <= length(words); i++) {
        letter = substr(words, i, 1)
        result = result (letter in ESCAPED ? ESCAPED[letter] : letter)
    }
    return result ~ /^\./ ? "\\&" result : result
}

function print_block(c, b,    words) {
    words = roff(text[c, b])
    if (kind[c, b] == "usage")
        print (b > 1 ? ".br\n" : "") "\\fB" words "\\fR"
    else if (kind[c, b] == "heading")
        print ".PP\n\\fI" toupper(substr(words, 1, 1)) substr(words, 2) "\\fR"
    else if (kind[c, b] == "item")
        print ".TP\n\\fB" roff(term[c, b]) "\\fR\n" words
    else if (kind[c, b] == "example")
        print ".PP\n.EX\n" words "\n.EE"
    else
        print ".PP\n" words
}

function print_commands(    c, b) {
    ESCAPED["\\"] = "\\e"; ESCAPED["-"] = "\\-"; ESCAPED["'"] = "\\(aq"; ESCAPED["\n"] = "\n\\&"
    ESCAPED["`"] = "\\(ga"; ESCAPED["~"] = "\\(ti"; ESCAPED["^"] = "\\(ha"
    for (c = 1; c <= commands; c++)
        print ".TP 11\n.B " name[c] "\n" roff(summary[c])
    for (c = 1; c <= commands; c++) {
        print ".SH TRIPLINE " toupper(name[c])
        for (b = 1; b <= blocks[c]; b++)
            print_block(c, b)
    }
}
