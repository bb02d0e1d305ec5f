// What is always in sight: the session in one line, and its warnings.

import { session } from "./session.js";
import { summary } from "./session_view.js";
import { html, useEffect, useState } from "./ui.js";
import { count, duration, share } from "./units.js";

export function ThemeButton() {
    const [theme, setTheme] = useState("");
    useEffect(() => void (document.documentElement.dataset.theme = theme), [theme]);
    const isDark = () => theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    return html`<button id="theme" title="Light or dark" aria-label="Light or dark"
        onClick=${() => setTheme(isDark() ? "light" : "dark")}>◐</button>`;
}

export function Header() {
    const cpu = session.self + session.overhead;
    const facts = [
        [duration(session.duration), "recorded"],
        cpu > 0 && [duration(cpu), session.isFiltered ? "kept by the filter" : "on CPU"],
        session.overhead > 0 && [share(session.overhead / cpu), "of it counting"],
        session.isCounted && [count(session.calls), session.calls === 1 ? "call" : "calls"],
    ];
    return html`<header>
        <h1 title="${session.command}, ${session.startedAt}"><span>tripline</span>${session.label && html`<b>${session.label}</b>`}
            <code>${session.command}</code></h1>
        <ul>${facts.map(fact => fact && html`<li><b>${fact[0]}</b> ${fact[1]}</li>`)}</ul>
    </header>
    <div id="warnings">${summary.filter(line => line.isWarning).map(({ topic, text }) =>
        html`<p class="warning"><b>${topic}:</b> ${text}</p>`)}</div>`;
}
