// The selected function's source and instructions. Picking in the one marks the other.

import { codeOf, heat } from "./code.js";
import { Listing, calleeButtons, notes } from "./listing.js";
import { shortName } from "./names.js";
import { data } from "./session.js";
import { choice, html, nothing, place, useMemo, useState } from "./ui.js";

/** @typedef {import("./code.js").Code} Code */
/** @typedef {import("./code.js").Line} Line */
/** @typedef {import("./code.js").Instruction} Instruction */
/** @typedef {{lines: Line[], instructions: Instruction[]}} Marks each list begins with the one to show */

/** @type {(line: Line) => string} */
const placeOf = line => `${line.file.path.split("/").pop()}:${line.number}`;

/** @type {(line: Line, code: Code) => Marks} */
function marksOfLine(line, code) {
    const instructions = code.instructions.filter(each => each.line === line || each.ownLine === line);
    return { lines: [line], instructions: instructions.sort((a, b) => heat(b) - heat(a)) };
}

/** @type {(instruction: Instruction | undefined) => Marks} */
function marksOfInstruction(instruction) {
    return { lines: [instruction?.line, instruction?.ownLine].flatMap(line => line ?? []), instructions: instruction ? [instruction] : [] };
}

/** @type {(code: Code, marks: Marks, mark: (marks: Marks) => void, select: (fn: Fn) => void) => unknown} */
function source(code, marks, mark, select) {
    /** @type {import("./listing.js").ListingProps<Line>} */
    const props = {
        noun: "line", items: code.lines, whole: code.amount, marked: marks.lines, aim: marks.lines[0],
        pick: line => mark(marksOfLine(line, code)),
        heading: (line, before) => line.file !== before?.file ? line.file.path : line.text !== null && line.number !== before.number + 1 && "⋮",
        cells: line => html`<td class="where">${line.number}</td><td class="text" colspan="2">
            <code>${line.text ?? (line.file.isChanged ? "(changed)" : "")}</code>${calleeButtons(line, select)}${notes(line)}</td>`,
    };
    return place(Listing, props, "source");
}

/** @type {(instruction: Instruction, follow: (address: string) => void) => unknown} */
function spelt({ text, address, jumpsTo, targetName, calls }, follow) {
    const padded = text.replace(/^\S+/, mnemonic => mnemonic.padEnd(7));
    if (!jumpsTo) return html`<code>${padded}</code>${targetName && !calls.length && html`<small>  ${targetName}</small>`}`;
    const go = (/** @type {MouseEvent} */ event) => {
        event.stopPropagation();
        follow(jumpsTo);
    };
    return html`<button class="jump" onClick=${go}><code>${padded}</code> ${parseInt(jumpsTo, 16) > parseInt(address, 16) ? "↓" : "↑"}</button>`;
}

/** @type {(code: Code, marks: Marks, mark: (marks: Marks) => void, select: (fn: Fn) => void) => unknown} */
function instructions(code, marks, mark, select) {
    const targets = new Set(code.instructions.map(each => each.jumpsTo));
    const follow = (/** @type {string} */ address) => mark(marksOfInstruction(code.instructions.find(each => each.address === address)));
    /** @type {import("./listing.js").ListingProps<Instruction>} */
    const props = {
        noun: "instruction", items: code.instructions, whole: code.amount, marked: marks.instructions, aim: marks.instructions[0],
        pick: instruction => mark(marksOfInstruction(instruction)),
        heading: () => false,
        cells: (each, before) => html`<td class="where">${targets.has(each.address) && "› "}0x${each.address}</td>
            <td class="text">${spelt(each, follow)}${calleeButtons(each, select)}${notes(each)}</td>
            <td class="origin" title=${each.line?.text ?? undefined}>${each.line && each.line !== before?.line &&
                `${placeOf(each.line)}${each.inlined ? ` [${shortName(each.inlined, 24)}]` : ""}`}</td>`,
    };
    return place(Listing, props, "instructions");
}

/** @param {{fn: Fn, code: Code, chosen: string, setShown: (shown: string) => void, select: (fn: Fn) => void}} props */
function Annotation({ fn, code, chosen, setShown, select }) {
    const [marks, mark] = useState(() => marksOfInstruction(d3.greatest(code.instructions, each => code.amount ? each.amount : heat(each))));
    const hasBoth = code.lines.length > 0;
    const shown = chosen || (code.lines.some(line => line.text !== null) ? "both" : "instructions");
    return html`<section id="code">
        <div class="bar-row"><h2 title=${fn.name}>${shortName(fn.name, 70)}</h2>
            <div class="controls">${hasBoth && choice([["both", "Both"], ["source", "Source"], ["instructions", "Instructions"]], shown, setShown)}</div></div>
        ${code.remarks.map(({ topic, text, isWarning }) => html`<p class=${isWarning ? "note warning" : "note"}><b>${topic}:</b> ${text}</p>`)}
        ${fn.isFiltered && html`<p class="note warning">The filter dropped some of this function's samples.</p>`}
        <div id="listings">${hasBoth && shown !== "instructions" && source(code, marks, mark, select)}
            ${code.instructions.length > 0 && (!hasBoth || shown !== "source") && instructions(code, marks, mark, select)}</div></section>`;
}

/** @param {import("./address.js").Context} context */
export function CodeView({ selected: fn, select }) {
    const [chosen, setShown] = useState("");
    const code = useMemo(() => fn && codeOf(fn), [fn]);
    if (!fn) return nothing("No function was called or sampled in this session.");
    if (code) return place(Annotation, { fn, code, chosen, setShown, select }, fn.id);
    return nothing(html`${data.code ? "The page has the code of the heaviest functions only." : "The page was written with --no-code."}
        ${" "}For this one, run <code>tripline annotate -s ${data.session.id} id:${fn.id}</code>`);
}
