// Numbers as people read them. Each gives the same text as its namesake in report/text/units.c.

/**
 * As printf's %f, which rounds an exact half to the even digit.
 * @param {number} value
 * @param {number} decimals
 */
function fixed(value, decimals) {
    const exact = value.toFixed(decimals + 60);
    return /[02468]\.?50{59}$/.test(exact) ? exact.slice(0, -60).replace(/\.$/, "") : value.toFixed(decimals);
}

/**
 * As printf's %.3g, for 0 and for what is very small or very large.
 * @param {number} value
 */
function exponential(value) {
    return value ? value.toExponential(2).replace(/\.?0*e/, "e").replace(/([+-])(\d)$/, "$10$2") : "0";
}

/**
 * @param {number} value
 * @param {string[]} units each a thousand times the one before
 */
function scaled(value, units) {
    let unit = 0;
    for (; unit + 1 < units.length && value >= 999.5; unit++) value /= 1000;
    if (!(value >= 1e-4 && value < 1e15)) return exponential(value) + units[unit];
    let decimals = 0;
    for (let size = value; size < 99.95; size *= 10) decimals++;
    return fixed(value, decimals) + units[unit];
}

/** @param {number} ns */
export function duration(ns) {
    return scaled(ns, [" ns", " µs", " ms", " s"]);
}

/** @param {number} value */
export function amount(value) {
    return value < 1000 && Number.isInteger(value) ? String(value) : scaled(value, ["", "k", "M", "G", "T"]);
}

/** @param {number} value beyond 2⁵³, its last digits were lost in reading it */
export function count(value) {
    return Number.isSafeInteger(value) ? String(value).replace(/\B(?=(\d{3})+$)/g, ",") : `≈${exponential(value)}`;
}

/**
 * @param {number} value
 * @param {string} noun
 */
export function counted(value, noun) {
    return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/**
 * With two digits at most, for a bound or an axis.
 * @param {number} value
 * @param {(value: number) => string} show
 */
export function roughly(value, show) {
    const exact = value.toExponential(60);
    const rounded = /^\d\.[02468]50*e/.test(exact) ? exact.replace(/50*e/, "e") : value.toExponential(1);
    return show(Number(rounded)).replace(/^(\d+\.\d*?)0*(?!\d)/, "$1").replace(/\.(?!\d)/, "");
}

/** @param {number} fraction */
export function share(fraction) {
    return fraction > 0 && fraction < 0.0005 ? "<0.1%" : `${fixed(100 * fraction, 1)}%`;
}

/**
 * The sampling error at 95% confidence, as a fraction of the figure.
 * @param {number} samples
 */
export function errorOf(samples) {
    return 1.96 / Math.sqrt(samples);
}

/** @param {number} samples */
export function plusMinus(samples) {
    const fraction = errorOf(samples);
    return samples > 0 ? `±${fixed(100 * fraction, fraction < 0.0095 ? 1 : 0)}%` : "";
}
