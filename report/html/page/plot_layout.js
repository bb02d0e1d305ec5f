// Where the plot's marks go. Both axes are logarithmic, so functions with equal time lie on a diagonal.

import { CHARACTER, shortName } from "./names.js";
import { selfPace } from "./pace.js";
import { logAxis } from "./scales.js";

const MOST_POINTS = 1500;
const MOST_LABELS = 12;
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
const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

/**
 * Names the first points, each on a side where it covers no other name and none of them.
 * @param {Point[]} points
 * @param {Box} within
 */
export function plotLabels(points, within) {
    const named = points.slice(0, MOST_LABELS);
    /** @type {Box[]} */
    const taken = named.map(({ x, y, radius }) => ({ left: x - radius, right: x + radius, top: y - radius, bottom: y + radius }));
    return named.flatMap(({ fn, x, y, radius }) => {
        const text = shortName(fn.name, 28);
        const [width, gap] = [text.length * CHARACTER.small, radius + 3];
        const corners = [[x + gap, y - LINE / 2], [x + gap / 2, y - gap - LINE], [x - width / 2, y - gap - LINE],
            [x - width, y - gap - LINE], [x - gap - width, y - LINE / 2], [x - width / 2, y + gap]];
        const box = corners.map(([left, top]) => ({ left, top, right: left + width, bottom: top + LINE })).find(each =>
            each.left >= within.left && each.right <= within.right && each.top >= within.top &&
            !taken.some(other => overlap(each, other)));
        if (!box) return [];
        taken.push(box);
        return [{ fn, text, x: box.left, y: box.bottom - 3 }];
    });
}
