// The plot and the table, of the functions that the search leaves.

import { shortName } from "./names.js";
import { paceLegend } from "./pace.js";
import { Plot, plotted } from "./plot.js";
import { matcher } from "./search.js";
import { functions, session } from "./session.js";
import { JointTable } from "./table.js";
import { html, nothing, place, useMemo } from "./ui.js";
import { count, counted, duration, share } from "./units.js";

/** @param {Fn[]} rows */
function tally(rows) {
    if (rows === functions) return counted(rows.length, "function");
    const self = d3.sum(rows, fn => fn.self);
    const time = self > 0 ? `, with ${duration(self)} (${share(self / session.self)})` : "";
    return `${count(rows.length)} of ${counted(functions.length, "function")}${time}`;
}

/** @param {import("./address.js").Context} context */
function unit({ per, setPer }) {
    return per && html`<button id="per" class="chip" title="Show the whole session's figures again" onClick=${() => setPer(undefined)}>
        per call of ${shortName(per.name, 40)}${per.alsoInlined && " (too high if its inlined copies ran)"} ×</button>`;
}

/** @param {import("./address.js").Context} context */
export function FunctionsView(context) {
    const rows = useMemo(() => {
        const matches = matcher(context.query);
        return matches ? functions.filter(fn => matches(fn.name, fn.module)) : functions;
    }, [context.query]);
    if (!functions.length) return nothing("No function was called or sampled in this session.");
    return html`
        ${plotted().length > 0 && html`<section>
            <div class="bar-row"><h2>Slow, or called often?</h2>${paceLegend("self/call")}</div>
            ${place(Plot, { rows, context })}</section>`}
        <section>
            <div class="bar-row"><h2 id="tally">${tally(rows)}</h2>${unit(context)}</div>
            ${rows.length ? place(JointTable, { rows, context }) : nothing("No function that ran matches the search.")}
        </section>`;
}
