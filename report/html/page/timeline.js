// One thread's CPU use over time, stacked by function. Dragging over it picks a stretch.

import { data, functionById } from "./session.js";
import { byFunction, sliceCount, weigh } from "./threads.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { shortName } from "./names.js";
import { html, percent, useMemo, useRef } from "./ui.js";
import { counted, duration, roughly } from "./units.js";

/** @typedef {import("./threads.js").Lane} Lane */
/** @typedef {{lane: Lane, first: number, last: number}} Stretch */

/**
 * A path for each of the functions, and one for the rest. A height of 1 is one CPU.
 * @param {Lane} lane
 * @param {number[]} ids
 */
function layers(lane, ids) {
    const heights = new Float64Array(sliceCount());
    const byLayer = d3.group(lane.slices, each => ids.indexOf(each.holder));
    return [...ids.keys(), -1].map(layer => {
        const sums = d3.rollup(byLayer.get(layer) ?? [], weigh, each => each.slice);
        const boxes = [...sums].map(([slice, { amount }]) => {
            heights[slice] += amount / data.sliceLength;
            return `M${slice} ${(1 - heights[slice]).toFixed(3)}h1v${(amount / data.sliceLength).toFixed(3)}h-1z`;
        });
        return html`<path class="series-${layer < 0 ? "rest" : layer}" d=${boxes.join("")} />`;
    });
}

/** @param {MouseEvent} event */
function sliceAt(event) {
    const { left, width } = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
    return Math.max(0, Math.min(sliceCount() - 1, Math.floor((event.clientX - left) / width * sliceCount())));
}

/** @param {{first: number, last: number}} stretch */
export function stretchWords({ first, last }) {
    return `${duration((last - first + 1) * data.sliceLength)} from ${duration(first * data.sliceLength)}`;
}

/** @type {(event: MouseEvent, lane: Lane) => void} */
function describe(event, lane) {
    const slice = sliceAt(event);
    const heaviest = byFunction(lane.slices.filter(each => each.slice === slice)).slice(0, 4);
    showTooltip(event, stretchWords({ first: slice, last: slice }), heaviest.map(({ id, samples }) =>
        [shortName(functionById.get(id)?.name ?? "[unknown]", 40), counted(samples, "sample")]));
}

/** @param {{lane: Lane, ids: number[], stretch: Stretch | null, setStretch: (stretch: Stretch) => void}} props */
export function Timeline({ lane, ids, stretch, setStretch }) {
    const anchor = useRef(0);
    const move = (/** @type {PointerEvent} */ event) => {
        const slice = sliceAt(event);
        if (event.buttons & 1) setStretch({ lane, first: Math.min(anchor.current, slice), last: Math.max(anchor.current, slice) });
        describe(event, lane);
    };
    const press = (/** @type {PointerEvent} */ event) => {
        /** @type {Element} */ (event.currentTarget).setPointerCapture(event.pointerId);
        anchor.current = sliceAt(event);
        move(event);
    };
    const brush = stretch?.lane === lane && html`<div class="brush" style=${{
        left: percent(stretch.first / sliceCount()), width: percent((stretch.last - stretch.first + 1) / sliceCount()) }}></div>`;
    return html`<div class="timeline" onPointerDown=${press} onPointerMove=${move} onPointerLeave=${hideTooltip}>
        <svg viewBox="0 0 ${sliceCount()} 1" preserveAspectRatio="none" role="img" aria-label="CPU use over time">
            ${useMemo(() => layers(lane, ids), [lane, ids])}</svg>${brush}</div>`;
}

export function timeAxis() {
    const end = sliceCount() * data.sliceLength;
    return html`<div class="time-axis">${d3.ticks(0, end, 5).filter(ns => ns / end < 0.93).map(ns =>
        html`<span style=${{ left: percent(ns / end) }}>${ns ? roughly(ns, duration) : "0"}</span>`)}</div>`;
}
