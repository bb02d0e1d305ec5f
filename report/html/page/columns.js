// The columns of the joint table: those of `tripline report`, under the same conditions.

import { BLANK, UNKNOWN, callsOf, measured, selfPerCall, selfTime, shareOf, totalPerCall, totalTime } from "./figures.js";
import { data, events, exactCalls, session } from "./session.js";
import { amount, count, duration, plusMinus } from "./units.js";

/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} heading
 * @property {string} meaning
 * @property {(fn: Fn) => import("./figures.js").Figure} figure
 * @property {boolean} [rises] it sorts from the least
 */

/** @type {(key: string, heading: string, meaning: string, figure: Column["figure"]) => Column} */
const column = (key, heading, meaning, figure) => ({ key, heading, meaning, figure });

/** @param {Unit | undefined} per */
function eventColumns(per) {
    const suffix = per ? " per" : session.isCounted ? "/call" : "";
    const ratios = data.ratios.map((heading, index) =>
        column("event", heading, "shown where both events have enough samples in the function",
            fn => ({ text: fn.ratios[index][1], rank: fn.ratios[index][0] ?? NaN })));
    const amounts = events.map((event, index) => {
        const scale = { perSample: event.perSample, show: event.isClock ? duration : amount };
        return column("event", event.name + suffix, "in the function's own code", fn =>
            measured(...fn.events[index], fn.isFiltered || event.isDataFiltered,
                per?.calls ?? (session.isCounted ? exactCalls(fn) : 1), scale));
    });
    return [...ratios, ...amounts].map((each, index) => ({ ...each, key: `event event-${index}` }));
}

/**
 * @param {Unit | undefined} per
 * @returns {Column[]}
 */
export function columnsOf(per) {
    const { isCounted, isSampled, isFirstHit, hasTotals } = session;
    const suffix = per ? " per" : "";
    const firstHit = column("first-hit", "first hit", "its first call, from the start of the recording",
        fn => fn.firstHit === null ? UNKNOWN : { text: duration(fn.firstHit), rank: fn.firstHit });
    return [
        isFirstHit && { ...firstHit, rises: true },
        isSampled && column("share", "share", "of the time of all functions", fn => shareOf(fn.self, session.self)),
        isSampled && column("self", `self${suffix}`, "CPU time in its own code", fn => selfTime(fn, per?.calls)),
        hasTotals && column("total", `total${suffix}`, "with its callees and the kernel", fn => totalTime(fn, per?.calls)),
        isCounted && column("calls", `calls${suffix}`, "counted exactly", fn => callsOf(fn, per)),
        isSampled && isCounted && column("self-call", "self/call", "self divided by calls", selfPerCall),
        isSampled && !isCounted && column("samples", "samples", "in its own code",
            fn => ({ text: count(fn.samples), rank: fn.samples })),
        isSampled && column("error", "error", "of the self times, at 95% confidence",
            fn => fn.samples ? { text: plusMinus(fn.samples), rank: fn.samples, isWeak: true } : BLANK),
        hasTotals && isCounted && column("total-call", "total/call", "total divided by calls", totalPerCall),
        ...eventColumns(per),
    ].flatMap(each => each || []);
}
