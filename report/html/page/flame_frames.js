// Draws the frames of a flame graph, each with its count.

import { edgeCalls } from "./arcs.js";
import { callsOf, totalPerCall } from "./figures.js";
import { CHARACTER, shortName } from "./names.js";
import { paceClass, totalPace } from "./pace.js";
import { functions, once, session } from "./session.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { SERIES, classes, html } from "./ui.js";
import { amount, count, duration, plusMinus, share } from "./units.js";

const ROW = 20;
const NARROWEST = 2;
const MOST_FRAMES = 6000;

/** @typedef {import("./flame_tree.js").Frame} Frame */
/** @typedef {{frame: Frame, left: number, width: number, depth: number, isAbove: boolean}} Placed */
/**
 * @typedef {object} Scene
 * @property {FlameData} flame
 * @property {Frame} root
 * @property {Fn | undefined} selected
 * @property {((routine: import("./flame_tree.js").Routine) => boolean) | null} matches
 * @property {(frame: Frame) => void} pick
 */

/**
 * The frames above the zoomed one take the whole width.
 * @param {Frame} zoomed
 * @param {number} width
 */
function layOut(zoomed, width) {
    const line = [zoomed];
    for (let above = zoomed.parent; above; above = above.parent) line.push(above);
    /** @type {Placed[]} */
    const placed = line.reverse().map((frame, depth) => ({ frame, left: 0, width, depth, isAbove: frame !== zoomed }));
    const most = placed.length + MOST_FRAMES;
    for (let index = placed.length - 1; index < placed.length && placed.length < most; index++) {
        let { left } = placed[index];
        for (const frame of placed[index].frame.children()) {
            const size = width * frame.amount / zoomed.amount;
            if (!(size >= NARROWEST)) break;
            placed.push({ frame, left, width: size, depth: placed[index].depth + 1, isAbove: false });
            left += size;
        }
    }
    return { placed, isCut: placed.length >= most };
}

/**
 * The edge between a function's frame and the function above it, if -g counted it.
 * @param {Frame} frame
 */
function edgeOf(frame) {
    let above = frame.parent;
    while (above?.routine.kind === "inlined") above = above.parent;
    const [here, there] = [frame.routine.fn, above?.routine.fn];
    if (!session.hasEdges || !here || !there || frame.routine.kind !== "function") return null;
    const [caller, callee] = frame.shape.isInverted ? [here, there] : [there, here];
    const calls = edgeCalls(caller, callee);
    return Number.isNaN(calls) ? null : { calls, words: `calls ${frame.shape.isInverted ? "to" : "from"} ${shortName(there.name, 30)}` };
}

/**
 * @param {Frame} frame
 * @param {(calls: number) => string} show
 */
function countLabel(frame, show) {
    const { fn, kind } = frame.routine;
    const edge = edgeOf(frame);
    if (edge) return `${show(edge.calls)}×`;
    if (!session.isCounted || !fn || kind !== "function" || !fn.calls) return "";
    return `Σ ${fn.whyUncounted === null ? "" : "≥"}${show(fn.calls)}`;
}

/** @type {(event: MouseEvent, frame: Frame, scene: Scene) => void} */
function describe(event, frame, { flame, root }) {
    const { fn, kind, name } = frame.routine;
    const weight = (flame.isFiltered ? "≥" : "") + (flame.isTime ? duration : amount)(frame.amount);
    const edge = edgeOf(frame);
    const isCounted = session.isCounted && kind === "function" && fn !== undefined;
    showTooltip(event, name, [
        [`${flame.name} here`, `${weight} ${flame.isBlocked ? "" : plusMinus(frame.count)} (${share(frame.amount / root.amount)})`],
        [flame.isBlocked ? "waits" : "samples", count(frame.count)],
        edge !== null && [edge.words, `${count(edge.calls)}, on any branch`],
        isCounted && ["calls from everywhere", callsOf(fn).text],
        isCounted && session.hasTotals && ["CPU total/call of those", totalPerCall(fn).text],
        kind === "inlined" && ["inlined in", shortName(fn?.name ?? "?", 50)],
        fn !== undefined && ["module", fn.module],
    ]);
}

/** @param {Placed} placed */
function caption({ frame, width }) {
    const room = Math.floor((width - 8) / CHARACTER.small);
    const { name } = frame.routine;
    if (room < 3) return null;
    const whole = countLabel(frame, count);
    const brief = name.length + whole.length < room ? whole : countLabel(frame, amount);
    const calls = room - brief.length > Math.min(name.length, 5) ? brief : "";
    return html`<span>${shortName(name, room - (calls ? calls.length + 1 : 0))}</span>${calls && html`<small>${calls}</small>`}`;
}

const heaviestModules = once(() => [...d3.rollup(functions, same => d3.sum(same, fn => fn.self), fn => fn.module)]
    .sort((a, b) => b[1] - a[1]).slice(0, SERIES).map(([module]) => module));

/**
 * By time per call, or in a session without calls by module.
 * @param {Fn | undefined} fn
 */
function colourOf(fn) {
    if (session.isCounted || !fn) return paceClass(fn ? totalPace(fn) : NaN);
    return heaviestModules().includes(fn.module) ? `series-${heaviestModules().indexOf(fn.module)}` : "series-rest";
}

/** @type {(placed: Placed, scene: Scene) => unknown} */
function draw(placed, scene) {
    const { frame, left, width, depth, isAbove } = placed;
    const { fn, kind } = frame.routine;
    const flags = {
        frame: true, [kind]: true, [colourOf(fn)]: true, above: isAbove,
        chosen: kind === "function" && fn && fn === scene.selected, faint: scene.matches && !scene.matches(frame.routine),
    };
    return html`<div class=${classes(flags)} style=${{ left: `${left}px`, top: `${depth * ROW}px`, width: `${width - 1}px` }}
        onClick=${() => scene.pick(frame)} onMouseMove=${(/** @type {MouseEvent} */ event) => describe(event, frame, scene)}
        onMouseLeave=${hideTooltip}>${caption(placed)}</div>`;
}

/** @type {(zoomed: Frame, width: number, scene: Scene) => unknown} */
export function drawFrames(zoomed, width, scene) {
    const { placed, isCut } = layOut(zoomed, width);
    const height = ROW * (1 + (d3.max(placed, each => each.depth) ?? 0));
    return html`<div id="frames" style=${{ height: `${height}px` }}>${placed.map(each => draw(each, scene))}</div>
        ${isCut && html`<p class="note">The stacks go deeper. Click a frame to see more of them.</p>`}`;
}
