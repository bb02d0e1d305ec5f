// The flame graph, with its controls.

import { drawFrames } from "./flame_frames.js";
import { growBranches, rootFrame, walk } from "./flame_tree.js";
import { paceLegend } from "./pace.js";
import { matcher } from "./search.js";
import { data, once, session } from "./session.js";
import { choice, html, nothing, place, useEffect, useKeys, useMemo, useState, useWidth } from "./ui.js";
import { share } from "./units.js";

/** @typedef {import("./flame_tree.js").Branch} Branch */
/** @typedef {import("./flame_tree.js").Frame} Frame */
/** @typedef {import("./flame_frames.js").Scene} Scene */

const trees = data.flames.map(flame => once(() => growBranches(flame)));

/** @param {boolean} isInverted */
function key(isInverted) {
    if (!session.isCounted) return "Colours tell modules apart. Click a frame to zoom.";
    const edge = isInverted ? "its exact calls to the function above it" : "its exact calls from the function above it";
    return html`${session.hasEdges && html`<b>12×</b> ${edge}, on this and any other branch. `}
        <b>Σ 12</b> all calls of the function, from everywhere${session.hasEdges ? "" : "; record with -g for each caller's"}.
        Click a frame to zoom.`;
}

/** @type {(threads: Branch[], matches: Scene["matches"]) => string} */
function matchedShare(threads, matches) {
    if (!matches) return "";
    const isMatch = (/** @type {Branch} */ { routine }) => routine.kind !== "thread" && matches(routine);
    const outermost = walk(threads, branch => !isMatch(branch)).filter(isMatch);
    return `${share(d3.sum(outermost, each => each.amount) / d3.sum(threads, each => each.amount))} under matches`;
}

/** @type {(threads: Branch[], chosen: number, choose: (index: number) => void) => unknown} */
function threadMenu(threads, chosen, choose) {
    const whole = d3.sum(threads, thread => thread.amount);
    return threads.length > 1 && html`<select aria-label="thread" value=${chosen}
            onChange=${(/** @type {{target: HTMLSelectElement}} */ event) => choose(Number(event.target.value))}>
        <option value="-1">all threads</option>
        ${threads.map((thread, index) => html`<option value=${index}>${thread.routine.name}: ${share(thread.amount / whole)}</option>`)}
    </select>`;
}

/** @param {Omit<Scene, "pick"> & {select: (fn: Fn) => void}} props */
function Graph({ select, ...scene }) {
    const [element, width] = useWidth();
    const [zoomed, setZoomed] = useState(scene.root);
    useKeys({ Escape: () => setZoomed(scene.root) });
    const pick = (/** @type {Frame} */ frame) => {
        setZoomed(frame);
        if (frame.routine.fn) select(frame.routine.fn);
    };
    return html`<div ref=${element}>${width > 0 && drawFrames(zoomed, width, { ...scene, pick })}</div>`;
}

/** @param {import("./address.js").Context} context */
function Flames({ query, selected, select }) {
    const [index, setIndex] = useState(0);
    const [thread, setThread] = useState(-1);
    const [isInverted, setInverted] = useState(false);
    const [showsInlined, setShowsInlined] = useState(true);
    useEffect(() => setThread(-1), [index]);
    const flame = data.flames[index];
    const all = trees[index]().children;
    const threads = useMemo(() => all[thread] ? [all[thread]] : all, [all, thread]);
    const root = useMemo(() => rootFrame(threads, all[thread]?.routine.name ?? "all", { isInverted, showsInlined }),
        [threads, isInverted, showsInlined]);
    /** @type {Scene["matches"]} */
    const matches = useMemo(() => {
        const test = matcher(query);
        return test && (routine => test(routine.name, routine.fn?.module ?? ""));
    }, [query]);
    return html`<section>
        <div class="bar-row">
            <div class="controls">
                ${data.flames.length > 1 && choice(data.flames.map((each, at) => [at, each.name]), index, setIndex)}
                ${choice([[false, "From the top"], [true, "From the leaves"]], isInverted, setInverted)}
                ${flame.routines.rows.some(row => row.includes("inlined")) && html`<button aria-pressed=${showsInlined}
                    onClick=${() => setShowsInlined(!showsInlined)}>Inlined frames</button>`}
                ${threadMenu(all, thread, setThread)}
                <b id="matched">${useMemo(() => matchedShare(threads, matches), [threads, matches])}</b>
            </div>
            ${session.isCounted && session.hasTotals && paceLegend("CPU total/call")}
        </div>
        <p class="note">${key(isInverted)}</p>
        ${place(Graph, { flame, root, selected, matches, select }, root)}</section>`;
}

/** @param {import("./address.js").Context} context */
export function FlameView(context) {
    if (data.flames.length) return place(Flames, context);
    return nothing(session.hasTotals ? "There is no sample to show."
        : `A flame graph needs sampled stacks: record without ${session.isSampled ? "--stacks none" : "--no-sample"}.`);
}
