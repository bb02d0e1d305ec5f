// Calls against time per call.

import { boundOf, callsOf, selfPerCall, selfTime, shareOf } from "./figures.js";
import { paceClass, selfPace } from "./pace.js";
import { overlap, plotLabels, plotScales, plottable } from "./plot_layout.js";
import { decades } from "./scales.js";
import { functions, once, session } from "./session.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { classes, html, useMemo, useWidth } from "./ui.js";
import { amount, duration, errorOf, plusMinus, roughly } from "./units.js";

const HEIGHT = 300;
const REACH = 24;
const FIGURE_WIDTH = 76;

/** @typedef {import("./plot_layout.js").Point} Point */
/** @typedef {import("./scales.js").Axis} Axis */

export const plotted = once(() => plottable(functions));

/** @type {(x: Axis, y: Axis) => unknown} */
function axes(x, y) {
    const [left, right, bottom, top] = [x.start, x.end, y.start, y.end];
    return html`<g class="axis">
        ${decades(Math.max(1, x.low), x.high, (right - left) / 60).map(calls => html`
            <line x1=${x.at(calls)} x2=${x.at(calls)} y1=${top} y2=${bottom} />
            <text x=${x.at(calls)} y=${bottom + 15} text-anchor="middle">${roughly(calls, amount)}</text>`)}
        ${decades(y.low, y.high, 9).map(ns => html`
            <line x1=${left} x2=${right} y1=${y.at(ns)} y2=${y.at(ns)} />
            <text x=${left - 6} y=${y.at(ns) + 4} text-anchor="end">${roughly(ns, duration)}</text>`)}
        <text class="corner" x=${left + 8} y=${top + 14}>↑ slow calls</text>
        <text class="corner" x=${right} y=${bottom + 30} text-anchor="end">called often →</text>
        <text x=${(left + right) / 2} y=${bottom + 30} text-anchor="middle">calls</text></g>`;
}

/**
 * The line of the functions whose calls take this time in all, and the figure where no name is.
 * @type {(x: Axis, y: Axis, ns: number, taken: import("./plot_layout.js").Box[]) => unknown}
 */
function diagonal(x, y, ns, taken) {
    const from = Math.max(x.low, ns / y.high);
    const to = Math.min(x.high, ns / y.low);
    const [x1, y1, x2, y2] = [x.at(from), y.at(ns / from), x.at(to), y.at(ns / to)];
    const slope = (y2 - y1) / (x2 - x1);
    const left = d3.range(x1 + 110, x2 - FIGURE_WIDTH, 30).find(at => !taken.some(box => overlap(box,
        { left: at, right: at + FIGURE_WIDTH, top: y1 + slope * (at - x1) - 14, bottom: y1 + slope * (at + FIGURE_WIDTH - x1) })));
    return left && html`<g class="diagonal"><line x1=${x1} y1=${y1} x2=${x2} y2=${y2} />
        <text transform="translate(${left} ${y1 + slope * (left - x1)}) rotate(${Math.atan(slope) * 180 / Math.PI})"
            y="-3">${roughly(ns, duration)} in all</text></g>`;
}

/** @type {(point: Point, y: Axis) => unknown} */
function errorBar({ fn, x }, y) {
    const [low, high] = [-1, 1].map(side => y.at(Math.max(y.low, selfPace(fn) * (1 + side * errorOf(fn.samples)))));
    return html`<path class="error-bar" d="M${x - 4} ${low}h8m-4 0V${high}m-4 0h8" />`;
}

/** @type {(event: MouseEvent, fn: Fn) => void} */
function describe(event, fn) {
    showTooltip(event, fn.name, [
        ["calls", callsOf(fn).text],
        ["self/call", `${selfPerCall(fn).text} ${plusMinus(fn.samples)}`],
        ["self", `${selfTime(fn).text} (${shareOf(fn.self, session.self).text})`],
        ["module", fn.module],
    ]);
}

/** @type {(event: MouseEvent, points: Point[]) => Fn | undefined} */
function nearest(event, points) {
    const corner = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
    const distance = (/** @type {Point} */ { x, y }) => Math.hypot(corner.left + x - event.clientX, corner.top + y - event.clientY);
    const point = d3.least(points, distance);
    return point && distance(point) < REACH ? point.fn : undefined;
}

/** @type {(width: number, rows: Fn[], context: import("./address.js").Context) => unknown} */
function drawing(width, rows, { selected, select }) {
    const box = { left: 56, right: width - 8, top: 6, bottom: HEIGHT - 36 };
    const { x, y, pointOf } = plotScales(plotted(), box);
    const points = rows.map(pointOf);
    const chosen = points.filter(point => point.fn === selected);
    const labels = plotLabels([...new Set([...chosen, ...points])], box);
    const hover = (/** @type {MouseEvent} */ event) => {
        const fn = nearest(event, points);
        if (fn) describe(event, fn);
        else hideTooltip();
    };
    const pick = (/** @type {MouseEvent} */ event) => {
        const fn = nearest(event, points);
        if (fn) select(fn);
    };
    return html`<svg width=${width} height=${HEIGHT} role="img" aria-label="calls against self time per call"
            onMouseMove=${hover} onMouseLeave=${hideTooltip} onClick=${pick}>
        ${axes(x, y)}
        ${decades(boundOf(session.perSample), plotted()[0].self * 10, 5).map(ns => diagonal(x, y, ns, labels.map(label => label.box)))}
        ${[...points].reverse().map(point => html`<circle key=${point.fn.id} data-id=${point.fn.id}
            class=${paceClass(selfPace(point.fn))} cx=${point.x} cy=${point.y} r=${point.radius} />`)}
        ${chosen.map(point => html`${errorBar(point, y)}<circle class="ring" cx=${point.x} cy=${point.y} r=${point.radius + 2} />`)}
        ${labels.map(label =>
            html`<text class=${classes({ label: true, chosen: label.fn === selected })} x=${label.x} y=${label.y}>${label.text}</text>`)}
    </svg>`;
}

/** @param {{rows: Fn[], context: import("./address.js").Context}} props */
export function Plot({ rows, context }) {
    const [element, width] = useWidth();
    const shown = useMemo(() => plottable(rows), [rows]);
    return html`<div id="plot" ref=${element} style=${{ height: `${HEIGHT}px` }}>${width > 0 && drawing(width, shown, context)}</div>`;
}
