// The page: its header, one of the views, and the selected function beside it.

import { useAddress } from "./address.js";
import { CodeView } from "./code_view.js";
import { Details } from "./details.js";
import { DurationsView, timings } from "./durations.js";
import { FlameView } from "./flame_view.js";
import { FunctionsView } from "./functions_view.js";
import { Header, ThemeButton } from "./header.js";
import { data, functions, session } from "./session.js";
import { SessionView } from "./session_view.js";
import { ThreadsView } from "./threads_view.js";
import { hideTooltip } from "./tooltip.js";
import { html, place, useEffect, useKeys, useState } from "./ui.js";

/** @typedef {import("./address.js").Context} Context */
/** @type {{key: string, title: string, View: (context: Context) => unknown, searches?: boolean}[]} */
const VIEWS = [
    ...session.totals.length ? [] : [
        { key: "functions", title: "Functions", View: FunctionsView, searches: true },
        { key: "flame", title: "Flame graph", View: FlameView, searches: true },
        { key: "code", title: "Code", View: CodeView },
        { key: "threads", title: "Threads", View: ThreadsView },
    ],
    ...timings.length ? [{ key: "durations", title: "Durations", View: DurationsView }] : [],
    { key: "session", title: "Session", View: SessionView },
];
const FIRST_VIEW = VIEWS[functions.length || data.flames.length ? 0 : VIEWS.length - 1];

/** @type {(query: string, setQuery: (query: string) => void) => unknown} */
function searchBox(query, setQuery) {
    const leave = (/** @type {KeyboardEvent & {target: HTMLInputElement}} */ event) => {
        if (event.key === "Escape") setQuery("");
        if (event.key === "Escape" || event.key === "Enter") event.target.blur();
    };
    return html`<input id="search" type="search" placeholder="Search: name, a*b or @module" aria-label="Search" spellcheck=${false}
        autocomplete="off" value=${query} onKeyDown=${leave}
        onInput=${(/** @type {{target: HTMLInputElement}} */ event) => setQuery(event.target.value)} />`;
}

function App() {
    const { view: key, selected, go } = useAddress();
    const view = VIEWS.find(each => each.key === key) ?? FIRST_VIEW;
    const [query, setQuery] = useState("");
    const [per, setPer] = useState(session.per);
    /** @type {Context} */
    const context = {
        view: view.key, selected, query, per, setPer,
        select: (fn, inPassing) => go(view.key, fn, inPassing),
        show: (other, fn) => go(other, fn ?? selected),
    };
    const search = (/** @type {string} */ text) => {
        setQuery(text);
        if (text && !view.searches) context.show("functions");
    };
    useEffect(hideTooltip, [view]);
    useKeys({
        "/": () => document.getElementById("search")?.focus(),
        ...Object.fromEntries(VIEWS.map((each, index) => [index + 1, () => context.show(each.key)])),
    });
    return html`${place(Header, {})}
        <nav>
            <div role="tablist">${VIEWS.map(each => html`<button role="tab" id="to-${each.key}" aria-selected=${each === view}
                onClick=${() => context.show(each.key)}>${each.title}</button>`)}</div>
            ${VIEWS.length > 1 && searchBox(query, search)}${place(ThemeButton, {})}
        </nav>
        <div id="panes"><main key=${view.key}>${place(view.View, context)}</main>${place(Details, context)}</div>`;
}

document.title = `${session.label ?? session.command} · tripline`;
preact.render(place(App, {}), document.getElementById("app") ?? document.body);
