// Lines or instructions beside their samples. A long listing folds what is cold.

import { byCallee, heat } from "./code.js";
import { callCount, shareOf } from "./figures.js";
import { shortName } from "./names.js";
import { functionById } from "./session.js";
import { classes, html, percent, useEffect, useMemo, useRef, useState } from "./ui.js";
import { count, counted, duration, plusMinus } from "./units.js";

const SHORT_LISTING = 200;
const CONTEXT = 4;
const SHORTEST_FOLD = 8;
const MOST_CALLEES = 6;
const HOT_SHARE = 0.05;

/** @typedef {import("./code.js").Figures} Figures */
/**
 * @template {Figures} T
 * @typedef {object} ListingProps
 * @property {string} noun "line" or "instruction"
 * @property {T[]} items
 * @property {number} whole the amount that shares are of
 * @property {T[]} marked
 * @property {T | undefined} aim it is scrolled into sight
 * @property {(item: T) => void} pick
 * @property {(item: T, before: T | undefined) => unknown} heading what goes above an item
 * @property {(item: T, before: T | undefined) => unknown} cells its place and its text
 */

/** @type {["samples" | "inlinedSamples" | "calleeSamples", string, string][]} */
const COUNTS = [
    ["samples", "samples", "in the function's own code"],
    ["inlinedSamples", "inlined", "samples in code that was inlined here; they also show at their own lines"],
    ["calleeSamples", "in callees", "samples in what it called, or in the kernel on its behalf"],
];

/**
 * The stretches to fold, as their ends by their starts.
 * @param {boolean[]} wanted
 */
function foldsOf(wanted) {
    /** @type {Map<number, number>} */
    const folds = new Map();
    for (let start = 0, end = 0; wanted.length > SHORT_LISTING && start < wanted.length; start = end + 1) {
        for (end = start; end < wanted.length && !wanted[end];) end++;
        if (end - start >= SHORTEST_FOLD + 2 * CONTEXT) folds.set(start + CONTEXT, end - CONTEXT);
    }
    return folds;
}

/**
 * What was called from a line or an instruction, and how often.
 * @type {(figures: Figures, select: (fn: Fn) => void) => unknown}
 */
export function calleeButtons({ calls }, select) {
    const all = byCallee(calls);
    const buttons = all.slice(0, MOST_CALLEES).map(({ callee, calls, isLowerBound, isRoundabout }) => {
        const fn = functionById.get(callee);
        return fn && html`<button class="callee" title="${fn.name}${isRoundabout ? ", perhaps by way of tail jumps" : ""}"
            onClick=${() => select(fn)}><b>${callCount(calls, !isLowerBound).text}×</b> ${isRoundabout && "⇢ "}${shortName(fn.name, 32)}</button>`;
    });
    return [buttons, all.length > MOST_CALLEES && html`<small> and ${count(all.length - MOST_CALLEES)} more</small>`];
}

/** @type {(figures: Figures) => unknown} */
export const notes = ({ exact }) => exact?.notes.map(note => html`<small class="exact">${note}</small>`);

/** @type {(figures: Figures) => unknown} */
const countCell = ({ exact }) => html`<td class="count">${exact && (exact.neverRan ? "never" : count(exact.count))}</td>`;

/** @type {(item: Figures, whole: number, most: number) => unknown} */
function shareCell({ samples, amount }, whole, most) {
    return html`<td class="share" title=${samples ? `${duration(amount)} ${plusMinus(samples)}` : undefined}>
        ${amount > 0 && html`<i class="bar" style=${{ width: percent(amount / most) }}></i>`}<span>${shareOf(amount, whole).text}</span></td>`;
}

/**
 * A reference to give to the box that scrolls, which then keeps its row of the class "aim" in sight.
 * @param {unknown} aim
 */
function useAim(aim) {
    const box = useRef(/** @type {HTMLElement | null} */ (null));
    useEffect(() => {
        const [frame, row] = [box.current, box.current?.querySelector(".aim")].map(each => each?.getBoundingClientRect());
        if (frame && row && (row.top < frame.top + row.height || row.bottom > frame.bottom - row.height))
            box.current?.scrollBy(0, row.top - (frame.top + frame.bottom) / 2);
    }, [aim]);
    return box;
}

/**
 * @template {Figures} T
 * @param {ListingProps<T>} props
 */
export function Listing({ noun, items, whole, marked, aim, pick, heading, cells }) {
    const [opened, setOpened] = useState(/** @type {T[]} */ ([]));
    const columns = useMemo(() => COUNTS.filter(([key]) => items.some(item => item[key])), [items]);
    const hasCounts = items.some(item => item.exact);
    const most = d3.max(items, item => item.amount) ?? 0;
    const [isMarked, isOpened] = [new Set(marked), new Set(opened)];
    const folds = foldsOf(items.map(item => heat(item) > 0 || item.calls.length > 0 ||
        Boolean(noun === "line" ? item.exact : item.exact?.count) || isMarked.has(item) || isOpened.has(item)));
    const blank = html`${most > 0 && html`<td></td>`}${columns.map(() => html`<td></td>`)}${hasCounts && html`<td></td>`}`;
    const rows = [];
    for (let index = 0, before; index < items.length;) {
        const [item, end] = [items[index], folds.get(index)];
        if (end) {
            const hidden = items.slice(index, end);
            rows.push(html`<tr key="fold ${index}" class="fold" onClick=${() => setOpened([...opened, ...hidden])}>${blank}
                <td></td><td class="text" colspan="2"><button>⋯ ${counted(hidden.length, noun)}</button></td></tr>`);
        } else {
            const above = heading(item, before);
            if (above) rows.push(html`<tr key="above ${index}" class="above">${blank}<td class="text" colspan="3">${above}</td></tr>`);
            rows.push(html`<tr key=${index} class=${classes({ item: true, aim: item === aim, hot: item.amount > HOT_SHARE * whole,
                    never: item.exact?.neverRan })}
                    aria-selected=${isMarked.has(item)} onClick=${() => pick(item)}>${most > 0 && shareCell(item, whole, most)}
                ${columns.map(([key]) => html`<td class=${key}>${item[key] ? count(item[key]) : ""}</td>`)}
                ${hasCounts && countCell(item)}${cells(item, before)}</tr>`);
        }
        [index, before] = end ? [end, undefined] : [index + 1, item];
    }
    return html`<div class="listing" id="${noun}s" ref=${useAim(aim)}><table class="rows">
        <thead><tr>${most > 0 && html`<th title="of the function's self time">share</th>`}
            ${columns.map(([, name, meaning]) => html`<th title=${meaning}>${name}</th>`)}
            ${hasCounts && html`<th title="exactly how often it ran">count</th>`}
            <th></th><th class="text" colspan="2">${noun === "line" ? "source" : "instructions"}</th></tr></thead>
        <tbody>${rows}</tbody></table></div>`;
}
