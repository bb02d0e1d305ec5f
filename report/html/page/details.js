// The pane beside every view: all about the selected function.

import { totalWithJumps } from "./arcs.js";
import { timingNote } from "./durations.js";
import { callsOf, selfPerCall, selfTime, shareOf, totalPerCall, totalTime } from "./figures.js";
import { shortName } from "./names.js";
import { Neighbours } from "./neighbours.js";
import { paceClass, selfPace, verdictOf } from "./pace.js";
import { data, exactCalls, session } from "./session.js";
import { spreadTable } from "./spread.js";
import { html, place } from "./ui.js";
import { counted, duration, plusMinus } from "./units.js";

/** @type {Record<string, [string, string]>} */
const VERDICTS = {
    often: ["Called often", "Each call is short, so look first at why its callers need so many."],
    both: ["In between", "Fewer calls or faster ones would both pay."],
    slow: ["Slow calls", "The time is inside each call, so look at its code."],
};

/** @param {Fn} fn */
function verdict(fn) {
    const words = VERDICTS[verdictOf(fn) ?? ""];
    return words && html`<p id="verdict" class=${paceClass(selfPace(fn))}>
        <b>${words[0]}:</b> ${counted(fn.calls, "call")} of ${selfPerCall(fn).text}${fn.calls > 1 && " on average"}. ${words[1]}</p>`;
}

/** @type {(label: string, figure: import("./figures.js").Figure, remark?: string) => unknown} */
function tile(label, figure, remark = "") {
    return html`<div><dt>${label}</dt><dd class=${figure.isWeak ? "weak" : ""}>${figure.text}${" "}
        <small>${figure.isWeak ? "" : remark}</small></dd></div>`;
}

/** @param {Fn} fn */
function tiles(fn) {
    const { isSampled, isCounted, hasTotals, self } = session;
    return html`<dl class="tiles">
        ${isSampled && tile("self", selfTime(fn), shareOf(fn.self, self).text)}
        ${isSampled && isCounted && tile("self/call", selfPerCall(fn), plusMinus(fn.samples))}
        ${hasTotals && tile("total", totalTime(fn), shareOf(fn.total, self).text)}
        ${hasTotals && isCounted && tile("total/call", totalPerCall(fn), plusMinus(fn.totalSamples))}
        ${isCounted && tile("calls", callsOf(fn))}
        ${fn.firstHit !== null && tile("first hit", { text: duration(fn.firstHit), rank: fn.firstHit })}</dl>`;
}

/** @param {Fn} fn */
function remarks(fn) {
    return [
        session.isCounted && fn.whyUncounted !== null && `Not counted throughout: ${fn.whyUncounted}.`,
        exactCalls(fn) === 0 && "It ran, but was in progress when the recording began, or was entered only by a jump into its middle.",
        fn.alsoInlined && "* Also inlined: those copies are no calls, and their time is their callers'.",
        fn.overhead && `Counting it took another ${duration(fn.overhead)}, which these figures leave out.`,
        totalWithJumps(fn) !== fn.total && `With what it reached by tail jumps, as below, its total is ${duration(totalWithJumps(fn))}.`,
    ].map(text => typeof text === "string" && html`<p class="note">${text}</p>`);
}

/** @type {(fn: Fn, context: import("./address.js").Context) => unknown} */
function actions(fn, { view, setPer, show }) {
    const divide = () => {
        setPer(fn);
        show("functions");
    };
    return html`<div class="actions">
        ${data.code && view !== "code" && html`<button id="see-code" onClick=${() => show("code")}>Source and instructions</button>`}
        ${exactCalls(fn) > 0 && html`<button id="divide" title="Divide the table by this function's calls, as in 'per request'"
            onClick=${divide}>Table per call of this</button>`}</div>`;
}

/** @param {import("./address.js").Context} context */
export function Details(context) {
    const { selected: fn, select } = context;
    if (!fn) return null;
    const source = fn.file && `${fn.file.split("/").pop()}${fn.line ? `:${fn.line}` : ""}`;
    return html`<aside id="details">
        <h2 title=${fn.name}>${shortName(fn.name, 160)}</h2>
        <p class="note" title=${fn.file ?? ""}>${[fn.module, source].filter(Boolean).join(" · ")}</p>
        ${verdict(fn)}${tiles(fn)}${timingNote(fn)}${remarks(fn)}${actions(fn, context)}${spreadTable(fn)}
        ${session.hasTotals || session.hasEdges
            ? [place(Neighbours, { fn, side: "callers", select }, `in ${fn.id}`), place(Neighbours, { fn, side: "callees", select }, `out ${fn.id}`)]
            : html`<p class="note">Callers and callees need sampled stacks, or record -g.</p>`}
    </aside>`;
}
