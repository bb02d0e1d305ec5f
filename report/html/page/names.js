// Names of functions, where room is short.

/** The width of a character of the fixed font, at 11 and at 12 pixels. */
export const CHARACTER = { small: 6.7, usual: 7.3 };

// Go's scopes end in a slash or a dot. A dot also starts a compiler's suffix, or is part of a library's name.
const SCOPE_END = /::|(?<!operator)\/|\.(?=[A-Za-z_(])(?!(?:abi0|cold|constprop|func\d+|isra|llvm|lto_priv|part|so)\b)/g;
const RETURN_TYPE = /^[^(]*(?<!operator) (?=[^ (]*<…>\()/;

/**
 * Empties the outermost template arguments and parameters. A bracket that opens the name or one of its parts, as in
 * Rust's "<T as Trait>::f" or Go's "pkg.(*T).f", holds the subject and stays.
 * @param {string} name
 */
function withoutArguments(name) {
    let result = "";
    let depth = 0;
    for (const [piece] of name.matchAll(/operator(?:\(\)|[<>=-]+)|->|[^]/g)) {
        const opens = (piece === "<" || piece === "(") && (depth > 0 || !/^$|[.: ]$/.test(result.slice(-1)));
        if ((piece === ">" || piece === ")") && depth > 0) depth--;
        if (depth === 0) result += opens ? `${piece}…` : piece;
        if (opens) depth++;
    }
    return result;
}

/**
 * Gives up arguments and a template's return type first, then outer namespaces, then the end.
 * @param {string} name
 * @param {number} room in characters
 */
export function shortName(name, room) {
    if (name.length <= room) return name;
    let text = withoutArguments(name.replaceAll("(anonymous namespace)::", "")).replace(RETURN_TYPE, "");
    if (text.length > room) text = text.replace(/\(…\)( const)?| \[clone [^\]]*\]/g, "").replaceAll("<…>", "");
    const whole = text;
    for (const { 0: mark, index = 0 } of whole.matchAll(SCOPE_END))
        if (text.length > room) text = `…${whole.slice(index + mark.length)}`;
    return text.length > room ? `${text.slice(0, Math.max(room - 1, 0))}…` : text;
}
