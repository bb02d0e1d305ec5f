// The callers or the callees of the selected function.

import { arcKinds, arcsInto, arcsOutOf, hasExactCalls, totalWithJumps } from "./arcs.js";
import { BLANK, callCount, callsOf, measured, shareOf } from "./figures.js";
import { shortName } from "./names.js";
import { FEWEST_FOR_PACE, paceClass, totalPace } from "./pace.js";
import { functionById, session } from "./session.js";
import { html, percent, useRoom, useState } from "./ui.js";
import { count, plusMinus } from "./units.js";

const FIRST_ROWS = 6;
const RECURSIVE = "part of a recursion. Each row counts a sample once, but the rows overlap";

/** @param {Arc} arc */
function via(arc) {
    const { word, meaning } = arcKinds[arc.kind];
    return [
        session.hasEdges && word && html`<small class="via" title=${meaning}>${word}</small>`,
        arc.isRecursive && html`<small class="via" title=${RECURSIVE}>↻</small>`,
    ];
}

/**
 * With -g, the edge's own calls and their time each. Without, all calls of the row's function.
 * @param {Arc} arc
 * @param {Fn | undefined} other
 */
function callFigures(arc, other) {
    if (!session.hasEdges) return { calls: other ? callsOf(other) : BLANK, each: BLANK, pace: other ? totalPace(other) : NaN };
    const divides = hasExactCalls(arc) && !arc.nests && arc.calls > 0;
    return {
        calls: arcKinds[arc.kind].isCounted ? callCount(arc.calls, hasExactCalls(arc)) : BLANK,
        each: divides ? measured(arc.samples, arc.amount, arc.isPartial, arc.calls) : BLANK,
        pace: divides && !arc.isPartial && arc.samples >= FEWEST_FOR_PACE ? arc.amount / arc.calls : NaN,
    };
}

/** @type {(arc: Arc, other: Fn | undefined, whole: number, select: (fn: Fn) => void, room: number) => unknown} */
function row(arc, other, whole, select, room) {
    const { calls, each, pace } = callFigures(arc, other);
    const total = measured(arc.samples, arc.amount, arc.isPartial);
    const taken = (session.hasEdges && arcKinds[arc.kind].word ? 6 : 0) + (arc.isRecursive ? 2 : 0);
    const portion = shareOf(arc.amount, whole);
    return html`<tr class=${paceClass(pace)} onClick=${() => other && select(other)}>
        <td class="name" title=${other && `${other.name} in ${other.module}`}>
            ${portion.text && html`<i class="bar" style=${{ width: percent(portion.rank) }}></i>`}
            ${via(arc)}${other ? html`<button>${shortName(other.name, room - taken)}</button>` : "[truncated]"}</td>
        ${session.hasTotals && html`<td class=${total.isWeak ? "total weak" : "total"}
            title=${portion.text && `${portion.text} of the function's total, ${plusMinus(arc.samples)}`}>${total.text}</td>`}
        ${session.isCounted && html`<td class="calls">${calls.text}</td>`}
        ${session.hasTotals && session.hasEdges && html`<td class=${each.isWeak ? "each weak" : "each"}
            title=${plusMinus(arc.samples)}>${each.text}</td>`}</tr>`;
}

/** @param {{fn: Fn, side: "callers" | "callees", select: (fn: Fn) => void}} props */
export function Neighbours({ fn, side, select }) {
    const [shown, setShown] = useState(FIRST_ROWS);
    const [names, room] = useRoom(8);
    const arcs = side === "callers" ? arcsInto(fn) : arcsOutOf(fn);
    if (!arcs.length) return html`<p class="note" id=${side}>No ${side}${session.hasEdges ? "" : " on sampled stacks"}.</p>`;
    const callsHeading = session.hasEdges ? html`<th title="exact, along this edge">calls</th>`
        : html`<th title="the exact calls of the row's function, from everywhere; record with -g for each edge's">all calls</th>`;
    return html`<table class="rows" id=${side}>
            <thead><tr><th class="name" ref=${names}>${side}</th>
                ${session.hasTotals && html`<th title="the time inside the calls between the two">total</th>`}
                ${session.isCounted && callsHeading}
                ${session.hasTotals && session.hasEdges && html`<th>total/call</th>`}</tr></thead>
            <tbody>${arcs.slice(0, shown).map(arc =>
                row(arc, functionById.get(side === "callers" ? arc.caller : arc.callee), totalWithJumps(fn), select, room))}</tbody>
        </table>
        ${arcs.length > shown && html`<button class="more" onClick=${() => setShown(shown * 20)}>${count(arcs.length - shown)} more</button>`}`;
}
