// The joint table. It draws more rows as its end comes into sight.

import { columnsOf } from "./columns.js";
import { shortName } from "./names.js";
import { paceClass, selfPace } from "./pace.js";
import { functions, session } from "./session.js";
import { classes, html, percent, useEffect, useKeys, useMemo, useRef, useRoom, useState } from "./ui.js";
import { count } from "./units.js";

const ROWS_AT_ONCE = 100;
const MARKS = "< no samples, so below this · ≥ only partly counted or sampled · " +
    "* also inlined, and those copies are no calls · - not known";
const mostSelf = d3.max(functions, fn => fn.self) ?? 0;

/** @typedef {import("./columns.js").Column} Column */
/** @typedef {{key: string, isReversed: boolean}} Order */

/**
 * Numbers from the largest and names from A, unless reversed. What has no figure stays last.
 * @param {Fn[]} rows
 * @param {Column[]} columns
 * @param {Order} order
 */
function sorted(rows, columns, { key, isReversed }) {
    const sign = isReversed ? -1 : 1;
    if (key === "name" || key === "module")
        return [...rows].sort((a, b) => sign * (a[key] < b[key] ? -1 : Number(a[key] > b[key])));
    const column = columns.find(each => each.key === key);
    if (!column) return rows;
    const ranked = rows.map(fn => ({ fn, rank: column.figure(fn).rank * (column.rises ? sign : -sign) }));
    const known = ranked.filter(each => !Number.isNaN(each.rank)).sort((a, b) => a.rank - b.rank);
    return [...known, ...ranked.filter(each => Number.isNaN(each.rank))].map(each => each.fn);
}

/**
 * @param {Omit<Column, "figure">} column
 * @param {Order} order
 * @param {(order: Order) => void} setOrder
 * @param {object} [reference]
 */
function heading({ key, heading: text, meaning, rises }, order, setOrder, reference) {
    const isSorted = order.key === key;
    const direction = Boolean(rises) === order.isReversed ? "descending" : "ascending";
    return html`<th ref=${reference} class=${key} title=${meaning} aria-sort=${isSorted ? direction : undefined}>
        <button onClick=${() => setOrder({ key, isReversed: isSorted && !order.isReversed })}>${text}</button></th>`;
}

/**
 * @param {Fn} fn
 * @param {Column} column
 */
function cell(fn, { key, figure }) {
    const { text, isWeak } = figure(fn);
    const bar = key === "share" && text && html`<i class="bar" style=${{ width: percent(fn.self / mostSelf) }}></i>`;
    return html`<td class=${classes({ [key]: true, weak: isWeak, starred: text.endsWith("*") })}
        title=${key === "calls" ? fn.whyUncounted ?? undefined : undefined}>${bar}<span>${text}</span></td>`;
}

/**
 * @param {Fn} fn
 * @param {Column[]} columns
 * @param {import("./address.js").Context} context
 * @param {number} room for the name
 */
function row(fn, columns, { selected, select }, room) {
    return html`<tr key=${fn.id} class=${paceClass(selfPace(fn))} aria-selected=${fn === selected} onClick=${() => select(fn)}>
        <td class="name" title=${fn.name}><i class="dot"></i>${shortName(fn.name, room)}</td>
        ${columns.map(column => cell(fn, column))}
        <td class="module" title=${fn.module}>${fn.module}</td></tr>`;
}

/**
 * Calls `reach` when the element that gets the reference is almost in sight.
 * @param {() => void} reach
 */
function useEnd(reach) {
    const end = useRef(/** @type {HTMLElement | null} */ (null));
    useEffect(() => {
        const observer = new IntersectionObserver(entries => entries.some(each => each.isIntersecting) && reach());
        if (end.current) observer.observe(end.current);
        return () => observer.disconnect();
    });
    return end;
}

/** @param {{rows: Fn[], context: import("./address.js").Context}} props */
export function JointTable({ rows, context }) {
    const columns = useMemo(() => columnsOf(context.per), [context.per]);
    const firstKey = session.isFirstHit ? "first-hit" : session.isSampled ? "self" : "calls";
    const [order, setOrder] = useState({ key: firstKey, isReversed: false });
    const [shown, setShown] = useState(ROWS_AT_ONCE);
    const all = useMemo(() => sorted(rows, columns, order), [rows, columns, order]);
    useEffect(() => setShown(ROWS_AT_ONCE), [all]);
    const [names, room] = useRoom(30);
    const end = useEnd(() => setShown(shown + ROWS_AT_ONCE));
    const step = (/** @type {number} */ by) => {
        const index = all.findIndex(fn => fn === context.selected);
        const next = index < 0 || index >= shown ? 0 : index + by;
        if (!all[next]) return;
        if (next + 1 >= shown) setShown(shown + ROWS_AT_ONCE);
        context.select(all[next], true);
        document.querySelectorAll("#joint tbody tr")[next]?.scrollIntoView({ block: "nearest" });
    };
    useKeys({ ArrowDown: () => step(1), ArrowUp: () => step(-1), j: () => step(1), k: () => step(-1) });
    return html`<p class="note">${MARKS}</p>
        <table id="joint" class="rows">
            <thead><tr>
                ${heading({ key: "name", heading: "function", meaning: "", rises: true }, order, setOrder, names)}
                ${columns.map(column => heading(column, order, setOrder))}
                ${heading({ key: "module", heading: "module", meaning: "", rises: true }, order, setOrder)}
            </tr></thead>
            <tbody>${all.slice(0, shown).map(fn => row(fn, columns, context, room))}</tbody>
        </table>
        ${shown < all.length && html`<p class="note" ref=${end}>${count(all.length - shown)} more</p>`}`;
}
