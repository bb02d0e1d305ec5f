// What the search box means.

/**
 * Whether the pieces come in the text, in order.
 * @param {string} text
 * @param {string[]} pieces
 */
function hasPieces(text, pieces) {
    const lowered = text.toLowerCase();
    let at = 0;
    return pieces.every(piece => {
        const found = lowered.indexOf(piece, at);
        at = found + piece.length;
        return found >= 0;
    });
}

/**
 * Every word must match. A word is part of a name, in which * stands for anything, and may end in @MODULE.
 * @param {string} query
 * @returns {((name: string, module: string) => boolean) | null} null for an empty query
 */
export function matcher(query) {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean).map(word => {
        const [name, module = ""] = word.split(/@(?=[^@]*$)/);
        return { word, name: name.split("*"), module: module.split("*") };
    });
    if (!words.length) return null;
    return (name, module) => words.every(each =>
        (hasPieces(name, each.name) && hasPieces(module, each.module)) || hasPieces(name, [each.word]));
}
