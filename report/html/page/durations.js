// How long the calls of the timed functions took: a table, and the selected function's histogram.

import { shortName } from "./names.js";
import { data, functionById, records } from "./session.js";
import { html, percent, useState } from "./ui.js";
import { count, duration } from "./units.js";

const ROWS_AT_ONCE = 200;

export const timings = records(data.timings);
const timingById = new Map(timings.map(timing => [timing.id, timing]));

/** @type {["calls" | "timed" | "tail" | "unfinished" | "lost" | "p50" | "p99" | "max" | "total", (value: number) => string, string][]} */
const COLUMNS = [
    ["calls", count, "counted exactly"],
    ["timed", count, "those that have a duration"],
    ["tail", count, "left by a jump to another function"],
    ["unfinished", count, "ended by an exception, longjmp or exit, or outlasted the recording"],
    ["lost", count, "returned, but their start was not found"],
    ["p50", duration, "half of the timed calls took no longer"],
    ["p99", duration, "99% of the timed calls took no longer"],
    ["max", duration, "the longest timed call"],
    ["total", duration, "of the timed calls"],
];

/** @param {Fn} fn */
export function timingNote(fn) {
    const timing = timingById.get(fn.id);
    return timing && html`<p id="timing" class="note"><b>Duration:</b> ${timing.description}</p>`;
}

/** @type {(value: number, most: number | undefined, show: (value: number) => string) => unknown} */
function barCells(value, most, show) {
    return html`<td>${value > 0 && show(value)}</td>
        <td class="track">${value > 0 && html`<i class="bar" style=${{ width: percent(value / (most ?? value)) }}></i>`}</td>`;
}

/** @param {Timing} timing */
function histogram({ name, description, whyUntimed, bars }) {
    const [mostCalls, mostTime] = [2, 3].map(index => d3.max(bars, bar => bar[index]));
    return html`<section>
        <div class="bar-row"><h2 title=${name}>${shortName(name, 70)}</h2></div>
        <p class=${whyUntimed ? "note warning" : "note"}>${description}</p>
        ${bars.length > 0 && html`<table id="histogram" class="rows">
            <thead><tr><th>from</th><th>below</th><th>calls</th><th></th><th>time</th><th></th></tr></thead>
            <tbody>${bars.map(([low, high, calls, total]) => html`<tr class=${calls ? "" : "gap"}><td>${duration(low)}</td>
                <td>${duration(high)}</td>${barCells(calls, mostCalls, count)}${barCells(total, mostTime, duration)}</tr>`)}</tbody></table>
            <p class="note">${data.timingCaveat}</p>`}</section>`;
}

/** @type {(timing: Timing, shown: Timing, select: (fn: Fn) => void) => unknown} */
function row(timing, shown, select) {
    const fn = functionById.get(timing.id);
    const cells = COLUMNS.map(([key, show]) => {
        const value = timing[key];
        const isBound = timing.whyUntimed !== null && (key === "max" || key === "total");
        return html`<td>${value === null ? "-" : `${isBound ? "≥" : ""}${show(value)}`}</td>`;
    });
    return html`<tr key=${timing.id} aria-selected=${timing === shown} onClick=${() => fn && select(fn)}>
        <td class="name" title=${[timing.name, timing.whyUntimed].filter(Boolean).join(": ")}>${shortName(timing.name, 60)}
            ${timing.whyUntimed && html`<small> (${timing.whyUntimed})</small>`}</td>${cells}</tr>`;
}

/** @param {import("./address.js").Context} context */
export function DurationsView({ selected, select }) {
    const [rows, setRows] = useState(ROWS_AT_ONCE);
    const shown = timingById.get(selected?.id ?? 0) ?? timings[0];
    return html`${histogram(shown)}
        <section id="timed"><table id="timings" class="rows">
            <thead><tr><th class="name">function</th>${COLUMNS.map(([key, , meaning]) => html`<th title=${meaning}>${key}</th>`)}</tr></thead>
            <tbody>${timings.slice(0, rows).map(timing => row(timing, shown, select))}</tbody></table>
            ${rows < timings.length && html`<button class="note" onClick=${() => setRows(Infinity)}>⋯ ${count(timings.length - rows)} more</button>`}</section>`;
}
