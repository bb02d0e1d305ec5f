// Is a function slow, or only called often? Every view colours by the answer.

import { exactCalls, session } from "./session.js";
import { html } from "./ui.js";

const PACES = [
    { below: 1e2, label: "<100 ns", verdict: "often" },
    { below: 1e3, label: "<1 µs", verdict: "often" },
    { below: 1e4, label: "<10 µs", verdict: "both" },
    { below: 1e6, label: "<1 ms", verdict: "slow" },
    { below: Infinity, label: "more", verdict: "slow" },
];
// A sample or two land in many a function by chance, and would make a rare one look slow.
export const FEWEST_FOR_PACE = 3;
const FEWEST_FOR_VERDICT = 10;

/** @param {number} ns per call */
function paceOf(ns) {
    return PACES.findIndex(pace => ns > 0 && ns < pace.below);
}

/**
 * A class that sets --pace. What is unknown is grey.
 * @param {number} ns per call
 */
export function paceClass(ns) {
    return paceOf(ns) < 0 ? "pace-none" : `pace-${paceOf(ns)}`;
}

/** @param {Fn} fn */
export function selfPace(fn) {
    return fn.isFiltered || fn.samples < FEWEST_FOR_PACE ? NaN : fn.self / exactCalls(fn);
}

/** @param {Fn} fn */
export function totalPace(fn) {
    return session.isFiltered || fn.totalSamples < FEWEST_FOR_PACE ? NaN : fn.total / exactCalls(fn);
}

/**
 * "often", "both" or "slow", if the function's own code has enough samples to say.
 * @param {Fn} fn
 * @returns {string | undefined}
 */
export function verdictOf(fn) {
    return fn.samples >= FEWEST_FOR_VERDICT ? PACES[paceOf(selfPace(fn))]?.verdict : undefined;
}

/** @param {Fn} fn */
export function paceDot(fn) {
    return html`<i class="dot ${paceClass(selfPace(fn))}"></i>`;
}

/** @param {string} what the colours stand for */
export function paceLegend(what) {
    return html`<div class="legend"><span>${what}</span>${PACES.map((pace, index) =>
        html`<span><i class="dot pace-${index}"></i>${pace.label}</span>`)}</div>`;
}
