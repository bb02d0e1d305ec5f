// Where the plot's marks go. Both axes are logarithmic, so functions with equal time lie on a diagonal.

import { CHARACTER, shortName } from "./names.js";
import { selfPace } from "./pace.js";
import { logAxis } from "./scales.js";

const MOST_POINTS = 1500;
const MOST_LABELS = 40;
const KEPT_CLEAR = 200;
const ALWAYS_NAMED = 2;
const LINE = 14;

/** @typedef {{fn: Fn, x: number, y: number, radius: number}} Point */
/** @typedef {{left: number, right: number, top: number, bottom: number}} Box */

/**
 * The heaviest of those that have a time per call.
 * @param {Fn[]} rows
 */
export function plottable(rows) {
    return rows.filter(fn => Number.isFinite(selfPace(fn)) && fn.self > 0)
        .sort((a, b) => b.self - a.self).slice(0, MOST_POINTS);
}

/**
 * @param {Fn[]} rows
 * @param {(fn: Fn) => number} value
 * @param {number} margin a factor
 * @returns {[number, number]}
 */
function extent(rows, value, margin) {
    return [(d3.min(rows, value) ?? 1) / margin, (d3.max(rows, value) ?? 1) * margin * margin];
}

/**
 * @param {Fn[]} all they fix the scales, so that a search moves nothing
 * @param {Box} box
 */
export function plotScales(all, box) {
    const x = logAxis(extent(all, fn => fn.calls, 2), box.left, box.right);
    const y = logAxis(extent(all, selfPace, 3), box.bottom, box.top);
    /** @type {(fn: Fn) => Point} */
    const pointOf = fn => ({ fn, x: x.at(fn.calls), y: y.at(selfPace(fn)), radius: 2.2 + 8 * Math.sqrt(fn.self / all[0].self) });
    return { x, y, pointOf };
}

/** @type {(a: Box, b: Box) => boolean} */
export const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

/**
 * The places around a point where its name could go, the best first.
 * @type {(point: Point, width: number, within: Box) => Box[]}
 */
function placesAround({ x, y, radius }, width, within) {
    const gap = radius + 4;
    const [middle, above] = [Math.min(x - width / 2, within.right - width), y - gap - LINE];
    return [[x + gap, y - LINE / 2], [x - gap - width, y - LINE / 2], [middle, above], [x, above], [x - width, above], [middle, y + gap]]
        .map(([left, top]) => ({ left, top, right: left + width, bottom: top + LINE }))
        .filter(box => box.left >= within.left && box.right <= within.right && box.top >= within.top && box.bottom <= within.bottom);
}

/**
 * Names the first points, where that covers no other name. Only the very first may cover a point.
 * @param {Point[]} points
 * @param {Box} within
 */
export function plotLabels(points, within) {
    const dots = points.slice(0, KEPT_CLEAR).map(({ x, y, radius }) => ({ left: x - radius, right: x + radius, top: y - radius, bottom: y + radius }));
    const taken = [{ left: within.left, right: within.left + 90, top: within.top, bottom: within.top + LINE }];
    const covered = (/** @type {Box} */ box) => dots.filter(dot => overlap(box, dot)).length;
    return points.slice(0, MOST_LABELS).flatMap((point, index) => {
        const text = shortName(point.fn.name, 28);
        const free = placesAround(point, text.length * CHARACTER.small, within).filter(box => !taken.some(other => overlap(box, other)));
        const box = d3.least(free, covered);
        if (!box || (index >= ALWAYS_NAMED && covered(box))) return [];
        taken.push(box);
        return [{ fn: point.fn, text, x: box.left, y: box.bottom - 3, box }];
    });
}
