// From figures to places in a chart.

/**
 * @typedef {object} Axis
 * @property {number} low
 * @property {number} high
 * @property {number} start the place of `low`
 * @property {number} end
 * @property {(value: number) => number} at
 */

/** @type {(domain: [number, number], start: number, end: number) => Axis} */
export function logAxis([low, high], start, end) {
    return { low, high, start, end, at: value => start + (end - start) * Math.log(value / low) / Math.log(high / low) };
}

/**
 * Powers of ten, and no more than `most`.
 * @param {number} low
 * @param {number} high
 * @param {number} most
 */
export function decades(low, high, most) {
    const [first, last] = [Math.ceil(Math.log10(low)), Math.floor(Math.log10(high))];
    return d3.range(first, last + 1, Math.max(1, Math.ceil((last - first + 1) / most))).map(power => 10 ** power);
}
