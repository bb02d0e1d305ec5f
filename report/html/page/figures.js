// A figure with its marks, by the rules of report/joint/joint.c.

import { exactCalls, session } from "./session.js";
import { amount, count, duration, roughly, share } from "./units.js";

/**
 * @typedef {object} Figure
 * @property {string} text
 * @property {number} rank to sort by; NaN comes last
 * @property {boolean} [isWeak] it is a bound, or unknown
 */

/** @type {Figure} */
export const UNKNOWN = { text: "-", rank: NaN, isWeak: true };
/** @type {Figure} */
export const BLANK = { text: "", rank: NaN };

/**
 * What stays below the worth of three samples gets none one time in twenty.
 * @param {number | null} perSample
 */
export function boundOf(perSample) {
    return 3 * (perSample ?? NaN);
}

/**
 * @param {number} samples
 * @param {number} value what they stand for
 * @param {boolean} isPartial more samples may belong to it
 * @param {number} divisor NaN if it is unknown
 * @param {{perSample: number | null, show: (value: number) => string}} [scale] time, if it is not given
 * @returns {Figure}
 */
export function measured(samples, value, isPartial, divisor = 1, scale = { perSample: session.perSample, show: duration }) {
    const quotient = (samples ? value : boundOf(scale.perSample)) / divisor;
    if (!Number.isFinite(quotient) || (isPartial && !samples)) return UNKNOWN;
    if (!samples) return { text: `<${roughly(quotient, scale.show)}`, rank: NaN, isWeak: true };
    return { text: (isPartial ? "≥" : "") + scale.show(quotient), rank: quotient };
}

/** @type {(fn: Fn, divisor?: number) => Figure} */
export const selfTime = (fn, divisor) => measured(fn.samples, fn.self, fn.isFiltered, divisor);
/** @type {(fn: Fn, divisor?: number) => Figure} */
export const totalTime = (fn, divisor) => measured(fn.totalSamples, fn.total, session.isFiltered, divisor);
/** @type {(fn: Fn) => Figure} */
export const selfPerCall = fn => selfTime(fn, exactCalls(fn));
/** @type {(fn: Fn) => Figure} */
export const totalPerCall = fn => totalTime(fn, exactCalls(fn));

/**
 * @param {number} part
 * @param {number} whole
 * @returns {Figure}
 */
export function shareOf(part, whole) {
    return part > 0 && whole > 0 ? { text: share(part / whole), rank: part / whole } : BLANK;
}

/**
 * @param {number} calls
 * @param {boolean} isExact or else they are a lower bound
 * @param {Unit} [per]
 * @returns {Figure}
 */
export function callCount(calls, isExact, per) {
    if (!isExact && calls <= 0) return UNKNOWN;
    return { text: (isExact ? "" : "≥") + (per ? amount(calls / per.calls) : count(calls)), rank: calls };
}

/**
 * @param {Fn} fn
 * @param {Unit} [per]
 */
export function callsOf(fn, per) {
    const figure = callCount(fn.calls, fn.whyUncounted === null, per);
    return fn.alsoInlined ? { ...figure, text: `${figure.text}*` } : figure;
}
