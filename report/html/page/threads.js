// What each thread did, and when.

import { data, exactCalls, once, records, session } from "./session.js";

/** @typedef {Thread & {label: string, slices: Slice[], samples: number, amount: number}} Lane */

export const slices = once(() => records(data.slices));
export const sliceCount = once(() =>
    Math.max(Math.ceil(session.duration / data.sliceLength), 1 + (d3.max(slices(), each => each.slice) ?? 0)));

/** @type {(some: Slice[]) => {samples: number, amount: number}} */
export const weigh = some => ({ samples: d3.sum(some, each => each.samples), amount: d3.sum(some, each => each.amount) });

/**
 * The threads that ran, the busiest first.
 * @type {() => Lane[]}
 */
export const lanes = once(() => {
    const byThread = d3.group(slices(), each => each.thread);
    return records(data.threads).map(thread => {
        const own = byThread.get(thread.id) ?? [];
        const label = thread.tid === null ? `all threads of ${thread.pid}` : `${thread.name} ${thread.tid}`;
        return { ...thread, label, slices: own, ...weigh(own) };
    }).filter(lane => lane.samples || lane.calls).sort((a, b) => b.amount - a.amount || (b.calls ?? 0) - (a.calls ?? 0));
});

const callsByFunction = once(() => d3.group(records(data.threadCalls), each => each.holder));

/**
 * The function's exact calls in the thread, or NaN.
 * @param {Fn} fn
 * @param {Lane} lane
 */
export function callsIn(fn, lane) {
    const rows = callsByFunction().get(fn.id);
    if (lane.calls === null || Number.isNaN(exactCalls(fn)) || (!rows && fn.calls > 0)) return NaN;
    return rows?.find(row => row.thread === lane.id)?.calls ?? 0;
}

/**
 * The functions with samples in these slices, the heaviest first.
 * @param {Slice[]} some
 */
export function byFunction(some) {
    return [...d3.rollup(some, weigh, each => each.holder)].map(([id, weight]) => ({ id, ...weight }))
        .sort((a, b) => b.amount - a.amount);
}
