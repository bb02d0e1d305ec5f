// Who calls whom.

import { data, exactCalls, functionById, once, records } from "./session.js";

export const arcKinds = records(data.arcKinds);

const arcs = once(() => records(data.arcs).sort((a, b) => b.amount - a.amount || b.calls - a.calls));
const byCaller = once(() => d3.group(arcs(), arc => arc.caller));
const byCallee = once(() => d3.group(arcs(), arc => arc.callee));
const jumpers = new Map(records(data.jumpers).map(({ id, total }) => [id, total]));

/** @type {(fn: Fn) => Arc[]} */
export const arcsInto = fn => byCallee().get(fn.id) ?? [];
/** @type {(fn: Fn) => Arc[]} */
export const arcsOutOf = fn => byCaller().get(fn.id) ?? [];
/** @type {(fn: Fn) => number} */
export const totalWithJumps = fn => jumpers.get(fn.id) ?? fn.total;

/** @param {Arc} arc */
export function hasExactCalls(arc) {
    const callee = functionById.get(arc.callee);
    return arcKinds[arc.kind].isCounted && callee !== undefined && !Number.isNaN(exactCalls(callee));
}

/**
 * The exact calls from the one to the other, or NaN. Tail jumps are left out, as they leave no frame of the jumper.
 * @param {Fn} caller
 * @param {Fn} callee
 */
export function edgeCalls(caller, callee) {
    const direct = arcsOutOf(caller).filter(arc =>
        arc.callee === callee.id && ["call", "either"].includes(arcKinds[arc.kind].key) && hasExactCalls(arc));
    return direct.length ? d3.sum(direct, arc => arc.calls) : NaN;
}
