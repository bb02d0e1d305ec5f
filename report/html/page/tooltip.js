// The one box that follows the pointer. It is outside the views, so that moving it redraws none of them.

import { html } from "./ui.js";

const GAP = 14;
const box = document.body.appendChild(Object.assign(document.createElement("div"), { id: "tooltip", hidden: true }));

/**
 * @param {MouseEvent} event
 * @param {string} title
 * @param {([string, string] | false)[]} facts
 */
export function showTooltip(event, title, facts) {
    const rows = facts.map(fact => fact && html`<dt>${fact[0]}</dt><dd>${fact[1]}</dd>`);
    preact.render(html`<div><b>${title}</b><dl>${rows}</dl></div>`, box);
    box.hidden = false;
    const below = event.clientY + GAP;
    box.style.left = `${Math.max(0, Math.min(event.clientX + GAP, innerWidth - box.offsetWidth - GAP))}px`;
    box.style.top = `${below + box.offsetHeight < innerHeight ? below : event.clientY - GAP - box.offsetHeight}px`;
}

export function hideTooltip() {
    box.hidden = true;
}
