# Reads each command's --help, after a line "@command NAME SUMMARY". Then prints the template, with {{version}}
# replaced, and with print_commands() of man.awk, bash.awk or zsh.awk called at the line {{commands}}.
#
# A help text is a row of blocks, and the indentation tells which:
#   usage      "usage: tripline ...", and the indented lines below it
#   heading    a few words and a colon, at the margin
#   text       any other paragraph at the margin
#   item       "  TERM  what it means", perhaps continued further in. A term that starts with - is an option
#   example    from the first "  tripline ..." to the end of its paragraph
# Options also come from the usage, and from a paragraph "As in 'tripline COMMAND --help': --this, --that".
#
# For command c of `commands`: name[c], summary[c], runs_command[c], and
#   for block b of blocks[c]:    kind[c, b], term[c, b], text[c, b]
#   for option o of options[c]:  flag[c, o], value[c, o] (its placeholder, or ""), meaning[c, o], choices[c, o]

function trim(words) {
    sub(/^ +/, "", words)
    return words
}

function open_block(new_kind, new_term, new_text) {
    current = commands SUBSEP (++blocks[commands])
    kind[current] = open_kind = new_kind
    term[current] = new_term
    text[current] = new_text
}

# A term ends at two spaces. One that fills its column, as "--durations [FUNC]" does, ends at the prose.
function term_length(line) {
    if (match(line, /  /) || match(line, / [a-z]+ /))
        return RSTART - 1
    return length(line)
}

function open_item(line) {
    open_block("item", substr(line, 1, term_length(line)), trim(substr(line, term_length(line) + 1)))
}

/^@command / {
    name[++commands] = $2
    number[$2] = commands
    summary[commands] = substr($0, length($1 $2) + 3)
    open_kind = ""
    next
}
/^$/                                       { open_kind = ""; next }
/^usage: /                                 { open_block("usage", "", substr($0, 8)); next }
/^ / && open_kind == "usage"               { open_block("usage", "", trim($0)); next }
/^ / && open_kind == "example"             { text[current] = text[current] "\n" substr($0, 3); next }
/^  tripline /                             { open_block("example", "", substr($0, 3)); next }
/^  [^ ]/                                  { open_item(trim($0)); next }
/^ / && open_kind == "item"                { text[current] = trim(text[current] " " trim($0)); next }
/^[A-Za-z ]+:$/ && open_kind == ""         { open_block("heading", "", substr($0, 1, length($0) - 1)); next }
open_kind == "text"                        { text[current] = text[current] " " trim($0); next }
                                           { open_block("text", "", trim($0)) }

# The words of "a|b", or of a meaning that starts as "a, b or c; d or e".
function listed_choices(placeholder, about,    parts, count, i, words) {
    if (placeholder ~ /^[a-z|]+$/) {
        gsub(/\|/, " ", placeholder)
        return placeholder
    }
    count = split(about, parts, /; /)
    for (i = 1; i <= count && parts[i] ~ /^[a-z-]+(, [a-z-]+)* or [a-z-]+$/; i++)
        words = words " " parts[i]
    gsub(/, | or /, " ", words)
    return trim(words)
}

# The terms under the heading "formats", for the placeholder FORMAT.
function headed_choices(c, placeholder,    b, is_under, words) {
    for (b = 1; b <= blocks[c]; b++)
        if (kind[c, b] != "item")
            is_under = kind[c, b] == "heading" && text[c, b] == tolower(placeholder) "s"
        else if (is_under && term[c, b] !~ /^-/)
            words = words " " term[c, b]
    return trim(words)
}

function add_option(c, new_flag, placeholder, about,    o) {
    if ((c, new_flag) in option_number)
        return
    o = option_number[c, new_flag] = ++options[c]
    flag[c, o] = new_flag
    value[c, o] = placeholder
    meaning[c, o] = about
    choices[c, o] = listed_choices(placeholder, about) headed_choices(c, placeholder)
}

function add_item(c, item, about,    words, count, i, placeholder) {
    count = split(item, words, /,? /)
    if (words[count] !~ /^-/)
        placeholder = words[count--]
    for (i = 1; i <= count; i++)
        add_option(c, words[i], placeholder, about)
}

function add_from_usage(c, usage,    found) {
    if (usage ~ /-- COMMAND/)
        runs_command[c] = 1
    while (match(usage, /[ [(]--?[a-zA-Z][a-z-]*( [A-Z]+| [a-z]+\|[a-z|]+)?/)) {
        found = substr(usage, RSTART + 1, RLENGTH - 1)
        usage = substr(usage, RSTART + RLENGTH)
        add_item(c, found, "")
    }
}

function add_borrowed(c, paragraph,    words, count, i, lender, o) {
    count = split(paragraph, words, /[ ,.]+/)
    lender = number[words[4]]
    for (i = 6; i <= count; i++)
        if ((lender, words[i]) in option_number) {
            o = option_number[lender, words[i]]
            add_option(c, words[i], value[lender, o], meaning[lender, o])
        }
}

function find_options(    c, b) {
    for (c = 1; c <= commands; c++)
        for (b = 1; b <= blocks[c]; b++)
            if (kind[c, b] == "item" && term[c, b] ~ /^-/)
                add_item(c, term[c, b], text[c, b])
    for (c = 1; c <= commands; c++) {
        for (b = 1; b <= blocks[c]; b++)
            if (kind[c, b] == "usage")
                add_from_usage(c, text[c, b])
            else if (text[c, b] ~ /^As in 'tripline [a-z]+ --help':/)
                add_borrowed(c, text[c, b])
        add_option(c, "--help", "", "explain this command")
    }
}

# What a shell can offer as the option's value: none, optional, choice, file, folder, pid or other.
function value_kind(c, o) {
    if (value[c, o] == "")         return "none"
    if (value[c, o] ~ /^\[/)       return "optional"
    if (choices[c, o] != "")       return "choice"
    if (value[c, o] ~ /^(FILE|OUT)$/) return "file"
    if (value[c, o] == "FOLDER")   return "folder"
    return value[c, o] == "PID" ? "pid" : "other"
}

END {
    find_options()
    while ((getline line <template) > 0) {
        sub(/[{][{]version[}][}]/, version, line)
        if (line == "{{commands}}")
            print_commands()
        else
            print line
    }
}
