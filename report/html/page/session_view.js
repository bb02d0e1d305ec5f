// The header of `tripline report`, how to use the page, and what it is made of.

import { records, session } from "./session.js";
import { html } from "./ui.js";

export const summary = records(session.summary);

const KEYS = [["/", "search by part of a name, with * for anything, or by @module"], ["↑ ↓", "select in the table"],
    ["1 2 3 …", "go to a view"], ["Esc", "clear the search, the zoom or the stretch of time"]];

export function SessionView() {
    return html`
        <section><dl id="summary" class="pairs">${summary.map(({ topic, text, isWarning }, index) => html`
            <dt>${topic === summary[index - 1]?.topic ? "" : topic}</dt><dd class=${isWarning ? "warning" : ""}>${text}</dd>`)}</dl></section>
        ${session.totals.length > 0 && html`<section><pre id="totals">${session.totals.join("\n")}</pre></section>`}
        <section><dl class="pairs">${KEYS.map(([key, meaning]) => html`<dt><kbd>${key}</kbd></dt><dd>${meaning}</dd>`)}</dl></section>
        <section><details><summary>Licences of the code in this page</summary>
            <pre>${document.getElementById("licences")?.textContent}</pre></details></section>`;
}
