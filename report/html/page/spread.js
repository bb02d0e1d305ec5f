// How a function differs between the parts of a sum, such as the ranks of a job.

import { data, once, records, session } from "./session.js";
import { html } from "./ui.js";
import { amount, count, counted, duration } from "./units.js";

const spreads = once(() => new Map(records(data.spread).map(each => [each.id, each])));

/** @type {(label: string, values: (number | null)[], show: (value: number) => string) => unknown} */
function row(label, values, show) {
    return html`<tr><td class="name">${label}</td>${values.map(value => html`<td>${value === null ? "-" : show(value)}</td>`)}</tr>`;
}

/** @param {Fn} fn */
export function spreadTable(fn) {
    const spread = spreads().get(fn.id);
    return spread && html`<table class="rows" id="spread">
        <thead><tr><th class="name">${counted(session.parts, "part")}</th><th>min</th><th>mean</th><th>max</th></tr></thead>
        <tbody>${session.isSampled && row("self", [spread.selfMin, spread.selfMean, spread.selfMax], ns => ns ? duration(ns) : "no samples")}
            ${session.isCounted && row("calls", [spread.callsMin, spread.callsMean, spread.callsMax],
                calls => calls < 100 ? amount(calls) : count(Math.round(calls)))}</tbody></table>
        ${spread.slowest && html`<p class="note">The slowest is ${spread.slowest}.</p>`}`;
}
