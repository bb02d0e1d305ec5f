// A function's source lines and instructions, each with its figures.

import { data, records } from "./session.js";

/**
 * What a line and an instruction both have.
 * @typedef {object} Figures
 * @property {number} samples
 * @property {number} amount
 * @property {number} calleeSamples
 * @property {number} inlinedSamples in the code that was inlined at a line
 * @property {SiteCalls[]} calls
 * @property {ExactCount} [exact]
 */
/** @typedef {Figures & {file: SourceFile, number: number, text: string | null}} Line */
/** @typedef {Figures & Partial<Remarkable> & {address: string, text: string, line?: Line, ownLine?: Line}} Instruction */
/** @typedef {{remarks: SummaryLine[], lines: Line[], instructions: Instruction[], amount: number}} Code */

/** @returns {Figures} */
const noFigures = () => ({ samples: 0, amount: 0, calleeSamples: 0, inlinedSamples: 0, calls: [] });

/** @type {(sum: Figures, more: Figures) => void} */
function add(sum, more) {
    sum.samples += more.samples;
    sum.amount += more.amount;
    sum.calleeSamples += more.calleeSamples;
    sum.calls.push(...more.calls);
}

/**
 * @param {Fn} fn
 * @returns {Code | undefined}
 */
export function codeOf(fn) {
    const stored = data.code?.find(each => each.id === fn.id);
    if (!stored) return undefined;
    const files = records(stored.files);
    const lines = records(stored.lines).map(line => ({ ...line, ...noFigures(), file: files[line.file] }));
    /** @type {Instruction[]} */
    const instructions = records(stored.instructions).map(each =>
        ({ ...each, ...noFigures(), line: lines[each.line], ownLine: lines[each.ownLine] }));
    for (const facts of [...records(stored.remarkable), ...records(stored.weights)]) Object.assign(instructions[facts.at], facts);
    for (const calls of records(stored.calls)) instructions[calls.at].calls.push(calls);
    for (const exact of records(stored.counts)) instructions[exact.at].exact = exact;
    for (const exact of records(stored.lineCounts)) lines[exact.at].exact = exact;
    for (const each of instructions) {
        if (each.line) add(each.line, each);
        if (each.ownLine && each.ownLine !== each.line) each.ownLine.inlinedSamples += each.samples;
    }
    return { remarks: records(stored.remarks), lines, instructions, amount: d3.sum(instructions, each => each.amount) };
}

/**
 * One sum for each callee, the most calls first.
 * @param {SiteCalls[]} sites
 * @returns {SiteCalls[]}
 */
export function byCallee(sites) {
    return [...d3.group(sites, site => site.callee).values()]
        .map(same => ({ ...same[0], calls: d3.sum(same, site => site.calls), isRoundabout: same.some(site => site.isRoundabout) }))
        .sort((a, b) => b.calls - a.calls);
}

/** @param {Figures} figures */
export function heat({ samples, calleeSamples, inlinedSamples }) {
    return samples + calleeSamples + inlinedSamples;
}
