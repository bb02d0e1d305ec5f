// A timeline for each thread, beside the selected function's calls and pace there.

import { UNKNOWN, measured, shareOf } from "./figures.js";
import { shortName } from "./names.js";
import { paceDot } from "./pace.js";
import { functionById, session } from "./session.js";
import { byFunction, callsIn, lanes, slices, weigh } from "./threads.js";
import { Timeline, stretchWords, timeAxis } from "./timeline.js";
import { SERIES, html, nothing, place, useKeys, useMemo, useState } from "./ui.js";
import { count, counted, duration, plusMinus } from "./units.js";

const FIRST_LANES = 12;
const MOST_IN_STRETCH = 15;

/** @typedef {import("./timeline.js").Stretch} Stretch */
/** @typedef {import("./threads.js").Lane} Lane */

/**
 * The functions that get a colour: the heaviest, and the selected one.
 * @param {Fn | undefined} selected
 */
function coloured(selected) {
    const ids = byFunction(slices()).slice(0, SERIES).map(each => each.id);
    return selected?.samples && !ids.includes(selected.id) ? [...ids, selected.id] : ids;
}

/** @type {(ids: number[], context: import("./address.js").Context) => unknown} */
function legend(ids, { selected, select }) {
    return ids.length > 0 && html`<div class="legend">${ids.map((id, index) => {
        const fn = functionById.get(id);
        return fn && html`<button aria-pressed=${fn === selected} title=${fn.name} onClick=${() => select(fn)}>
            <i class="dot series-${index}"></i>${shortName(fn.name, 28)}</button>`;
    })}<span><i class="dot series-rest"></i>others</span></div>`;
}

/** @type {(lane: Lane, fn: Fn) => unknown} */
function functionInLane(lane, fn) {
    const { samples, amount } = weigh(lane.slices.filter(each => each.holder === fn.id));
    const calls = callsIn(fn, lane);
    const hasTime = session.isSampled && lane.tid !== null;
    const each = measured(samples, amount, fn.isFiltered, calls);
    return html`<div class="in-lane">
        ${session.isCounted && html`<span>${Number.isNaN(calls) ? `calls ${UNKNOWN.text}` : counted(calls, "call")}</span>`}
        ${hasTime && calls > 0 && html`<span>${each.text}/call <small>${plusMinus(samples)}</small></span>`}
        ${hasTime && !(calls > 0) && samples > 0 && html`<span>${measured(samples, amount, fn.isFiltered).text}</span>`}</div>`;
}

/** @param {Lane} lane */
function laneHeading(lane) {
    const facts = [lane.samples > 0 && duration(lane.amount),
        session.isCounted && lane.calls !== null && counted(lane.calls, "call")];
    return html`<div class="lane-name" title="${lane.label}, of process ${lane.pid}"><b>${lane.label}</b>
        ${lane.part && html`<small title=${lane.part}>${lane.part}</small>`}<small>${facts.filter(Boolean).join(" · ")}</small></div>`;
}

/** @type {(stretch: Stretch, context: import("./address.js").Context) => unknown} */
function stretchTable(stretch, { selected, select }) {
    const inside = stretch.lane.slices.filter(each => each.slice >= stretch.first && each.slice <= stretch.last);
    const whole = weigh(inside);
    return html`<section id="stretch">
        <h2>${stretch.lane.label}, for ${stretchWords(stretch)}: ${counted(whole.samples, "sample")}</h2>
        ${whole.samples > 0 && html`<table class="rows">
            <thead><tr><th class="name">function</th><th>share</th><th>self</th><th>error</th></tr></thead>
            <tbody>${byFunction(inside).slice(0, MOST_IN_STRETCH).map(({ id, samples, amount }) => {
                const fn = functionById.get(id);
                return fn && html`<tr aria-selected=${fn === selected} onClick=${() => select(fn)}>
                    <td class="name" title=${fn.name}>${paceDot(fn)}${shortName(fn.name, 80)}</td>
                    <td>${shareOf(amount, whole.amount).text}</td><td>${measured(samples, amount, fn.isFiltered).text}</td>
                    <td class="weak">${plusMinus(samples)}</td></tr>`;
            })}</tbody></table>`}</section>`;
}

/** @param {import("./address.js").Context} context */
export function ThreadsView(context) {
    const { selected } = context;
    const [shown, setShown] = useState(FIRST_LANES);
    const [stretch, setStretch] = useState(/** @type {Stretch | null} */ (null));
    const ids = useMemo(() => coloured(selected), [selected]);
    useKeys({ Escape: () => setStretch(null) });
    if (!lanes().length) return nothing("No thread was counted or sampled in this session.");
    return html`<section>
        ${legend(ids, context)}
        <p class="note">${session.isSampled ? "A lane's height is one CPU. Drag over it to see what ran then. " : ""}
            ${session.isCounted && "The cost of counting is left out. Calls are those of the whole session, as they carry no time."}</p>
        <div id="lanes">
            <div></div>${session.isSampled ? timeAxis() : html`<div></div>`}
            <div class="in-lane" title=${selected?.name}><b>${shortName(selected?.name ?? "", 20)}</b></div>
            ${lanes().slice(0, shown).map(lane => html`${laneHeading(lane)}
                ${lane.samples ? place(Timeline, { lane, ids, stretch, setStretch }) : html`<div class="note">no samples</div>`}
                ${selected ? functionInLane(lane, selected) : html`<div></div>`}`)}
        </div>
        ${lanes().length > shown && html`<button class="more" onClick=${() => setShown(shown * 5)}>${count(lanes().length - shown)} more</button>`}
    </section>${stretch && stretchTable(stretch, context)}`;
}
