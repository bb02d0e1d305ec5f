// What every view is built with. A value in an `html` template becomes text, never markup.

import { CHARACTER } from "./names.js";

/** How many of the classes series-0, series-1 and so on have a colour of their own. */
export const SERIES = 6;

export const html = htm.bind(preact.h);
export const useState = preactHooks.useState;
export const useMemo = preactHooks.useMemo;
export const useRef = preactHooks.useRef;
export const useEffect = preactHooks.useLayoutEffect;

/**
 * A component in a template, with its properties checked.
 * @template {object} P
 * @param {(props: P) => unknown} component
 * @param {P} props
 * @param {unknown} [key] another key starts it afresh
 */
export function place(component, props, key) {
    return preact.h(component, { ...props, key });
}

/**
 * A reference to give to an element, and that element's width, which is 0 at first.
 * @returns {[{current: HTMLElement | null}, number]}
 */
export function useWidth() {
    const element = useRef(/** @type {HTMLElement | null} */ (null));
    const [width, setWidth] = useState(0);
    useEffect(() => {
        const measure = () => setWidth(element.current?.clientWidth ?? 0);
        const observer = new ResizeObserver(measure);
        if (element.current) observer.observe(element.current);
        measure();
        return () => observer.disconnect();
    }, []);
    return [element, width];
}

/**
 * A reference to give to the heading of a column of names, and the characters that fit under it.
 * @param {number} margin the pixels that are taken
 * @returns {[{current: HTMLElement | null}, number]}
 */
export function useRoom(margin) {
    const [element, width] = useWidth();
    return [element, Math.max(8, Math.floor((width - margin) / CHARACTER.usual))];
}

/**
 * Listens for keys that are not meant for a field or for the browser.
 * @param {Record<string, () => void>} actions
 */
export function useKeys(actions) {
    useEffect(() => {
        const listener = (/** @type {KeyboardEvent} */ event) => {
            const isTaken = event.target instanceof HTMLSelectElement ||
                (event.target instanceof HTMLInputElement && !["ArrowUp", "ArrowDown"].includes(event.key));
            if (isTaken || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
            event.preventDefault();
            actions[event.key]();
        };
        addEventListener("keydown", listener);
        return () => removeEventListener("keydown", listener);
    });
}

/** @param {Record<string, unknown>} flags */
export function classes(flags) {
    return Object.keys(flags).filter(name => flags[name]).join(" ");
}

/** @param {number} fraction */
export function percent(fraction) {
    return `${100 * fraction}%`;
}

/**
 * One of a few, as a row of buttons.
 * @template T
 * @param {[T, string][]} options
 * @param {T} chosen
 * @param {(value: T) => void} choose
 */
export function choice(options, chosen, choose) {
    return html`<div class="choice">${options.map(([value, label]) =>
        html`<button aria-pressed=${value === chosen} onClick=${() => choose(value)}>${label}</button>`)}</div>`;
}

/** @param {unknown} text why a view has nothing to show */
export function nothing(text) {
    return html`<p class="nothing">${text}</p>`;
}
